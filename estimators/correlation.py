"""Rank correlations, and tests that one of two dependent correlations is the larger."""

from math import sqrt

import numpy as np
from scipy.special import stdtr

from estimators.resampling import DRAWS, Floats, Ints, bootstrap_counts


def spearman(x: Floats, y: Floats) -> float | None:
    """Return Spearman's correlation, with mid-ranks for ties, or None if either side is constant."""
    value = float(_weighted_spearman(x, y, np.ones((1, len(x))))[0])
    return None if np.isnan(value) else value


def steiger_p(r1: float | None, r2: float | None, r3: float | None, n: int) -> float:
    """Return the one-sided p that r1 > r2, where both share a variable and r3 links the other two.

    The test is Williams' T2, as Steiger (1980) recommends. Anything undefined gives 1.
    """
    if r1 is None or r2 is None or r3 is None or n <= 3 or r3 > 1 - 1e-12:
        return 1.0
    determinant = 1 - r1**2 - r2**2 - r3**2 + 2 * r1 * r2 * r3
    spread = 2 * determinant * (n - 1) / (n - 3) + ((r1 + r2) / 2) ** 2 * (1 - r3) ** 3
    if spread <= 0 or r3 < -1 + 1e-12:
        return 1.0
    return float(stdtr(n - 3, -(r1 - r2) * sqrt((n - 1) * (1 + r3) / spread)))


def cluster_bootstrap_p(
    target: Floats, better: Floats, worse: Floats, cluster: Ints, *, seed: int, draws: int = DRAWS
) -> float:
    """Return the one-sided p that `better` ranks `target` better than `worse` does.

    Whole clusters are resampled. They must be numbered from 0.
    """
    against = 0
    for counts in bootstrap_counts(int(cluster.max()) + 1, seed=seed, draws=draws, width=len(target)):
        weights = counts[:, cluster]
        lead = _weighted_spearman(target, better, weights) - _weighted_spearman(target, worse, weights)
        against += int((~(lead > 1e-12)).sum())  # an undefined draw counts against
    return (1 + against) / (1 + draws)


def _weighted_spearman(x: Floats, y: Floats, weights: Floats) -> Floats:
    """Return Spearman's correlation for each row of `weights`.

    `weights` has shape (draws, observations) and says how often each observation is repeated.
    """
    a = _centred_ranks(x, weights)
    b = _centred_ranks(y, weights)
    with np.errstate(invalid="ignore"):
        return np.asarray((weights * a * b).sum(1) / np.sqrt((weights * a * a).sum(1) * (weights * b * b).sum(1)))


def _centred_ranks(values: Floats, weights: Floats) -> Floats:
    order = np.argsort(values)
    ascending = values[order]
    below = np.pad(np.cumsum(weights[:, order], axis=1), ((0, 0), (1, 0)))
    first = np.searchsorted(ascending, values, "left")
    last = np.searchsorted(ascending, values, "right")
    return (below[:, first] + below[:, last] - below[:, -1:]) / 2
