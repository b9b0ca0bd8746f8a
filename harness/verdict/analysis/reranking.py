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
from harness.store.evidence.gains import WHERE, ballots, grouped


def reranking_curves(plan: Plan, tables: Tables, gains: pd.DataFrame) -> list[dict[str, Any]]:
    """With the settings that tuning chose, on the problems in `gains`. The vote here is among the pool's own chains."""
    pools = grouped(tables.outcomes[tables.outcomes["arm"] == POOL], WHERE, "chain")
    scores = grouped(tables.scores, [*WHERE, "scorer", "steps"], "chain")
    settings = {
        (method.name, each.setting): (method.scorer, each.segmentation, each.aggregation)
        for method in plan.methods
        if isinstance(method, Reranking)
        for each in method.candidates()
    }
    curves: dict[tuple[str, ...], dict[str, ScoredChains]] = defaultdict(dict)
    for model, dataset, problem, *arm in gains[[*WHERE, "method", "setting"]].to_numpy().tolist():
        if setting := settings.get((arm[0], arm[1])):
            scorer, steps, aggregation = setting[0], plan.scorer_steps(dataset, setting[1]), setting[2]
            pool, scored = pools[model, dataset, problem], scores.get((model, dataset, problem, scorer, steps), ())
            pool = [chain for chain in pool if not chain.over_budget]  # at most the last, and no sample of the policy
            if not pool:
                continue
            known = {row.chain: getattr(row, aggregation) for row in scored if pool[row.chain].answered}
            curves[model, dataset, scorer, steps, aggregation][problem] = ScoredChains(
                ballots(pool),
                [chain.correct is True for chain in pool],
                [known.get(index, -1.0) for index in range(len(pool))],  # one with no answer is never preferred
                bootstrap_seed(plan, "subsets", model, dataset, problem),
            )
    names = "model", "dataset", "scorer", "segmentation", "aggregation"
    return [
        dict(zip(names, key, strict=True)) | asdict(point)
        for key, problems in sorted(curves.items())
        for point in curve(
            list(problems.values()), seed=bootstrap_seed(plan, "pool", *key[:2]), votes=plan.votes(key[1])
        )
    ]
