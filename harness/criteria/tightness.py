"""Criterion c: the single-stage bound is informative."""

from dataclasses import asdict

from estimators.roots import roots_by_depth
from estimators.tightness_rule import cell_tightness, judge_tightness
from harness.criteria.cells import bootstrap_seed, by_cell, profile
from harness.criteria.decision import Decision
from harness.evidence import Evidence
from harness.plan.lock import Lock
from harness.plan.schema import CriterionC


def decide_c(lock: Lock, criterion: CriterionC, evidence: Evidence) -> Decision:
    plan, tree = lock.plan, evidence.outcomes["oracle"]
    cells = {
        cell: cell_tightness(
            roots_by_depth(rows)[str(criterion.depth)],
            seed=bootstrap_seed(plan, "oracle", *cell),
            max_ratio=criterion.max_ratio,
            alpha=criterion.alpha,
            draws=plan.bootstrap_draws,
        )
        for cell, rows in by_cell(tree)
    }
    test = judge_tightness(list(cells.values()), max_ratio=criterion.max_ratio, alpha=criterion.alpha)
    statistics = {
        "alpha": criterion.alpha,
        "max_ratio": criterion.max_ratio,
        "roots": plan.oracle.roots,
        "continuations": plan.oracle.continuations,
        "cells": len(cells),
        "planned_cells": len(plan.cells()),
        "readable": sum(cell.readable for cell in cells.values()),
        "flagged": sum(cell.flagged for cell in cells.values()),
        "p_simes": test.p_simes,
        "noise_sensitive": test.noise_sensitive,
        "tightness": [{"model": model, "dataset": dataset} | asdict(cell) for (model, dataset), cell in cells.items()],
        "profile": profile(plan, "oracle", tree),
    }
    return Decision(test.verdict, list(test.reasons), statistics, [])
