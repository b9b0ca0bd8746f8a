"""How well each PRM ranks the roots of the oracle's tree by their held-out success."""

from typing import Any

import numpy as np
import pandas as pd

from estimators.capture import auroc, kendall_tau_b
from estimators.resampling import mean_interval
from harness.plan.schema import Plan
from harness.store.evidence.cells import bootstrap_seed, by_cell, graded
from harness.store.evidence.gains import WHERE

_MEASURES = ("tau", "auroc")


def capture_by_problem(plan: Plan, tree: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """A measure is NaN where ties leave it undefined. `pass_rate` is of the held-out continuations.

    `gain` is what keeping the best-scored root adds to that.
    """
    held_out = graded(tree[tree["continuation"] % 2 == 1]).rename(columns={"root": "chain"})
    counts = held_out.groupby([*WHERE, "depth", "chain"], as_index=False)["correct"].agg(["sum", "size"])
    roots, keys, rows = scores.merge(counts), [*WHERE, "scorer", "depth"], []
    right, n, overflowed = (roots[name].to_numpy(dtype=np.int64) for name in ("sum", "size", "overflowed"))
    values = {scorer.name: roots[scorer.aggregation].to_numpy() for scorer in plan.scorers}
    groups: dict[Any, Any] = roots.groupby(keys).indices
    for key, at in sorted(groups.items()):
        score, rate = values[key[3]][at], right[at].sum() / n[at].sum()
        measures = kendall_tau_b(score, right[at] / n[at]), auroc(score, right[at], n[at])
        gain = (right[at] / n[at])[score == score.max()].mean() - (right[at] / n[at]).mean()
        rows.append((*key, *measures, rate, gain, overflowed[at].mean()))
    numbers = [*_MEASURES, "pass_rate", "gain", "overflow_rate"]
    return pd.DataFrame(rows, columns=[*keys, *numbers]).astype(dict.fromkeys(numbers, float))


def capture(plan: Plan, problems: pd.DataFrame) -> list[dict[str, Any]]:
    """Means over the problems on which a measure is defined, with their count."""
    rows = []
    for cell, own in by_cell(problems):
        for (scorer, depth), found in own.groupby(["scorer", "depth"], sort=True):
            row = {"model": cell[0], "dataset": cell[1], "scorer": scorer, "depth": depth}
            for name in _MEASURES:
                values = found[name].dropna().to_numpy()
                seed = bootstrap_seed(plan, "capture", *cell)
                row[name], row[f"{name}_problems"] = float(values.mean()) if len(values) else None, len(values)
                row[f"{name}_ci"] = mean_interval(values, seed=seed, draws=plan.bootstrap_draws)
            rows.append(row | {"overflow_rate": float(found["overflow_rate"].mean())})
    return rows
