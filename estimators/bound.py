"""The most that one round of pruning can gain over the pass rate, and what an oracle's pruning did gain."""

from dataclasses import dataclass
from functools import cache
from math import sqrt

import numpy as np
from scipy.special import betaln

from estimators.profile import variance_components
from estimators.resampling import Floats, Ints
from estimators.roots import Roots


@cache
def bound_constant(n: int, k: int = 1) -> float:
    """Return c(n, k): on average, the top k of n i.i.d. draws exceed the mean by at most this many SDs.

    For k = 1 this is the bound of Hartley and David (1954) and Gumbel (1954).
    """
    if not 1 <= k <= n:
        raise ValueError(f"need 1 <= k <= n, got n={n}, k={k}")
    if k == n:
        return 0.0
    i = np.arange(n - k + 1, n + 1)[:, None]
    j = i.T
    terms = np.exp(betaln(i + j - 1, 2 * n - i - j + 1) - betaln(i, n - i + 1) - betaln(j, n - j + 1))
    return sqrt(terms.sum() / k**2 - 1)


def dependent_bound_constant(n: int, k: int = 1) -> float:
    """Return Aven's (1985) looser constant, which allows the draws to depend on each other."""
    return sqrt((n - k) / k)


@dataclass(frozen=True, slots=True)
class Pruning:
    """The gain from keeping each problem's top k roots, and the bounds on that gain.

    Each array has one entry per problem that has more than k roots with at least two continuations.
    """

    problem: Ints
    held_out: Floats  # the gain, measured on continuations that took no part in choosing the roots
    same_half: Floats  # the gain, measured on those that did, which flatters it
    between: Floats  # the variance between roots
    total: Floats  # the variance of all outcomes
    squared_bound: Floats
    squared_dependent_bound: Floats

    @property
    def bound(self) -> float:
        return sqrt(max(float(self.squared_bound.mean()), 0.0))

    @property
    def bound_dependent(self) -> float:
        return sqrt(max(float(self.squared_dependent_bound.mean()), 0.0))


def top_weights(roots: Roots, score: Floats, k: int) -> Floats:
    """Weigh each of a problem's k best roots by 1/k and the others by 0. Roots tied at the cut share what remains."""
    order = np.lexsort((-score, roots.problem))
    count = roots.count.astype(np.int64)
    kth = np.minimum(np.cumsum(count) - count + k - 1, len(score) - 1)
    cut = score[order][kth][roots.problem]
    above = score > cut
    tied = score == cut
    share = (k - roots.per_problem(above))[roots.problem] / roots.per_problem(tied)[roots.problem]
    weights: Floats = (above + tied * share) / k
    return weights


def oracle_pruning(roots: Roots, k: int = 1) -> Pruning | None:
    """Measure the gain from keeping the top k roots, or return None if no problem has enough roots.

    Roots are chosen on continuations 1, 3, 5, ... and evaluated on 2, 4, 6, ...
    """
    roots = roots.where(roots.n >= 2)
    roots = roots.where(roots.count[roots.problem] > k)
    kept = roots.count > 0
    if not kept.any():
        return None
    selecting = roots.correct_selecting / ((roots.n + 1) // 2)
    evaluating = (roots.correct - roots.correct_selecting) / (roots.n // 2)
    lift = top_weights(roots, selecting, k) - 1 / roots.count[roots.problem]
    parts = variance_components(roots)
    between = parts.between[kept]
    sizes = roots.count[kept].astype(int).tolist()
    return Pruning(
        problem=np.flatnonzero(kept),
        held_out=roots.per_problem(lift * evaluating)[kept],
        same_half=roots.per_problem(lift * selecting)[kept],
        between=between,
        total=parts.total[kept],
        squared_bound=np.array([bound_constant(n, k) ** 2 for n in sizes]) * between,
        squared_dependent_bound=np.array([dependent_bound_constant(n, k) ** 2 for n in sizes]) * between,
    )
