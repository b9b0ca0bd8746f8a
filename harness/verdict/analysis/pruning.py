"""The single-stage bound for keeping the top k roots, beside what the oracle gained by it."""

from collections.abc import Iterator
from math import sqrt
from typing import Any

import pandas as pd

from estimators.bound import Pruning, oracle_pruning
from estimators.profile import ZERO_VARIANCE
from estimators.resampling import mean_interval
from estimators.roots import roots_by_depth
from harness.plan.schema import Plan
from harness.store.evidence.cells import Cell, bootstrap_seed, by_cell, graded
from harness.store.evidence.flaws import measurable
from harness.store.evidence.records import WHERE


def top_k_bounds(plan: Plan, tree: pd.DataFrame) -> list[dict[str, Any]]:
    """Set the bound beside the oracle's gain, for each cell and depth of its tree and k = 1, 2, 4, ... below R."""
    rows = []
    for cell, depth, k, _, found in _prunings(plan, tree):
        row: dict[str, Any] = {"model": cell[0], "dataset": cell[1], "depth": depth, "k": k}
        row |= {"problems": len(found.held_out), "bound": found.bound, "bound_dependent": found.bound_dependent}
        curse = found.same_half - found.held_out
        seed = bootstrap_seed(plan, "oracle", *cell)
        for name, values in {"gain_held_out": found.held_out, "winners_curse": curse}.items():
            row[name] = float(values.mean())
            row[f"{name}_ci"] = mean_interval(values, seed=seed, draws=plan.bootstrap_draws)
        rows.append(row | {"gain_same_half": float(found.same_half.mean()), "ratio": _ratio(found)})
    return rows


def _ratio(found: Pruning) -> float | None:
    """Divide the bound by the gain on the informative problems, so that always or never solved ones change nothing."""
    informative = found.total > ZERO_VARIANCE
    if found.held_out.sum() <= 1e-12:
        return None
    return sqrt(max(float(found.squared_bound[informative].mean()), 0)) / float(found.held_out[informative].mean())


def pruning_by_problem(plan: Plan, tree: pd.DataFrame) -> pd.DataFrame:
    """Tabulate the bound and the oracle's gain for each problem.

    `squared_bound` is unbiased and can be negative. A cell's bound is the root of its mean.
    """
    rows = [
        (*cell, names[problem], depth, k, *values)
        for cell, depth, k, names, found in _prunings(plan, tree)
        for problem, *values in zip(
            found.problem, found.between, found.total, found.squared_bound, found.held_out, found.same_half, strict=True
        )
    ]
    measures = "sigma2", "total_variance", "squared_bound", "gain_held_out", "gain_same_half"
    return pd.DataFrame(rows, columns=[*WHERE, "depth", "k", *measures])


def _prunings(plan: Plan, tree: pd.DataFrame) -> Iterator[tuple[Cell, str, int, list[str], Pruning]]:
    for cell, rows in by_cell(graded(measurable(plan, "oracle", tree))):
        names = sorted(rows["problem"].unique())
        for depth, roots in roots_by_depth(rows).items():
            for k in (2**power for power in range((plan.oracle.roots - 1).bit_length())):
                if found := oracle_pruning(roots, k):
                    yield cell, str(depth), k, names, found
