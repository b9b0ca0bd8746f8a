"""Criterion b's decision rule: do RL variants resolve later than SFT variants of the same base?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import stdtr

from estimators.profile import ZERO_VARIANCE
from estimators.resampling import (
    DRAWS,
    Floats,
    Interval,
    Ints,
    bootstrap_counts,
    bootstrap_sums,
    percentile_interval,
    uniforms,
)
from estimators.verdict import Verdict

Kept = Literal["matched", "moderate", "all"]  # which of a pair's problems are compared

_COMPONENTS = ["between_sft", "between_rl", "total_sft", "total_rl"]
_PASS_RATES = ["pass_rate_sft", "pass_rate_rl"]
_ROUNDING = 1e-12  # a value that is exactly on a limit must not fall off it


@dataclass(frozen=True, slots=True)
class PairsRule:
    alpha: float = 0.05  # of the t-test; the kill rule's interval is always 95%
    pass_rate_range: Interval = (0.1, 0.9)
    min_matched: int = 10


@dataclass(frozen=True, slots=True)
class Pair:
    """An SFT and an RL variant of one base.

    `problems` has one row per problem, indexed by its name, and `between`, `total` and the screening `pass_rate`, each
    suffixed `_sft` and `_rl`. A row with a null component is left out; one with a null pass rate cannot be matched.
    """

    base: str
    name: str
    problems: pd.DataFrame


@dataclass(frozen=True, slots=True)
class PairContrast:
    """V of both variants of one pair, on the problems kept. `note` says why the pair is left out of Delta."""

    base: str
    name: str
    matched: int
    v_sft: float | None
    v_rl: float | None
    pass_rate_sft: float | None
    pass_rate_rl: float | None
    difficulty_sft: float | None  # the mean of p(1-p)
    difficulty_rl: float | None
    note: str | None


@dataclass(frozen=True, slots=True)
class Contrast:
    """Delta: the mean over bases of v_RL - v_SFT. `note` says why a value is None."""

    delta: float | None
    interval: Interval | None
    p: float | None  # one-sided t-test over bases that Delta < 0
    bases: int  # with a usable pair
    pairs: tuple[PairContrast, ...]  # sorted by base and name
    note: str | None


@dataclass(frozen=True, slots=True)
class PairsTest:
    verdict: Verdict
    reasons: tuple[str, ...]
    reversed: bool  # the interval lies above 0: RL resolves sooner
    deciding: Contrast


def judge_pairs(pairs: Sequence[Pair], rule: PairsRule, *, seed: int, draws: int = DRAWS) -> PairsTest:
    """Decide criterion b.

    Screening chains and trees must be separate rollouts, which only the caller can know.
    """
    deciding = contrast(pairs, rule, "matched", seed=seed, draws=draws)
    verdict, reasons = _decide(deciding, rule.alpha)
    reasons += [f"{pair.name} is left out: {pair.note}" for pair in deciding.pairs if pair.note]
    wrong_way = deciding.interval is not None and deciding.interval[0] > _ROUNDING
    return PairsTest(verdict, tuple(reasons), wrong_way, deciding)


def _decide(found: Contrast, alpha: float) -> tuple[Verdict, list[str]]:
    if found.interval is None:
        return Verdict.NOT_TESTABLE, [str(found.note)]
    low, high = found.interval
    size = f"Delta is {found.delta:.3f} and its 95% interval [{low:.3f}, {high:.3f}]"
    if low > _ROUNDING:
        return Verdict.INCONCLUSIVE, [f"reversed: {size} lies above 0, so the RL variants resolve sooner"]
    if high >= -_ROUNDING:
        return Verdict.FAIL, [f"{size} contains 0"]
    if found.p is None:
        return Verdict.INCONCLUSIVE, [f"{size} lies below 0", str(found.note)]
    shown = found.p <= alpha
    return Verdict.PASS if shown else Verdict.INCONCLUSIVE, [
        f"{size} lies below 0",
        f"the t-test over {found.bases} bases {'reaches' if shown else 'misses'} alpha = {alpha:g} (p = {found.p:.3g})",
    ]


def contrast(pairs: Sequence[Pair], rule: PairsRule, kept: Kept, *, seed: int, draws: int = DRAWS) -> Contrast:
    """Compute Delta. On any but the matched problems, it mixes when a variant resolves with how strong it is."""
    pairs = sorted(pairs, key=lambda pair: (pair.base, pair.name))
    summaries = []
    by_base: dict[str, list[Floats]] = {}
    for stream, pair in enumerate(pairs, start=1):
        summary, components = _keep_problems(pair, rule, kept, seed)
        summaries.append(summary)
        if summary.note is None:
            resampled = bootstrap_sums(components, seed=(seed + stream) % 2**64, draws=draws)
            by_base.setdefault(pair.base, []).append(_difference(np.vstack([components.sum(axis=0), resampled])))
    if not by_base:
        return Contrast(
            delta=None,
            interval=None,
            p=None,
            bases=0,
            pairs=tuple(summaries),
            note="no pair of an SFT and an RL variant is usable",
        )

    differences = np.column_stack([np.mean(of_base, axis=0) for of_base in by_base.values()])
    observed = differences[0]
    bases = len(by_base)
    counts = np.concatenate(list(bootstrap_counts(bases, seed=seed, draws=draws)))
    deltas = np.where(counts > 0, counts * differences[1:], 0).sum(axis=1) / bases
    deltas = deltas[~np.isnan(deltas)]
    p, note = _t_test(observed)
    if not len(deltas):
        return Contrast(
            delta=float(observed.mean()),
            interval=None,
            p=p,
            bases=bases,
            pairs=tuple(summaries),
            note="V is undefined in every resample",
        )
    return Contrast(
        delta=float(observed.mean()),
        interval=percentile_interval(deltas),
        p=p,
        bases=bases,
        pairs=tuple(summaries),
        note=note,
    )


def with_equal_means(differences: Floats, seed: int) -> Ints:
    """Drop problems until the two variants' mean pass rates meet, and return the positions of those that are left.

    While the sum of `differences` keeps its first sign, the largest of that sign goes. Ties fall in a seeded order.
    """
    excess = np.round(differences * np.sign(differences.sum()), 12)
    order = np.lexsort((uniforms(seed, len(excess)), -excess))
    left = excess.sum() - np.r_[0, np.cumsum(excess[order])]
    dropped = int(np.argmax(left <= 1e-9))
    return np.sort(order[dropped:])


def _keep_problems(pair: Pair, rule: PairsRule, kept: Kept, seed: int) -> tuple[PairContrast, Floats]:
    if not pair.problems.index.is_unique:
        raise ValueError(f"{pair.name} lists a problem twice; index its rows by dataset and problem")
    values = pair.problems.sort_index()[_COMPONENTS + _PASS_RATES].astype(float).to_numpy()
    components, rates = np.hsplit(values, [len(_COMPONENTS)])
    usable = np.isfinite(components).all(axis=1)
    if kept != "all":
        low, high = rule.pass_rate_range
        usable &= ((rates >= low - _ROUNDING) & (rates <= high + _ROUNDING)).all(axis=1)
    keep = np.flatnonzero(usable)
    if kept == "matched":
        keep = keep[with_equal_means(rates[keep, 1] - rates[keep, 0], seed)]
    matched = len(keep)
    between, total = components[keep].sum(axis=0).reshape(2, 2)
    v_sft, v_rl = (float(s / t) if t > ZERO_VARIANCE else None for s, t in zip(between, total, strict=True))
    p_sft, p_rl = map(_known_mean, rates[keep].T)
    difficulty_sft, difficulty_rl = map(_known_mean, (rates * (1 - rates))[keep].T)
    note = None
    if kept != "all" and len(rates) and np.isnan(rates).any(axis=1).all():
        note = "it has no screening rollouts to match on"
    elif matched < rule.min_matched:
        note = f"it needs {rule.min_matched} {'' if kept == 'all' else kept + ' '}problems and has {matched}"
    elif v_sft is None or v_rl is None:
        note = "a variant is always right or always wrong on each problem kept, so its V is undefined"
    return PairContrast(
        base=pair.base,
        name=pair.name,
        matched=matched,
        v_sft=v_sft,
        v_rl=v_rl,
        pass_rate_sft=p_sft,
        pass_rate_rl=p_rl,
        difficulty_sft=difficulty_sft,
        difficulty_rl=difficulty_rl,
        note=note,
    ), components[keep]


def _known_mean(values: Floats) -> float | None:
    return float(np.nanmean(values)) if np.isfinite(values).any() else None


def _difference(sums: Floats) -> Floats:
    """Compute v_RL - v_SFT for each row of summed components, or NaN where either is undefined."""
    between, total = np.hsplit(sums, 2)
    v = between / np.where(total > ZERO_VARIANCE, total, np.nan)
    return np.asarray(v[:, 1] - v[:, 0])


def _t_test(differences: Floats) -> tuple[float | None, str | None]:
    if len(differences) < 2:
        return None, "the t-test needs usable pairs on 2 bases and has 1"
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    if error < _ROUNDING:
        return None, "every base shows exactly the same difference, so the t-test is undefined"
    return float(stdtr(len(differences) - 1, differences.mean() / error)), None
