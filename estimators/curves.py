"""How stable a smaller checkup is, and how faithful to the full-size V, by subsampling stored grades."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from math import prod

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from estimators.resampling import Floats, Ints, uniforms

PROBLEMS = (10, 20, 30, 60, None)  # None is all of each cell's
TREE_SIZES = (2, 4, 8)
SUBSAMPLES = 200
FEWEST_RANKED = 4
Counts = NDArray[np.integer]
Size = tuple[int | None, int, int]


@dataclass(frozen=True, slots=True)
class Spread:
    """A median with its 5-95% range. `note` says why they are None."""

    cells: int
    median: float | None = None
    low: float | None = None
    high: float | None = None
    note: str | None = None


@dataclass(frozen=True, slots=True)
class CurvePoint:
    """The results for one size of checkup, on the cells that are large enough for it.

    `sd` spreads over cells, and the other spreads over subsamples.
    """

    problems: int | None  # None is all of each cell's
    roots: int
    continuations: int
    sd: Spread  # of v; it shrinks to 0 as a subsample becomes all of the data
    spearman_disjoint: Spread  # across cells, between two subsamples with no problem in common
    rmse: Spread  # against full-size v
    spearman_full: Spread
    spearman_gain: Spread
    optimistic: bool  # no problem remains, so the full-size v contains the subsample


@dataclass(frozen=True, slots=True)
class _Subsamples:
    """One cell's v in each subsample of one size; NaN where it is undefined."""

    v: Floats
    disjoint: Floats
    full: Floats  # on the remaining problems, or on all if none remains
    contained: bool


def checkup_curves(
    grades: Sequence[ArrayLike],
    gains: Sequence[float | None] | None = None,
    *,
    seed: int,
    subsamples: int = SUBSAMPLES,
) -> tuple[CurvePoint, ...]:
    """Subsample the grades at each size of checkup, and measure how V varies and how well it ranks the cells.

    `grades` has each cell's 0/1 array (problems, roots, continuations), and `gains` its realised gain. Sizes that no
    cell has are skipped. Cells with equally many problems draw the same ones, as real checkups would.
    """
    gain = np.array([None] * len(grades) if gains is None else gains, dtype=float)
    if len(gain) != len(grades):
        raise ValueError(f"need one gain for each of {len(grades)} cells, got {len(gain)}")
    shuffle = cache(lambda shape: _shuffle(shape, seed, subsamples))
    cells = [_subsample(cell, shuffle(cell.shape)) if cell.size else {} for cell in map(_checked, grades)]
    points = []
    for size in product(PROBLEMS, TREE_SIZES, TREE_SIZES):
        having = [index for index, cell in enumerate(cells) if size in cell]
        if having:
            points.append(_point(size, [cells[index][size] for index in having], gain[having]))
    return tuple(points)


def _checked(grades: ArrayLike) -> Counts:
    cell = np.asarray(grades)
    if cell.ndim != 3 or not np.isin(cell, (0, 1)).all():
        raise ValueError(f"need grades of 0 or 1 in shape (problems, roots, continuations), got shape {cell.shape}")
    return cell.astype(np.int32)


def _shuffle(shape: tuple[int, ...], seed: int, subsamples: int) -> Ints:
    """Put the problems, their roots and their continuations in a random order for each subsample.

    Returns positions in the flattened grades, in shape (continuations, roots, problems, subsamples).
    """
    positions = np.zeros(subsamples, np.int64)
    for level, count in enumerate(shape):
        keys = uniforms(seed, prod(positions.shape) * count, skip=level << 48).reshape(*positions.shape, count)
        order = np.argsort(keys, kind="stable")[..., : max(TREE_SIZES) if level else None]
        positions = positions[..., None] * count + order
    return np.ascontiguousarray(positions.T)


