"""Random draws that an auditor gets again on any NumPy version, and the intervals built from them."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Interval = tuple[float, float]

DRAWS = 2000
_BLOCK_CELLS = 2_000_000  # keeps a block of draws near 16 MB whatever the number of items


def uniforms(seed: int, count: int, *, skip: int = 0) -> Floats:
    """Return outputs `skip` to `skip + count` of SplitMix64 (Steele, Lea and Flood 2014), scaled to [0, 1).

    NumPy's generators do not promise the same stream in later releases, so none of them is used.
    """
    state = np.arange(skip + 1, skip + count + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    state ^= state >> np.uint64(31)
    return np.asarray((state >> np.uint64(11)) * 2.0**-53)


def bootstrap_counts(items: int, *, seed: int, draws: int = DRAWS, width: int = 0) -> Iterator[Floats]:
    """Yield blocks of shape (some draws, items): how often each item occurs in each resample.

    Blocks are sized for a caller that expands each draw to `width` numbers. The draws do not depend on it.
    """
    block = max(1, _BLOCK_CELLS // max(items, width))
    for start in range(0, draws, block):
        yield _counts(items, seed, start, min(block, draws - start))


@lru_cache(maxsize=2)  # a cell's many intervals share their draws
def _counts(items: int, seed: int, start: int, rows: int) -> Floats:
    picks = (uniforms(seed, rows * items, skip=start * items) * items).astype(np.int64).reshape(rows, items)
    picks += np.arange(rows)[:, None] * items
    counts = np.bincount(picks.ravel(), minlength=rows * items).reshape(rows, items).astype(np.float64)
    counts.flags.writeable = False
    return counts


def bootstrap_sums(values: Floats, *, seed: int, draws: int = DRAWS) -> Floats:
    """Sum the columns of `values` (items, columns) in each resample of its rows. The shape is (draws, columns)."""
    return np.concatenate([counts @ values for counts in bootstrap_counts(len(values), seed=seed, draws=draws)])


def percentile_interval(resampled: Floats, level: float = 0.95) -> Interval:
    low, high = np.quantile(resampled, [(1 - level) / 2, (1 + level) / 2])
    return float(low), float(high)


def mean_interval(values: Floats, *, seed: int, draws: int = DRAWS, level: float = 0.95) -> Interval | None:
    """Bootstrap a percentile interval of the mean, or return None for a single value."""
    if len(values) < 2:
        return None
    return percentile_interval(bootstrap_sums(values[:, None], seed=seed, draws=draws)[:, 0] / len(values), level)


def ratio_interval(above: Floats, below: Floats, *, seed: int, draws: int = DRAWS) -> Interval:
    """Bootstrap a 95% interval of sum(above) / sum(below), resampling pairs.

    Draws whose sum of `below` is not positive are discarded.
    """
    top, bottom = bootstrap_sums(np.column_stack([above, below]), seed=seed, draws=draws).T
    return percentile_interval(top[bottom > 0] / bottom[bottom > 0])
