"""How well each PRM ranks the roots of the oracle's tree by their held-out success."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from estimators.capture import auroc, kendall_tau_b
from estimators.picking import LengthTerms, length_terms, lifts
from estimators.resampling import mean_interval
from harness.plan.schema import Plan
from harness.store.evidence.cells import bootstrap_seed, by_cell, graded
from harness.store.evidence.records import WHERE

_MEASURES = ("tau", "auroc")


def capture_by_problem(plan: Plan, tree: pd.DataFrame, scores: pd.DataFrame) -> pd.DataFrame:
    """Measure on each problem how well each PRM's scores rank the roots.

    A measure is NaN where ties leave it undefined. `pass_rate` is that of the held-out continuations, and `gain` is
    what keeping the best-scored root adds to it. The `LengthTerms` of that pick count a prefix's length in steps.
    """
    held_out = graded(tree[tree["continuation"] % 2 == 1]).rename(columns={"root": "chain"})
    counts = held_out.groupby([*WHERE, "depth", "chain"], as_index=False)["correct"].agg(["sum", "size"])
    roots = scores.merge(counts)
    keys = [*WHERE, "scorer", "depth"]
    rows = []
    right = roots["sum"].to_numpy(dtype=np.int64)
    tried = roots["size"].to_numpy(dtype=np.int64)
    overflowed = roots["overflowed"].to_numpy(dtype=np.int64)
    steps = roots["steps_read"].to_numpy(dtype=float, na_value=np.nan)  # older evidence lacks them
    values = {scorer.name: roots[scorer.aggregation].to_numpy() for scorer in plan.scorers}
    groups: dict[Any, Any] = roots.groupby(keys).indices
    for key, at in sorted(groups.items()):
        row = dict(zip(keys, key, strict=True))
        score = values[row["scorer"]][at]
        success = right[at] / tried[at]
        row["tau"] = kendall_tau_b(score, success)
        row["auroc"] = auroc(score, right[at], tried[at])
        row["pass_rate"] = right[at].sum() / tried[at].sum()
        row["gain"] = success[score == score.max()].mean() - success.mean()
        row["overflow_rate"] = overflowed[at].mean()
        if np.isfinite(steps[at]).all():
            row |= length_terms(score.tolist(), steps[at].tolist(), success.tolist(), len(at))._asdict()
        rows.append(row)
    numbers = [*_MEASURES, "pass_rate", "gain", "overflow_rate", *LengthTerms._fields]
    return pd.DataFrame(rows, columns=[*keys, *numbers]).astype(dict.fromkeys(numbers, float))


def capture(plan: Plan, problems: pd.DataFrame) -> list[dict[str, Any]]:
    """Average each measure in each cell over the problems on which it is defined, and count those."""
    rows = []
    for cell, own in by_cell(problems):
        for (scorer, depth), found in own.groupby(["scorer", "depth"], sort=True):
            row = {"model": cell[0], "dataset": cell[1], "scorer": scorer, "depth": depth}
            seed = bootstrap_seed(plan, "capture", *cell)
            for name in _MEASURES:
                values = found[name].dropna().to_numpy()
                row[name] = float(values.mean()) if len(values) else None
                row[f"{name}_problems"] = len(values)
                row[f"{name}_ci"] = mean_interval(values, seed=seed, draws=plan.bootstrap_draws)
            if found["lift"].notna().all():
                row |= asdict(lifts(found[list(LengthTerms._fields)].to_numpy(), seed=seed, draws=plan.bootstrap_draws))
            rows.append(row | {"overflow_rate": float(found["overflow_rate"].mean())})
    return rows
