"""Criterion b: RL variants resolve later than SFT variants of the same base."""

from dataclasses import asdict
from typing import Any

import pandas as pd

from estimators.pairs_rule import Contrast, Pair, PairsRule, judge_pairs, unmatched_contrast
from harness.lock.lock import Lock
from harness.plan.criteria import FEWEST_REFERENCE_CHAINS, CriterionB
from harness.plan.subjects import Model, pair_name
from harness.store.evidence.cells import bootstrap_seed, components, graded, profile
from harness.store.evidence.evidence import Evidence
from harness.store.evidence.gains import WHERE
from harness.verdict.criteria.decision import Decision
from harness.verdict.criteria.disclosures import depth_disclosures


def decide_b(lock: Lock, criterion: CriterionB, evidence: Evidence) -> Decision:
    plan, tree, depth = lock.plan, evidence["oracle"].outcomes, str(criterion.depth)
    problems = with_pass_rates(components(tree[tree["depth"] == depth]), evidence)
    problems = problems[problems["dataset"].isin(criterion.benchmarks)]
    placed = well_placed(problems, evidence)
    pairs = [pair_of(placed, sft, rl) for sft, rl in plan.pairs()]
    rule, seed, draws = matching_rule(criterion), bootstrap_seed(plan, "b"), plan.bootstrap_draws
    test = judge_pairs(pairs, rule, seed=seed, draws=draws)
    members, rows = {model.name for pair in plan.pairs() for model in pair}, profile(plan, "oracle", tree)
    statistics = {
        "alpha": criterion.alpha,
        **_statistics(test.deciding),
        "reversed": test.reversed,
        "unmatched": _statistics(unmatched_contrast(pairs, rule, seed=seed, draws=draws)),
        "cells": len(placed[placed["model"].isin(members)].drop_duplicates(["model", "dataset"])),
        "planned_cells": sum(model in members for model, _ in plan.cells("b")),
        "profile": rows,
    }
    deciding = [
        r for r in rows if r["depth"] == depth and r["model"] in members and r["dataset"] in criterion.benchmarks
    ]
    disclosures = depth_disclosures(deciding)
    if lacking := int(problems["model"].isin(members).sum() - placed["model"].isin(members).sum()):
        disclosures.append(
            f"Criterion b leaves out {lacking:,} of {problems['model'].isin(members).sum():,} trees, whose problems "
            f"have under {FEWEST_REFERENCE_CHAINS} completed reference chains to set their depth."
        )
    if plan.screens("oracle"):
        disclosures.append("The oracle's problems were screened, so the unmatched Delta covers only those kept.")
    return Decision(test.verdict, list(test.reasons), statistics, disclosures)


def matching_rule(criterion: CriterionB) -> PairsRule:
    limits = criterion.min_pass_rate, criterion.max_pass_rate
    return PairsRule(criterion.alpha, limits, criterion.max_difference, criterion.min_matched)


def with_pass_rates(problems: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """`pass_rate` becomes that of the screening chains, and NaN where there are none."""
    if "screening" not in evidence:
        return problems.assign(pass_rate=float("nan"))
    rates = graded(evidence["screening"].outcomes).groupby(WHERE)["correct"].mean().rename("pass_rate")
    return problems.drop(columns="pass_rate").join(rates, WHERE)


def well_placed(problems: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """Those whose own depth rests on enough completed reference chains."""
    chains = evidence["reference"].outcomes
    completed = chains[~chains["truncated"]].groupby(WHERE).size()
    enough = completed.index[completed >= FEWEST_REFERENCE_CHAINS]
    return problems[pd.MultiIndex.from_frame(problems[WHERE]).isin(enough)]


def pair_of(problems: pd.DataFrame, first: Model, second: Model) -> Pair:
    """On the problems that both ran; `first` takes the SFT variant's place."""
    columns = ["between", "total", "pass_rate"]
    one, other = (
        problems[problems["model"] == m.name].set_index(["dataset", "problem"])[columns] for m in (first, second)
    )
    return Pair(
        first.base,
        pair_name(first, second),
        one.add_suffix("_sft").join(other.add_suffix("_rl"), how="inner"),
    )


def _statistics(found: Contrast) -> dict[str, Any]:
    pairs = [asdict(pair) for pair in found.pairs]
    return {"delta": found.delta, "delta_ci": found.interval, "p": found.p, "bases": found.bases, "pairs": pairs}
