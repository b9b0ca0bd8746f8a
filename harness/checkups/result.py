"""A checkup's figures, and what they mean in plain words."""

from dataclasses import asdict, dataclass, field
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from estimators.bound import bound_constant
from estimators.checkup import LEVEL, THRESHOLD, Advice, Recommendation, advise
from estimators.flaws import COLLAPSED_TO_WARN, OPENING_TOKENS
from estimators.profile import Resolution
from estimators.resampling import mean_interval
from estimators.verdict import ENOUGH_INFORMATIVE
from estimators.vote import Pool, blind_pick, majority, pass_at
from harness.checkups.calibration import Calibration
from harness.checkups.measure import DECIDING_DEPTH, Measurement
from harness.errors import HarnessError
from harness.lock.corrections import current_revision
from harness.lock.lock import Lock
from harness.store.evidence.cells import bootstrap_seed, graded, profile
from harness.store.evidence.flaws import FLAW_IN_WORDS
from harness.store.evidence.rows import ProfileRow
from harness.text import number, plural
from harness.verdict.criteria.disclosures import cut_by_context, data_disclosures, plan_notices

CHECKUP_FORMAT = 1
_EASY = 0.9  # a pass rate above which a benchmark is called too easy
_HARD = 0.1
_OFTEN = 0.2  # a share of faulty chains that is worth a remark
_SAMPLER_REMEDY = (
    "If a server made them, it ignores the seed or caches its answers: connect to vLLM itself. Otherwise raise "
    "--temperature or --top-p. Then give another --out, since these chains are kept."
)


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
    available: int  # problems in the benchmark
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
    lock = measured.lock
    plan = lock.plan
    tree = measured.evidence["predictor"].outcomes
    units = pd.concat(tables.units for tables in measured.evidence.values())
    rows = profile(plan, "predictor", tree, LEVEL)
    deciding = next((row for row in rows if row.depth == DECIDING_DEPTH), None)
    if deciding is None:
        raise HarnessError("the checker failed on every response. Try some with `harness grade`.")
    found = Resolution(**{name: getattr(deciding, name) for name in Resolution.__slots__})
    advice = advise(found)
    chains = graded(tree[tree["depth"] == DECIDING_DEPTH])
    if units["ungraded"].sum() > plan.max_checker_failures * units["chains"].sum():
        advice = Advice(recommendation="NOT_TESTABLE", more_problems=None)
        reasons = ["The checker failed on too many responses to trust the rest."]
    elif deciding.reason:
        advice = Advice(recommendation="NOT_TESTABLE", more_problems=None)
        reasons = [f"There is no V ({deciding.reason}): {FLAW_IN_WORDS[deciding.reason]}."]
        reasons += [_SAMPLER_REMEDY] if deciding.reason == "identical_siblings" else _unfinished(lock, chains, 0)
    else:
        reasons = [_meaning(advice, found), *_about_the_roots(deciding), *_difficulty(found, chains)]
        reasons += _unfinished(lock, chains, _OFTEN) + _next_step(advice, found, measured.available)
    spread = None if advice.recommendation == "NOT_TESTABLE" else found.sigma2
    forecast = None
    if calibration:
        row = next((row for row in rows if row.depth == str(calibration.depth)), deciding)
        if advice.recommendation == "NOT_TESTABLE":
            row = row.model_copy(update={"v": None})
        forecast = calibration.forecast(lock, row)
    benchmark = plan.benchmarks[0].name
    return Checkup(
        recommendation=advice.recommendation,
        reasons=reasons,
        model=plan.models[0].name,
        benchmark=f"{benchmark} ({lock.subset(benchmark)})" if lock.subset(benchmark) else benchmark,
        deciding_depth=deciding.offset,
        threshold=THRESHOLD,
        profile=[_by_tokens(row) for row in rows],
        bound=None if spread is None else bound_constant(plan.predictor.roots) * sqrt(max(spread, 0)),
        pass_at_n=_verifier_headroom(measured),
        more_problems=advice.more_problems,
        available=measured.available,
        problems=found.problems,
        tokens=int(units["tokens"].sum()),
        sampling=plan.models[0].sampling.model_dump(),
        disclosures=plan_notices(plan) + data_disclosures(units),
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


def _about_the_roots(row: ProfileRow) -> list[str]:
    remarks = []
    if row.left_out:
        remarks.append(
            f"V leaves out the {row.left_out:.0%} of problems on which a chain had ended by then: a finished chain "
            "is no partial solution."
        )
    if (row.collapsed or 0) >= COLLAPSED_TO_WARN:
        remarks.append(
            f"The continuations of {row.collapsed:.0%} of prefixes agree in their first {OPENING_TOKENS} tokens, so "
            "V is partly a matter of how little the sampling varies."
        )
    return remarks


def _difficulty(found: Resolution, chains: pd.DataFrame) -> list[str]:
    """Remark on a benchmark that is too easy or too hard. Only a chain that reached an answer can tell."""
    answered = chains[chains["answered"] & ~chains["truncated"]]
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
    return remarks


def _unfinished(lock: Lock, chains: pd.DataFrame, above: float) -> list[str]:
    """Give the remedy for each way of not finishing that more than the share `above` of chains took."""
    model = lock.plan.models[0]
    by_context = cut_by_context(chains, model.sampling.max_tokens)
    truncated = chains["truncated"].mean()
    unparsed = (~chains["answered"] & ~chains["truncated"]).mean()
    remarks = []
    if truncated > above and 2 * by_context.sum() > chains["truncated"].sum():
        remarks.append(
            f"{truncated:.0%} of chains filled the model's context of {lock.pins.models[model.name].context:,} tokens "
            "and count as wrong. Use a shorter prompt, or a model with a longer context."
        )
    elif truncated > above:
        remarks.append(f"{truncated:.0%} of chains ran out of tokens and count as wrong. Raise --max-tokens.")
    if unparsed > above:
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
            baseline = majority(pool, n) if votes else blind_pick(pool, int(chains["answered"].sum()), n)
            scores.append((problem, pass_at(pool, n), baseline))
    result = {"n": n, "baseline": "majority vote" if votes else "blind pick"}
    if not scores:
        return result | dict.fromkeys(("pass_at_n", "baseline_accuracy", "headroom", "headroom_ci"))
    best, blind = np.asarray(pd.DataFrame(scores).groupby(0).mean()).T
    interval = mean_interval(best - blind, seed=bootstrap_seed(plan, "pass at n"), level=LEVEL)
    return result | {
        "pass_at_n": float(best.mean()),
        "baseline_accuracy": float(blind.mean()),
        "headroom": float((best - blind).mean()),
        "headroom_ci": list(interval) if interval else None,
    }
