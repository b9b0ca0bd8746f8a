"""V(d): the share of outcome variance settled at a depth, by one-way ANOVA within each problem."""

from dataclasses import dataclass, replace

import numpy as np

from estimators.resampling import DRAWS, Flags, Floats, Interval, bootstrap_sums, percentile_interval
from estimators.roots import Roots
from estimators.verdict import ENOUGH_INFORMATIVE

ZERO_VARIANCE = 1e-12


@dataclass(frozen=True, slots=True)
class Components:
    """Each problem's outcome variance, split into its parts. A problem that is not usable holds zeros."""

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
    """V of one cell at one depth. `note` says why a value is None or should be read with care."""

    p: float | None  # the mean pass rate
    sigma2: float | None  # the mean variance between roots
    v: float | None
    v_naive: float | None  # not corrected for the noise of few roots and continuations, so it can pass 1
    v_ci: Interval | None
    problems: int  # that are usable
    informative: int  # usable problems with both right and wrong continuations
    dropped: int  # problems with roots that are not usable
    note: str | None


def variance_components(roots: Roots) -> Components:
    """Split each problem's variance by unbalanced one-way ANOVA, assuming that a root's continuations are i.i.d."""
    count = roots.count
    size = roots.per_problem(roots.n)
    usable = (count >= 2) & (size > count)
    rate = roots.correct / roots.n
    with np.errstate(divide="ignore", invalid="ignore"):
        pass_rate = roots.per_problem(roots.correct) / size
        mean_square_between = roots.per_problem(roots.n * (rate - pass_rate[roots.problem]) ** 2) / (count - 1)
        mean_square_within = roots.per_problem(roots.correct * (1 - rate)) / (size - count)
        effective_n = (size - roots.per_problem(roots.n**2) / size) / (count - 1)
        between = (mean_square_between - mean_square_within) / effective_n
        naive = roots.per_problem((rate - (roots.per_problem(rate) / count)[roots.problem]) ** 2) / (count - 1)
        total = between + mean_square_within
    return Components(
        usable=usable,
        pass_rate=np.where(usable, pass_rate, 0.0),
        between=np.where(usable, between, 0.0),
        total=np.where(usable, total, 0.0),
        naive_between=np.where(usable, naive, 0.0),
    )


def resolution(roots: Roots, *, seed: int, level: float = 0.95, draws: int = DRAWS) -> Resolution:
    """Estimate V, with a percentile interval over problems. Its two sums are unbiased, but their ratio is not quite."""
    parts = variance_components(roots)
    used = int(parts.usable.sum())
    informative = parts.informative
    found = Resolution(
        p=None,
        sigma2=None,
        v=None,
        v_naive=None,
        v_ci=None,
        problems=used,
        informative=informative,
        dropped=int((roots.count > 0).sum()) - used,
        note=None,
    )
    if not used:
        return replace(found, note="no problem has two roots and a repeated continuation")

    found = replace(found, p=float(parts.pass_rate.sum() / used), sigma2=float(parts.between.sum() / used))
    if not informative:
        return replace(found, note="every problem is always right or always wrong")

    v = float(parts.between.sum() / parts.total.sum())
    v_naive = float(parts.naive_between.sum() / (parts.pass_rate * (1 - parts.pass_rate)).sum())
    if informative < 2:
        return replace(found, v=v, v_naive=v_naive, note="one informative problem gives no interval")

    between, total = bootstrap_sums(np.column_stack([parts.between, parts.total]), seed=seed, draws=draws).T
    varied = total > ZERO_VARIANCE
    interval = percentile_interval(between[varied] / total[varied], level)
    note = None
    if informative < ENOUGH_INFORMATIVE:
        note = f"only {informative} informative problems"
    elif (parts.total - parts.between).max() <= ZERO_VARIANCE:
        note = "no root's continuations ever disagree: if they are copies of each other, V = 1 means nothing"
    return replace(found, v=v, v_naive=v_naive, v_ci=interval, note=note)
