"""The atlas: each model's resolution profile, and the variants of one base against each other."""

from itertools import combinations
from typing import Any

import pandas as pd

from estimators.pairs_rule import Contrast, contrast
from harness.lock.units import TREE_ROLES
from harness.plan.criteria import CriterionB
from harness.plan.schema import Plan
from harness.store.evidence.cells import bootstrap_seed, profile
from harness.store.evidence.evidence import Evidence
from harness.store.evidence.flaws import in_sound_cells
from harness.verdict.criteria.pairs import matching_rule, pair_of, with_pass_rates


def atlas(plan: Plan, evidence: Evidence) -> list[dict[str, Any]]:
    """Estimate V for each tree, model and depth, over the problems of all benchmarks but the saturation check."""
    rows = []
    for role in (role for role in TREE_ROLES if role in evidence):
        tree = in_sound_cells(plan, role, evidence[role].outcomes)
        tree = tree[tree["dataset"].isin(plan.deciding_benchmarks)]
        pooled = tree.assign(problem=tree["dataset"] + "\n" + tree["problem"], dataset="")
        for row in profile(plan, role, pooled, examined={}):
            model = plan.model(row.model)
            about = {"tree": role, "base": model.family, "regime": model.regime}
            rows.append(about | row.model_dump(exclude={"dataset", "collapsed", "reason"}))
    order = {model.name: place for place, model in enumerate(plan.by_family())}
    return sorted(rows, key=lambda row: (row["tree"], order[row["model"]]))


def family_contrasts(plan: Plan, evidence: Evidence, problems: pd.DataFrame) -> list[dict[str, Any]]:
    """Compare every two variants of a base at each depth of the oracle's tree, with b's matching and without."""
    criterion = plan.criteria.b or CriterionB(benchmarks=plan.deciding_benchmarks)
    rows = []
    rule = matching_rule(criterion)
    seed = bootstrap_seed(plan, "b")  # so that ties in matching fall as they do in the verdict
    draws = plan.bootstrap_draws
    problems = with_pass_rates(problems[problems["dataset"].isin(criterion.benchmarks)], evidence)
    for depth in plan.tree("oracle").depths:
        at_depth = problems[problems["depth"] == str(depth)]
        for first, second in combinations(plan.by_family(), 2):
            if first.base and first.base == second.base:
                pair = [pair_of(at_depth, first, second)]
                rows.append(
                    {
                        "base": first.base,
                        "first": first.name,
                        "second": second.name,
                        "depth": str(depth),
                        "regimes": [first.regime, second.regime],
                        "matched": _contrast(contrast(pair, rule, "matched", seed=seed, draws=draws)),
                        "unmatched": _contrast(contrast(pair, rule, "all", seed=seed, draws=draws)),
                    }
                )
    return rows


def _contrast(found: Contrast) -> dict[str, Any]:
    [pair] = found.pairs
    sides = {"v": [pair.v_sft, pair.v_rl], "pass_rates": [pair.pass_rate_sft, pair.pass_rate_rl]}
    return {"problems": pair.matched, **sides, "delta": found.delta, "delta_ci": found.interval, "note": pair.note}
