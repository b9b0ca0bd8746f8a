"""A checkup's figures, and what they mean in plain words."""

from dataclasses import asdict, dataclass, field
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from estimators.bound import bound_constant
from estimators.checkup import LEVEL, THRESHOLD, Advice, Recommendation, advise
from estimators.profile import Resolution
from estimators.resampling import mean_interval
from estimators.verdict import ENOUGH_INFORMATIVE
from estimators.vote import Pool, majority, pass_at
from harness.checkups.calibration import Calibration
from harness.checkups.measure import DECIDING_DEPTH, Measurement
from harness.errors import HarnessError
from harness.lock.corrections import current_revision
from harness.store.evidence.cells import bootstrap_seed, graded, profile
from harness.store.evidence.rows import ProfileRow
from harness.text import number, plural
from harness.verdict.criteria.disclosures import data_disclosures, plan_notices

CHECKUP_FORMAT = 1
_EASY = 0.9  # a pass rate above which a benchmark is called too easy
_HARD = 0.1
_OFTEN = 0.2  # a share of faulty chains that is worth a remark


@dataclass(frozen=True, slots=True)
class Checkup:
    """The result of `harness.checkup`; its fields are the keys of `harness checkup --json`."""

    recommendation: Recommendation
    reasons: list[str]
    model: str
    benchmark: str
    deciding_depth: int  # in tokens
    threshold: float
    profile: list[dict[str, Any]]  # `depth` in tokens, `v_ci` at 90%
    bound: float | None  # None if NOT_TESTABLE
    pass_at_n: dict[str, Any]
    more_problems: int | None
    problems: int
    tokens: int
    sampling: dict[str, Any]
    disclosures: list[str]
    figure: str
    simulated: bool
    forecast: list[dict[str, Any]] | None = None  # only with a calibration
    exploratory: bool = True
    format: int = CHECKUP_FORMAT
    revision: int = field(default_factory=current_revision)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def summarise(measured: Measurement, figure: str, calibration: Calibration | None) -> Checkup:
    """Decide on a checkup's rollouts, and put the result in words. `figure` is the path that its figure will have."""
    plan = measured.lock.plan
    tree = measured.evidence["predictor"].outcomes
    units = pd.concat(tables.units for tables in measured.evidence.values())
    rows = profile(plan, "predictor", tree, LEVEL)
    deciding = next((row for row in rows if row.depth == DECIDING_DEPTH), None)
    if deciding is None:
        raise HarnessError("the checker failed on every response. Try some with `harness grade`.")
    found = Resolution(**{name: getattr(deciding, name) for name in Resolution.__slots__})
    advice = advise(found)
    if units["ungraded"].sum() > plan.max_checker_failures * units["chains"].sum():
        advice = Advice(recommendation="NOT_TESTABLE", more_problems=None)
        reasons = ["The checker failed on too many responses to trust the rest."]
    else:
        reasons = [_meaning(advice, found), *_difficulty(found, graded(tree[tree["depth"] == DECIDING_DEPTH]))]
        reasons += _next_step(advice, found, measured.available)
    spread = None if advice.recommendation == "NOT_TESTABLE" else found.sigma2
    forecast = None
    if calibration:
        row = next((row for row in rows if row.depth == str(calibration.depth)), deciding)
        if advice.recommendation == "NOT_TESTABLE":
            row = row.model_copy(update={"v": None})
        forecast = calibration.forecast(plan, row)
    return Checkup(
        recommendation=advice.recommendation,
        reasons=reasons,
        model=plan.models[0].name,
        benchmark=plan.benchmarks[0].name,
        deciding_depth=deciding.offset,
        threshold=THRESHOLD,
        profile=[_by_tokens(row) for row in rows],
        bound=None if spread is None else bound_constant(plan.predictor.roots) * sqrt(max(spread, 0)),
        pass_at_n=_verifier_headroom(measured),
        more_problems=advice.more_problems,
        problems=found.problems,
        tokens=int(units["tokens"].sum()),
        sampling=plan.models[0].sampling.model_dump(),
        disclosures=plan_notices(plan) + measured.warnings + data_disclosures(units),
        figure=figure,
        simulated=plan.simulated,
        forecast=forecast,
    )


def _by_tokens(row: ProfileRow) -> dict[str, Any]:
    """Turn a row into one of `Checkup.profile`, where `depth` is in tokens and `share` is the percentage."""
    figures = row.to_json()
    depth = {"depth": figures.pop("offset"), "share": figures.pop("depth")}
    return depth | figures


