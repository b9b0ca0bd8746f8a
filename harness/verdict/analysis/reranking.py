"""Best-of-n and the weighted vote at every n, from the one pool of each outcome problem."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

import pandas as pd

from estimators.rerank import ScoredChains, curve
from harness.plan.guidance import POOL, Reranking
from harness.plan.schema import Plan
from harness.store.evidence.cells import bootstrap_seed
from harness.store.evidence.evidence import Tables
from harness.store.evidence.picks import samples_of, scored_pool
from harness.store.evidence.records import WHERE, grouped


def reranking_curves(plan: Plan, tables: Tables, gains: pd.DataFrame) -> list[dict[str, Any]]:
    """Compute accuracy by n on the problems in `gains`, with the settings that tuning chose.

    The majority vote here is among the pool's own chains.
    """
    pools = grouped(tables.outcomes[tables.outcomes["arm"] == POOL], WHERE, "chain")
    scores = grouped(tables.scores, [*WHERE, "scorer", "steps"], "chain")
    settings = {
        (method.name, each.setting): (method.scorer, each.segmentation, each.aggregation)
        for method in plan.methods
        if isinstance(method, Reranking)
        for each in method.candidates()
    }
    seed = bootstrap_seed(plan, "subsets")
    curves: dict[tuple[str, ...], dict[str, ScoredChains]] = defaultdict(dict)
    for model, dataset, problem, method, setting in gains[[*WHERE, "method", "setting"]].to_numpy().tolist():
        if (method, setting) not in settings:
            continue  # a search, which has no pool
        scorer, segmentation, aggregation = settings[method, setting]
        steps = plan.scorer_steps(dataset, segmentation)
        pool = samples_of(pools[model, dataset, problem])
        scored = scores.get((model, dataset, problem, scorer, steps), ())
        curves[model, dataset, scorer, steps, aggregation][problem] = scored_pool(pool, scored, aggregation, seed)
    names = "model", "dataset", "scorer", "segmentation", "aggregation"
    return [
        dict(zip(names, key, strict=True)) | asdict(point)
        for key, problems in sorted(curves.items())
        for point in curve(
            list(problems.values()), seed=bootstrap_seed(plan, "pool", *key[:2]), votes=plan.votes(key[1])
        )
    ]
