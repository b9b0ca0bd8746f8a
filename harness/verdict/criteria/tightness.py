"""Criterion c: the single-stage bound is informative."""

from dataclasses import asdict

from estimators.roots import roots_by_depth
from estimators.tightness_rule import CellTightness, cell_tightness, judge_tightness
from estimators.verdict import Verdict
from harness.lock.lock import Lock
from harness.plan.criteria import CriterionC
from harness.store.evidence.cells import bootstrap_seed, by_cell, graded, profile
from harness.store.evidence.evidence import Evidence
from harness.verdict.criteria.decision import Decision
from harness.verdict.criteria.disclosures import depth_disclosures


def decide_c(lock: Lock, criterion: CriterionC, evidence: Evidence) -> Decision:
    plan, tree = lock.plan, evidence["oracle"].outcomes
    deciding = graded(tree[tree["depth"] == str(criterion.depth)])
    cells = dict.fromkeys(plan.cells("c"), CellTightness()) | {
        cell: cell_tightness(
            roots_by_depth(rows)[str(criterion.depth)],
            seed=bootstrap_seed(plan, "oracle", *cell),
            max_ratio=criterion.max_ratio,
            alpha=criterion.alpha,
            draws=plan.bootstrap_draws,
        )
        for cell, rows in by_cell(deciding)
        if cell[1] in criterion.benchmarks
    }
    test = judge_tightness(list(cells.values()), max_ratio=criterion.max_ratio, alpha=criterion.alpha)
    rows = profile(plan, "oracle", tree)
    statistics = {
        "alpha": criterion.alpha,
        "max_ratio": criterion.max_ratio,
        "roots": plan.oracle.roots,
        "continuations": plan.oracle.continuations,
        "cells": sum(cell.bound is not None for cell in cells.values()),
        "planned_cells": len(cells),
        "readable": sum(cell.readable for cell in cells.values()),
        "flagged": sum(cell.flagged for cell in cells.values()),
        "p_simes": test.p_simes,
        "noise_sensitive": test.noise_sensitive,
        "tightness": [{"model": model, "dataset": dataset} | asdict(cell) for (model, dataset), cell in cells.items()],
        "profile": rows,
    }
    at_depth = [row for row in rows if row["depth"] == str(criterion.depth) and row["dataset"] in criterion.benchmarks]
    verdict, reasons = test.verdict, list(test.reasons)
    if 2 * (ended := sum(row["ended"] == 1 for row in at_depth)) > len(cells):
        verdict = Verdict.NOT_TESTABLE
        reasons = [f"in {ended} of {len(cells)} cells every chain had ended by this depth, so no prefix was pruned"]
    return Decision(verdict, reasons, statistics, depth_disclosures(at_depth))
