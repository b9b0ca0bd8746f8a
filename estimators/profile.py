"""V(d): the share of outcome variance settled at a depth, by one-way ANOVA within each problem."""

from dataclasses import dataclass

import numpy as np

from estimators.resampling import DRAWS, Flags, Floats, Interval, bootstrap_sums, percentile_interval
from estimators.roots import Roots
from estimators.verdict import ENOUGH_INFORMATIVE

ZERO_VARIANCE = 1e-12


@dataclass(frozen=True, slots=True)
class Components:
    """One entry per problem; a problem that is not usable holds zeros."""

    usable: Flags  # at least two roots, and some root with two continuations
    pass_rate: Floats
    between: Floats  # unbiased for the between-root variance; unclipped, as clipping would bias it upward
    total: Floats  # unbiased for p(1-p)
    naive_between: Floats

    @property
    def informative(self) -> int:
        return int((self.total > ZERO_VARIANCE).sum())


@dataclass(frozen=True, slots=True)
class Resolution:
    """One cell at one depth. `note` says why a value is None or should be read with care."""

    p: float | None
    sigma2: float | None
    v: float | None
    v_naive: float | None
    v_ci: Interval | None
    problems: int
    informative: int
    dropped: int
    note: str | None


def variance_components(roots: Roots) -> Components:
    """Unbalanced one-way ANOVA per problem. Assumes that a root's continuations are i.i.d."""
    count, size = roots.count, roots.per_problem(roots.n)
    usable = (count >= 2) & (size > count)
    rate = roots.correct / roots.n
    with np.errstate(divide="ignore", invalid="ignore"):
        pass_rate = roots.per_problem(roots.correct) / size
        mean_square_between = roots.per_problem(roots.n * (rate - pass_rate[roots.problem]) ** 2) / (count - 1)
        mean_square_within = roots.per_problem(roots.correct * (1 - rate)) / (size - count)
        effective_n = (size - roots.per_problem(roots.n**2) / size) / (count - 1)
        between = (mean_square_between - mean_square_within) / effective_n
        naive = roots.per_problem((rate - (roots.per_problem(rate) / count)[roots.problem]) ** 2) / (count - 1)
        parts = pass_rate, between, between + mean_square_within, naive
    return Components(usable, *(np.where(usable, part, 0.0) for part in parts))


def resolution(roots: Roots, *, seed: int, level: float = 0.95, draws: int = DRAWS) -> Resolution:
    """V with a percentile interval over problems. Its two sums are unbiased; their ratio is not quite."""
    parts = variance_components(roots)
    used, informative = int(parts.usable.sum()), parts.informative
    counts = used, informative, int((roots.count > 0).sum()) - used
    if not used:
        return Resolution(None, None, None, None, None, *counts, "no problem has two roots and a repeated continuation")
    p, sigma2 = float(parts.pass_rate.sum() / used), float(parts.between.sum() / used)
    if not informative:
        return Resolution(p, sigma2, None, None, None, *counts, "every problem is always right or always wrong")

    v = float(parts.between.sum() / parts.total.sum())
    v_naive = float(parts.naive_between.sum() / (parts.pass_rate * (1 - parts.pass_rate)).sum())
    if informative < 2:
        return Resolution(p, sigma2, v, v_naive, None, *counts, "one informative problem gives no interval")
    between, total = bootstrap_sums(np.column_stack([parts.between, parts.total]), seed=seed, draws=draws).T
    varied = total > ZERO_VARIANCE
    interval = percentile_interval(between[varied] / total[varied], level)
    note = f"only {informative} informative problems" if informative < ENOUGH_INFORMATIVE else None
    return Resolution(p, sigma2, v, v_naive, interval, *counts, note)
