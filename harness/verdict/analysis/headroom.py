"""H from the oracle's searches, the same searches under each PRM, and the share of H that real guidance captured."""

from typing import Any

import pandas as pd

from estimators.resampling import mean_interval, ratio_interval
from harness.plan.schema import Plan
from harness.store.evidence.cells import bootstrap_seed, by_cell
from harness.store.evidence.gains import summary
from harness.store.evidence.records import WHERE


def headroom(plan: Plan, searches: pd.DataFrame) -> list[dict[str, Any]]:
    """Summarise each search in each cell. The `gain` of a row with no scorer is H."""
    rows = []
    for cell, arms in by_cell(searches):
        oracle = arms[arms["scorer"].isna()].set_index(["method", "problem"])["accuracy"]
        for method, arm in arms.groupby("method", sort=True):
            search = str(method).partition("@")[0]
            row = summary(plan, "headroom", cell, arm).to_json()
            row |= {"search": search, "shortfall": None, "shortfall_ci": None}
            if row["scorer"]:  # what the PRM loses to the oracle in the same search
                lost = oracle[search].loc[arm["problem"]].to_numpy() - arm["accuracy"].to_numpy()
                seed = bootstrap_seed(plan, "headroom", *cell)
                row["shortfall"] = float(lost.mean())
                row["shortfall_ci"] = mean_interval(lost, seed=seed, draws=plan.bootstrap_draws)
            rows.append(row)
    return rows


def oracle_gains(plan: Plan, searches: pd.DataFrame) -> pd.DataFrame:
    """Return H on each problem, from the plan's first search: the beam, if it has both."""
    assert plan.headroom
    return searches.loc[searches["method"] == plan.headroom.searches[0], [*WHERE, "gain"]].rename(columns={"gain": "h"})


def share_captured(plan: Plan, h: pd.DataFrame, gains: pd.DataFrame) -> list[dict[str, Any]]:
    """Divide each method's gain by H, on the problems that have both. H must be above 0 there and in the whole cell."""
    rows: list[dict[str, Any]] = []
    whole = {cell: own["h"].to_numpy() for cell, own in by_cell(h)}
    for cell, arms in by_cell(gains.merge(h, on=WHERE)):
        seed = bootstrap_seed(plan, "headroom", *cell)
        overall = mean_interval(whole[cell], seed=seed, draws=plan.bootstrap_draws)
        for method, arm in arms.groupby("method", sort=True):
            gain = arm["gain"].to_numpy()
            room = arm["h"].to_numpy()
            interval = mean_interval(room, seed=seed, draws=plan.bootstrap_draws)
            row: dict[str, Any] = {"model": cell[0], "dataset": cell[1], "method": method}
            row["best"] = bool(arm["best"].iloc[0])
            row |= {"problems": len(arm), "gain": float(gain.mean()), "h": float(room.mean()), "h_ci": interval}
            if interval and overall and min(interval[0], overall[0]) > 0:
                share_ci = ratio_interval(gain, room, seed=seed, draws=plan.bootstrap_draws)
                rows.append(row | {"share": float(gain.sum() / room.sum()), "share_ci": share_ci, "note": None})
            else:
                rows.append(row | {"share": None, "share_ci": None, "note": "the interval of H is not above 0"})
    return rows