def _meaning(advice: Advice, found: Resolution) -> str:
    if advice.recommendation == "NOT_TESTABLE" or found.v_ci is None:
        needed = f"It takes {ENOUGH_INFORMATIVE} problems with both right and wrong solutions to measure V"
        if found.problems < ENOUGH_INFORMATIVE:
            return f"{needed}, and this checkup has only {plural(found.problems, 'problem')} in all."
        return f"{needed}, and {found.informative or 'none'} of these {found.problems} had both."
    low, high = (number(end, 2) for end in found.v_ci)
    interval = f"V is {number(found.v, 2)} a quarter of the way in, and its 90% interval ({low} to {high})"
    if advice.recommendation == "GO":
        return (
            f"{interval} lies above {THRESHOLD:.2f}: partial solutions already differ in their chance of success. "
            "There is room for guidance, though a given PRM may not realise it."
        )
    if advice.recommendation == "NO_GO":
        return (
            f"{interval} lies below {THRESHOLD:.2f}: partial solutions are still much alike, so even a perfect "
            "scorer has little to choose from early on."
        )
    return f"{interval} includes {THRESHOLD:.2f}."


def _difficulty(found: Resolution, chains: pd.DataFrame) -> list[str]:
    """Remark on a benchmark that is too easy or too hard, and on chains that often give no answer.

    Only a chain that reached an answer says how hard its problem is.
    """
    answered = chains[chains["answered"] & ~chains["truncated"]]
    truncated = chains["truncated"].mean()
    unparsed = (~chains["answered"] & ~chains["truncated"]).mean()
    right = answered["correct"].mean()
    remarks = []
    if found.p is not None and found.p > _EASY:
        remarks.append(
            f"The benchmark is too easy for this model: {found.p:.0%} of its solutions are right. Try harder problems."
        )
    elif 2 * len(answered) >= len(chains) and right < _HARD:
        remarks.append(
            f"The benchmark is too hard for this model: {right:.0%} of its answers are right. Try easier problems."
        )
    if truncated > _OFTEN:
        remarks.append(f"{truncated:.0%} of chains ran out of tokens and count as wrong. Raise --max-tokens.")
    if unparsed > _OFTEN:
        remarks.append(
            f"{unparsed:.0%} of chains ended with no readable answer and count as wrong. Try another --prompt."
        )
    return remarks


def _next_step(advice: Advice, found: Resolution, available: int) -> list[str]:
    if advice.more_problems is None:
        if advice.recommendation == "UNDECIDED":
            return ["V is too close to the threshold for more problems to settle it."]
        return []
    total = found.problems + advice.more_problems
    remedy = (
        f"--problems {total} keeps what was sampled" if total <= available else f"the benchmark has only {available}"
    )
    more = plural(advice.more_problems, "more problem")
    if advice.recommendation == "NOT_TESTABLE":
        return [f"At this rate, about {more} would be enough to measure it; {remedy}."]
    return [f"If the estimate holds, about {more} would settle it; {remedy}."]


def _verifier_headroom(measured: Measurement) -> dict[str, Any]:
    """Measure what a perfect check of finished answers would add: pass@n less the baseline's accuracy.

    One continuation from each root makes R independent chains, so the tree holds many such sets at no cost.
    """
    plan = measured.lock.plan
    tree = graded(measured.evidence["predictor"].outcomes)
    n = plan.predictor.roots
    votes = plan.votes(plan.benchmarks[0].name)
    scores = []
    for (problem, *_), chains in tree.groupby(["problem", "depth", "continuation"]):
        if len(chains) == n:
            pool = Pool.of([None if pd.isna(vote) else vote for vote in chains["vote"]], chains["correct"].tolist())
            scores.append((problem, pass_at(pool, n), majority(pool, n) if votes else pool.correct / n))
    result = {"n": n, "baseline": "majority vote" if votes else "pass rate"}
    if not scores:
        return result | dict.fromkeys(("pass_at_n", "baseline_accuracy", "headroom", "headroom_ci"))
    best, baseline = np.asarray(pd.DataFrame(scores).groupby(0).mean()).T
    interval = mean_interval(best - baseline, seed=bootstrap_seed(plan, "pass at n"), level=LEVEL)
    return result | {
        "pass_at_n": float(best.mean()),
        "baseline_accuracy": float(baseline.mean()),
        "headroom": float((best - baseline).mean()),
        "headroom_ci": list(interval) if interval else None,
    }
