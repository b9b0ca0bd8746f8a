"""Criterion a: the checkup's V predicts realised gain on held-out models."""

from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from estimators.forecast import fit_predictor
from estimators.prediction_rule import OutcomeTest, PredictionRule, judge_prediction
from estimators.verdict import Verdict
from harness.lock.lock import Lock
from harness.plan.criteria import CriterionA
from harness.plan.guidance import BEST, POOLED, Scored
from harness.store.evidence.cells import bootstrap_seed, by_cell, graded, profile
from harness.store.evidence.evidence import Evidence
from harness.store.evidence.gains import WHERE, realised, summary, tuned
from harness.verdict.criteria.decision import Decision
from harness.verdict.criteria.disclosures import depth_disclosures, guidance_disclosures, repeated_texts
from harness.verdict.criteria.rivals import rival_predictors

CALIBRATION_FORMAT = 1
_LOMO_KEYS = (
    *("mse_baseline", "mse_full", "error_reduction", "spearman_baseline", "spearman_full"),
    *("p_steiger", "p_bootstrap", "p_signflip", "slope"),
)
_CELL = ["model", "dataset"]


def decide_a(lock: Lock, criterion: CriterionA, evidence: Evidence) -> Decision:
    plan, tree = lock.plan, evidence["predictor"].outcomes
    predictor, gains = profile(plan, "predictor", tree), _gains_by_cell(lock, guided(lock, evidence))
    deciding = [r for r in predictor if r["depth"] == str(criterion.depth) and r["dataset"] in criterion.benchmarks]
    checkups = pd.DataFrame(plan.cells("a"), columns=_CELL)
    checkups = checkups.merge(pd.DataFrame(deciding, columns=[*_CELL, "p", "v", "v_naive", "length"]), "left")
    checkups = checkups.merge(_answer_entropy(graded(tree[tree["depth"] == str(criterion.depth)])), "left")
    checkups["difficulty"] = checkups["p"] * (1 - checkups["p"])
    tables = {name: _outcome_rows(lock, name, checkups, gains) for name in criterion.outcomes}
    test = judge_prediction(
        tables, prediction_rule(criterion), seed=bootstrap_seed(plan, "a"), draws=plan.bootstrap_draws
    )

    verdict, several = test.verdict, len(test.outcomes) > 1
    reasons = [f"{name}: " * several + reason for name, outcome in test.outcomes.items() for reason in outcome.reasons]
    if shared := lock.pins.shared_problems():
        verdict, reasons = Verdict.NOT_TESTABLE, [f"predictor, tuning and outcome are not disjoint: {shared[0]}"]
    outcomes = {
        name: outcome_statistics(outcome) | {"rivals": rival_predictors(outcome.rows)}
        for name, outcome in test.outcomes.items()
    }
    statistics = {
        "outcome": test.headline,
        "alpha": criterion.alpha,
        "min_error_reduction": criterion.min_error_reduction,
        **{key: outcomes[test.headline][key] for key in (*_LOMO_KEYS, "models", "cells")},
        "planned_cells": len(tables[test.headline]),
        "outcomes": outcomes,
        "gains": gains,
        "profile": predictor,
    }
    disclosures = [
        f"ProcessBench F1 is left out of the baseline of {name}: it is one number per PRM and does not vary there."
        for name, rows in tables.items()
        if "processbench_f1" not in rows or rows["processbench_f1"].nunique() < 2
    ]
    disclosures += dict.fromkeys(
        f"{cell['model']} on {cell['dataset']} is dropped: it has no V (no problem's outcomes vary) or no gain."
        for cell in outcomes[test.headline]["dropped"]
    )
    if plan.tunes:
        tried = {cell for cell, _ in by_cell(graded(evidence["tuning"].outcomes))}
        if untuned := [(m, d) for m, d in plan.cells("a") if (m, plan.benchmark(d).tune_on) not in tried]:
            disclosures.append(
                f"No tuning problem was left in {len(untuned)} of {len(plan.cells('a'))} cells, so each setting and "
                "best method there is merely the first in alphabetical order."
            )
    disclosures += repeated_texts(evidence["predictor"].units, evidence["outcome"].units)
    disclosures += depth_disclosures(deciding) + guidance_disclosures(gains)
    calibration = _calibration(lock, criterion, test.headline, test.outcomes[test.headline].rows)
    return Decision(verdict, reasons, statistics, disclosures, calibration)


