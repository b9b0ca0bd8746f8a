"""Criterion c's decision rule: is the single-stage bound within a set factor of the measured oracle gain?"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtr

from estimators.bound import oracle_pruning
from estimators.profile import ZERO_VARIANCE, variance_components
from estimators.resampling import DRAWS, bootstrap_sums
from estimators.roots import Roots
from estimators.verdict import ENOUGH_INFORMATIVE, Verdict

_ROUNDING = 1e-12  # sums of exact fractions that should cancel leave about this much


@dataclass(frozen=True, slots=True)
class CellTightness:
    """One cell's bound beside its oracle gain.

    A value is None where no problem has two roots to choose from, and `ratio` also where the gain is not positive.
    """

    bound: float | None = None
    bound_dependent: float | None = None
    gain_held_out: float | None = None
    gain_same_half: float | None = None
    winners_curse: float | None = None
    ratio: float | None = None
    v: float | None = None
    informative: int = 0
    flagged: bool = False
    readable: bool = False
    p: float = 1.0
    reading: Literal["tight", "loose", "undetermined"] = "undetermined"


@dataclass(frozen=True, slots=True)
class TightnessTest:
    verdict: Verdict
    reasons: tuple[str, ...]
    p_simes: float
    noise_sensitive: bool


def on_informative_problems(roots: Roots) -> Roots:
    """Leave out the problems that are always or never solved, for a cell whose problems were not screened.

    They add nothing to the sums behind the bound and the gain. But the bound is a root of a mean and the gain a mean,
    so counting them would raise the ratio as 1 / sqrt(the share of the others).
    """
    return roots.where((variance_components(roots).total > ZERO_VARIANCE)[roots.problem])


def cell_tightness(
    roots: Roots, *, seed: int, max_ratio: float = 5.0, alpha: float = 0.05, draws: int = DRAWS
) -> CellTightness:
    """Compare the bound B with the held-out gain G of keeping one root, resampling problems for both together.

    `roots` are those of moderate problems, as separate chains found them, or else `on_informative_problems`.
    """
    pruning = oracle_pruning(roots)
    if pruning is None:
        return CellTightness()
    bound = pruning.bound if pruning.bound**2 > _ROUNDING else 0.0
    gain = float(pruning.held_out.mean())
    same_half = float(pruning.same_half.mean())
    informative = int((pruning.total > ZERO_VARIANCE).sum())

    per_problem = np.column_stack([pruning.squared_bound, pruning.held_out, pruning.between])
    squared_bounds, gains, variances = bootstrap_sums(per_problem, seed=seed, draws=draws).T / len(per_problem)
    readable = bool(informative >= ENOUGH_INFORMATIVE and np.quantile(variances, 0.05) > _ROUNDING)
    spread = float(np.std(np.sqrt(np.maximum(squared_bounds, 0)) - max_ratio * gains, ddof=1))
    measured = readable and spread > _ROUNDING
    p = float(ndtr((bound - max_ratio * gain) / spread)) if measured else 1.0
    return CellTightness(
        bound=bound,
        bound_dependent=pruning.bound_dependent,
        gain_held_out=gain,
        gain_same_half=same_half,
        winners_curse=same_half - gain,
        ratio=bound / gain if gain > _ROUNDING else None,
        v=float(pruning.between.sum() / pruning.total.sum()) if informative else None,
        informative=informative,
        flagged=bound > 0 and bound > max_ratio * gain,
        readable=readable,
        p=p,
        reading=_reading(p, alpha, measured=measured),
    )


def _reading(p: float, alpha: float, *, measured: bool) -> Literal["tight", "loose", "undetermined"]:
    if p <= alpha:
        return "tight"
    if measured and p >= 1 - alpha:
        return "loose"
    return "undetermined"


def simes_most(p_values: Sequence[float]) -> float:
    """Return Simes' p-value for the claim that more than half of the hypotheses are false."""
    tail = np.sort(p_values)[len(p_values) // 2 :]
    return float(np.min(tail * len(tail) / np.arange(1, len(tail) + 1)))


def judge_tightness(cells: Sequence[CellTightness], *, max_ratio: float = 5.0, alpha: float = 0.05) -> TightnessTest:
    """Decide criterion c: FAIL if the bound is too loose in most cells, PASS if a test shows that most are tight."""
    total = len(cells)
    p = simes_most([cell.p for cell in cells])
    readable = sum(cell.readable for cell in cells)
    flagged = sum(cell.flagged for cell in cells)
    loose = sum(cell.reading == "loose" for cell in cells)
    tight = sum(cell.reading == "tight" for cell in cells)
    if 2 * readable <= total:
        reason = (
            f"only {readable} of {total} cells are readable (at least {ENOUGH_INFORMATIVE} informative problems and a "
            "between-root variance clearly above 0); more than half are needed"
        )
        return TightnessTest(verdict=Verdict.NOT_TESTABLE, reasons=(reason,), p_simes=p, noise_sensitive=False)

    reasons = [f"the bound exceeds {max_ratio:g} times the oracle gain in {flagged} of {total} cells"]
    if 2 * flagged > total:
        noisy = 2 * loose <= total
        if noisy:
            reasons.append(f"noise_sensitive: only {loose} of {total} cells are loose beyond their sampling error")
        return TightnessTest(verdict=Verdict.FAIL, reasons=tuple(reasons), p_simes=p, noise_sensitive=noisy)
    shown = p <= alpha
    reasons.append(
        f"{tight} cells are tight; the test that most are {'reaches' if shown else 'misses'} alpha = {alpha:g} "
        f"(Simes p = {p:.3g})"
    )
    return TightnessTest(
        verdict=Verdict.PASS if shown else Verdict.INCONCLUSIVE,
        reasons=tuple(reasons),
        p_simes=p,
        noise_sensitive=False,
    )