def _subsample(cell: Counts, positions: Ints) -> dict[Size, _Subsamples]:
    count = len(cell)
    grades = cell.ravel()[positions]
    whole = _components(cell.sum(axis=2).T, cell.shape[2])
    whole = _running(whole[:, positions[0, 0] // cell[0].size])
    found: dict[Size, _Subsamples] = {}
    for continuations in (size for size in TREE_SIZES if size <= cell.shape[2]):
        correct = grades[:continuations].sum(axis=0, dtype=np.int32)
        for roots in (size for size in TREE_SIZES if size <= cell.shape[1]):
            sums = _running(_components(correct[:roots], continuations))
            for problems in (size for size in PROBLEMS if size is None or size <= count):
                n = problems or count
                found[problems, roots, continuations] = _Subsamples(
                    v=_ratio(sums[:, n]),
                    disjoint=_ratio(sums[:, 2 * n] - sums[:, n]) if 2 * n <= count else np.full(sums.shape[2], np.nan),
                    full=_ratio(whole[:, count] - whole[:, n if n < count else 0]),
                    contained=n == count,
                )
    return found


def _components(correct: Counts, m: int) -> Counts:
    """A balanced tree's between and total variance from its counts per root (roots, ...); shape (2, ...).

    Both are multiplied by m^2 (m-1) R (R-1), which makes them whole numbers, so equal values of v tie exactly.
    """
    roots = len(correct)
    total = correct.sum(axis=0)
    squares = (correct**2).sum(axis=0)
    within = (m * total - squares) * (roots - 1)
    between = (roots * squares - total**2) * (m - 1) - within
    return np.stack([between, between + m * within])


def _running(components: Counts) -> Counts:
    """Sum cumulatively over problems: entry n along the second axis is the sum over the first n."""
    return np.pad(components, ((0, 0), (1, 0), (0, 0))).cumsum(axis=1)


def _ratio(sums: Counts) -> Floats:
    return np.asarray(sums[0] / np.where(sums[1] > 0, sums[1], np.nan))


def _point(size: Size, cells: list[_Subsamples], gain: Floats) -> CurvePoint:
    optimistic = all(cell.contained for cell in cells)
    v = pd.DataFrame(np.column_stack([cell.v for cell in cells]))
    disjoint = np.column_stack([cell.disjoint for cell in cells])
    full = np.column_stack([cell.full for cell in cells])
    if not optimistic:
        full[:, [cell.contained for cell in cells]] = np.nan
    sd = v.std()
    errors = v - full
    undefined = "every subsample is always right or always wrong"
    problems, roots, continuations = size
    return CurvePoint(
        problems=problems,
        roots=roots,
        continuations=continuations,
        sd=_spread(sd, int(sd.count()), undefined),
        spearman_disjoint=_spearman(v, disjoint, "enough problems for two subsamples"),
        rmse=_spread((errors**2).mean(axis=1) ** 0.5, int(errors.notna().any().sum()), undefined),
        spearman_full=_spearman(v, full, "a full-size V"),
        spearman_gain=_spearman(v, np.broadcast_to(gain, v.shape), "a realised gain"),
        optimistic=optimistic,
    )


def _spearman(v: pd.DataFrame, other: Floats, needed: str) -> Spread:
    """Correlate the ranks of `v` and `other` in each subsample (row), over the cells (columns) that have both."""
    both = v.notna().to_numpy() & np.isfinite(other)
    ranked = both.sum(axis=1)
    a, b = (
        np.nan_to_num(pd.DataFrame(np.where(both, values, np.nan)).rank(axis=1).to_numpy() - (ranked[:, None] + 1) / 2)
        for values in (v, other)
    )
    scale = np.sqrt((a * a).sum(axis=1) * (b * b).sum(axis=1))
    defined = (ranked >= FEWEST_RANKED) & (scale > 0)
    few = ranked.max() < FEWEST_RANKED
    why = f"Spearman needs {FEWEST_RANKED} cells with V and {needed}" if few else "the cells all tie"
    return _spread((a * b).sum(axis=1)[defined] / scale[defined], int(both.any(axis=0).sum()), why)


def _spread(values: ArrayLike, cells: int, why_none: str) -> Spread:
    numbers = np.asarray(values, dtype=float)
    if np.isnan(numbers).all():
        return Spread(cells, note=why_none)
    median, low, high = np.nanquantile(numbers, [0.5, 0.05, 0.95]).tolist()
    return Spread(cells=cells, median=median, low=low, high=high)
