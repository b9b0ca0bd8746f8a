"""A plan as the power simulation sees it: a grid of designs for each criterion, with its rule."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from math import log
from statistics import harmonic_mean
from typing import Any

from estimators.population import VarianceComponents
from estimators.power import (
    Assumptions,
    PairsDesign,
    Power,
    PredictionDesign,
    TightnessDesign,
    pairs_power,
    prediction_power,
    tightness_power,
)
from harness.files import as_stored, canonical_digest
from harness.lock.keys import key_fields
from harness.plan.guidance import POOLED, Scored
from harness.plan.planning import Components
from harness.plan.schema import Plan
from harness.verdict.criteria.pairs import matching_rule
from harness.verdict.criteria.prediction import prediction_rule

_USUAL_MODELS = (6, 9, 12)


@dataclass(frozen=True, slots=True)
class GridPoint:
    criterion: str
    models: int
    problems: int
    planned: bool
    simulate: "partial[tuple[Power[Any], ...]]"  # still needs the components, a seed and the number of replicates


def grid(plan: Plan) -> list[GridPoint]:
    """Other numbers of models keep the plan's proportions of cells and of pairs."""
    return [point for name in plan.criteria.names for point in _grid_of(plan, name)]


def design_key(plan: Plan, *, fitted: bool) -> str:
    """Components that were fitted to a pilot owe nothing to those that the plan states."""
    used = [
        [point.criterion, point.models, point.problems, asdict(point.simulate.args[0])]
        + [
            asdict(value) if hasattr(value, "__dataclass_fields__") else value
            for value in point.simulate.keywords.values()
        ]
        for point in grid(plan)
    ]
    stated = None if fitted else key_fields(plan.power.components)
    return canonical_digest(as_stored({"grid": used, "target": plan.power.target, "components": stated}))


def stated_components(stated: Components) -> VarianceComponents:
    return VarianceComponents(
        nu=log(stated.v / (1 - stated.v)),
        sd_model=stated.v_sd_model,
        sd_dataset=stated.v_sd_benchmark,
        sd_cell=stated.v_sd_cell,
        tau=stated.pass_rate_sd_problem,
        mu_mean=log(stated.pass_rate / (1 - stated.pass_rate)),
        mu_sd=stated.pass_rate_sd_cell,
        sd_problem=stated.gain_sd_problem,
    )


def _grid_of(plan: Plan, criterion: str) -> Iterator[GridPoint]:
    if criterion == "b" and not plan.pairs():
        return
    planned = len({model for model, _ in plan.cells(criterion)}), _problems(plan, criterion)
    simulation = {"a": _prediction, "b": _pairs, "c": _tightness}[criterion](plan)
    for models in sorted({planned[0], *(plan.power.models or _USUAL_MODELS)}):
        for problems in sorted({planned[1], *(plan.power.problems or [2 * planned[1]])}):
            simulate = simulation(models, models / planned[0], problems)
            simulate = partial(simulate, assumptions=_assumptions(plan), draws=plan.bootstrap_draws)
            yield GridPoint(criterion, models, problems, (models, problems) == planned, simulate)


Simulation = Callable[[int, float, int], "partial[tuple[Power[Any], ...]]"]  # of models, their multiple and problems


def _prediction(plan: Plan) -> Simulation:
    a, cells, tree = plan.criteria.a, plan.cells("a"), plan.predictor
    assert a
    prms = len({method.scorer for method in plan.guidance if isinstance(method, Scored)}) if POOLED in a.outcomes else 1
    datasets, predictors = round(len(cells) / len(dict(cells))), _problems(plan, "a", "predictor")
    fixed = tree.roots, tree.continuations, len(a.outcomes), prms
    return lambda models, _, problems: partial(
        prediction_power, PredictionDesign(models, datasets, predictors, problems, *fixed), rule=prediction_rule(a)
    )


def _pairs(plan: Plan) -> Simulation:
    b, pairs, tree = plan.criteria.b, plan.pairs(), plan.oracle
    assert b
    bases = len({sft.base for sft, _ in pairs})
    shared = sum(len({*sft.benchmarks} & {*rl.benchmarks} & {*b.benchmarks}) for sft, rl in pairs) / len(pairs)
    fixed = tree.roots, tree.continuations, plan.screening.chains
    return lambda _, multiple, problems: partial(
        pairs_power,
        PairsDesign(max(1, round(bases * multiple)), max(1, round(shared * problems)), *fixed),
        rule=matching_rule(b),
    )


def _tightness(plan: Plan) -> Simulation:
    c, cells = plan.criteria.c, plan.cells("c")
    assert c
    fixed = plan.oracle.roots, plan.oracle.continuations, len(c.benchmarks)
    return lambda _, multiple, problems: partial(
        tightness_power,
        TightnessDesign(max(1, round(len(cells) * multiple)), problems, *fixed),
        max_ratio=c.max_ratio,
        alpha=c.alpha,
    )


def _problems(plan: Plan, criterion: str, part: str | None = None) -> int:
    """The harmonic mean over cells, which has their mean sampling variance."""
    part = part or ("outcome" if criterion == "a" else "oracle")
    counts = [
        min(getattr(plan.benchmark(dataset).problems, part), plan.model(model).max_problems)
        for model, dataset in plan.cells(criterion)
    ]
    return round(harmonic_mean(counts))


def _assumptions(plan: Plan) -> Assumptions:
    stated = plan.power
    slopes, deltas = (sorted({0.0, *effects}, key=abs) for effects in (stated.slopes, stated.deltas))
    return Assumptions(
        slopes, stated.gain_sd_model, stated.gain_sd_cell, deltas, stated.delta_sd, stated.rl_pass_rate_shift
    )