def prediction_rule(criterion: CriterionA) -> PredictionRule:
    return PredictionRule(**criterion.model_dump(exclude={"depth", "benchmarks", "outcomes", "consequence"}))


def _calibration(lock: Lock, criterion: CriterionA, outcome: str, rows: pd.DataFrame) -> dict[str, Any] | None:
    plan, predictor = lock.plan, fit_predictor(rows).predictor
    f1 = rows.groupby("scorer")["processbench_f1"].first().to_dict() if outcome == POOLED else {}
    if predictor is None:
        return None
    return {
        "format": CALIBRATION_FORMAT,
        "plan": lock.name,
        "lock": lock.hash,
        "simulated": plan.simulated,
        "outcome": outcome,
        "depth": str(criterion.depth),
        **plan.predictor.model_dump(include={"roots", "continuations"}),
        "problems": sorted({len(lock.problems(*cell, "predictor")) for cell in plan.cells("a")}),
        "temperatures": sorted({model.sampling.temperature for model in plan.models}),
        "benchmarks": {name: plan.benchmark(name).identity for name in criterion.benchmarks},
        "scorers": f1,
        "predictor": asdict(predictor),
    }


def primary_gains(lock: Lock, problems: pd.DataFrame) -> pd.DataFrame:
    """The rows of `guided` that make up criterion a's first outcome."""
    assert lock.plan.criteria.a
    outcome = lock.plan.criteria.a.outcomes[0]
    flag = {BEST: "best", POOLED: "best_of_scorer"}.get(outcome)
    return problems[problems[flag] if flag else problems["method"] == outcome]


def guided(lock: Lock, evidence: Evidence) -> pd.DataFrame:
    """Each method on each outcome problem. Settings and the best methods are chosen on tuning problems alone."""
    plan = lock.plan
    tuning = realised(lock, "tuning", evidence["tuning"]) if plan.tunes else None

    @cache
    def leader(model: str, dataset: str, scorer: str | None) -> str | None:
        rivals = [m for m in plan.methods if scorer is None or getattr(m, "scorer", None) == scorer]
        if len(rivals) > 1 and tuning is None:
            return None
        return tuned(plan, (model, dataset), [each for m in rivals for each in m.candidates()], tuning).method

    rows = realised(lock, "outcome", evidence["outcome"], lambda cell, m: [tuned(plan, cell, m.candidates(), tuning)])
    arms = rows[[*_CELL, "scorer", "method"]].fillna({"scorer": ""}).to_numpy().tolist()
    return rows.assign(
        best=[leader(*cell, None) == method for *cell, _, method in arms],
        best_of_scorer=[bool(scorer) and leader(*cell, scorer) == method for *cell, scorer, method in arms],
    )


def _gains_by_cell(lock: Lock, problems: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        summary(lock.plan, "outcome", cell, arm)
        | {"tuned": "; ".join(sorted(set(arm["setting"]))) or None}
        | {name: bool(arm[name].iloc[0]) for name in ("best", "best_of_scorer")}
        for cell, arms in by_cell(problems)
        for _, arm in arms.groupby("method", sort=True)
    ]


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
        "dropped": outcome.dropped[_CELL].to_dict("records"),
    }


def _outcome_rows(lock: Lock, outcome: str, checkups: pd.DataFrame, gains: list[dict[str, Any]]) -> pd.DataFrame:
    """One row per planned cell, and per PRM where they are pooled."""
    if outcome != POOLED:
        rows = [row for row in gains if (row["best"] if outcome == BEST else row["method"] == outcome)]
        return checkups.merge(pd.DataFrame(rows, columns=[*_CELL, "method", "gain"]), "left")
    used = sorted({method.scorer for method in lock.plan.guidance if isinstance(method, Scored)})
    prms = pd.DataFrame({"scorer": used, "processbench_f1": [lock.pins.scorers[name].processbench_f1 for name in used]})
    rows = [row for row in gains if row["best_of_scorer"]]
    return checkups.merge(prms, "cross").merge(pd.DataFrame(rows, columns=[*_CELL, "scorer", "method", "gain"]), "left")


def _answer_entropy(tree: pd.DataFrame) -> pd.DataFrame:
    """The mean over problems of the Shannon entropy of pooled answers, with the unparsed as one class."""
    shares = tree.fillna({"vote": -1}).groupby(WHERE)["vote"].value_counts(normalize=True)
    terms = pd.Series(-shares * np.log(shares), name="entropy")
    return terms.groupby(WHERE).sum().groupby(_CELL).mean().reset_index()
