"""Criterion a: the checkup's V predicts realised gain on held-out models."""

from typing import Any

import pandas as pd

from estimators.prediction_rule import OutcomeTest, PredictionRule, judge_prediction
from estimators.resampling import mean_interval
from estimators.verdict import Verdict
from harness.criteria.cells import bootstrap_seed, by_cell, profile, realised, tuned
from harness.criteria.decision import Decision
from harness.criteria.disclosures import depth_disclosures
from harness.evidence import Evidence
from harness.plan.lock import Lock
from harness.plan.schema import CriterionA, Plan

_LOMO_KEYS = (
    *("mse_baseline", "mse_full", "error_reduction", "spearman_baseline", "spearman_full"),
    *("p_steiger", "p_bootstrap", "p_signflip", "slope"),
)


def decide_a(lock: Lock, criterion: CriterionA, evidence: Evidence) -> Decision:
    plan = lock.plan
    predictor, gains = profile(plan, "predictor", evidence.outcomes["predictor"]), _gains(plan, evidence)
    planned = plan.cells("a")
    deciding = [r for r in predictor if r["depth"] == str(criterion.depth) and r["dataset"] in criterion.benchmarks]
    cell = ["model", "dataset"]
    checkups = pd.DataFrame(planned, columns=cell).merge(
        pd.DataFrame(deciding, columns=[*cell, "p", "v", "length"]), "left"
    )
    checkups["difficulty"] = checkups["p"] * (1 - checkups["p"])
    methods = pd.DataFrame(gains, columns=[*cell, "method", "gain"])
    rule = PredictionRule(**criterion.model_dump(exclude={"depth", "benchmarks", "outcomes", "consequence"}))
    test = judge_prediction(
        {
            name: checkups.merge(methods.loc[methods["method"] == name, [*cell, "gain"]], "left")
            for name in criterion.outcomes
        },
        rule,
        seed=bootstrap_seed(plan, "a"),
        draws=plan.bootstrap_draws,
    )

    verdict, several = test.verdict, len(test.outcomes) > 1
    reasons = [f"{name}: " * several + reason for name, outcome in test.outcomes.items() for reason in outcome.reasons]
    if shared := lock.pins.shared_problems():
        verdict, reasons = Verdict.NOT_TESTABLE, [f"predictor, tuning and outcome are not disjoint: {shared[0]}"]
    outcomes = {name: outcome_statistics(outcome) for name, outcome in test.outcomes.items()}
    statistics = {
        "outcome": test.headline,
        "alpha": criterion.alpha,
        "min_error_reduction": criterion.min_error_reduction,
        **{key: outcomes[test.headline][key] for key in (*_LOMO_KEYS, "models", "cells")},
        "planned_cells": len(planned),
        "outcomes": outcomes,
        "gains": gains,
        "profile": predictor,
    }
    disclosures = ["ProcessBench F1 is left out of the baseline: it is one number per PRM and does not vary here."]
    disclosures += [
        f"{cell['model']} on {cell['dataset']} is dropped: it has no V (no problem's outcomes vary) or no gain."
        for cell in outcomes[test.headline]["dropped"]
    ]
    return Decision(verdict, reasons, statistics, disclosures + depth_disclosures(deciding))


def outcome_statistics(outcome: OutcomeTest) -> dict[str, Any]:
    """With under two models there is no held-out prediction, and its statistics are null."""
    rows, fit = outcome.rows, outcome.lomo
    if fit is not None:
        rows = rows.assign(prediction_baseline=fit.prediction_baseline, prediction_full=fit.prediction_full)
    return {
        "verdict": outcome.verdict.value,
        **{key: getattr(fit, key, None) for key in _LOMO_KEYS},
        "p_holm": dict(outcome.p_adjusted),
        "models": int(rows["model"].nunique()),
        "cells": len(rows),
        "predictions": rows.to_dict("records"),
        "dropped": outcome.dropped[["model", "dataset"]].to_dict("records"),
    }


def _gains(plan: Plan, evidence: Evidence) -> list[dict[str, Any]]:
    tuning = {}
    if "tuning" in evidence.outcomes:
        tuning = {cell: realised(rows, plan.votes(cell[1])) for cell, rows in by_cell(evidence.outcomes["tuning"])}
    gains = []
    for cell, rows in by_cell(evidence.outcomes["outcome"]):
        arms = realised(rows, plan.votes(cell[1]))
        for method in sorted(plan.guidance, key=lambda method: method.name) if arms else ():
            arm, candidates = arms[method.name], method.candidates()
            gains.append(
                {
                    "model": cell[0],
                    "dataset": cell[1],
                    "method": method.name,
                    "tuned": tuned(candidates, tuning.get(cell, {})).arm.partition("@")[2]
                    if len(candidates) > 1
                    else None,
                    "gain": float(arm.gain.mean()),
                    "gain_ci": mean_interval(
                        arm.gain, seed=bootstrap_seed(plan, "outcome", *cell), draws=plan.bootstrap_draws
                    ),
                    **{
                        name: float(getattr(arm, name).mean())
                        for name in ("accuracy", "majority", "pass_rate", "tokens", "chains")
                    },
                }
            )
    return gains
