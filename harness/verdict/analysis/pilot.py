"""The review of a pilot: can V be estimated, does the bound hold, and does the checkup agree with the full tree?"""

from collections.abc import Mapping, Sequence
from math import hypot
from typing import Any

from estimators.prediction_rule import FEWEST_MODELS
from estimators.verdict import ENOUGH_INFORMATIVE
from harness.plan.planning import Pilot
from harness.plan.schema import Plan
from harness.store.evidence.cells import profile
from harness.store.evidence.evidence import Evidence
from harness.text import plural

_TOO_FEW = "no cell has enough informative problems to {}"


def pilot_review(plan: Plan, rules: Pilot, evidence: Evidence, bounds: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    depth = str(plan.deciding_depth("predictor"))
    cheap, full = (
        {(row["model"], row["dataset"]): row for row in profile(plan, role, tree[tree["depth"] == depth])}
        for role in ("predictor", "oracle")
        for tree in [evidence[role].outcomes]
    )
    pruned = {(row["model"], row["dataset"]): row for row in bounds if (row["depth"], row["k"]) == (depth, 1)}
    cells = [
        {"model": cell[0], "dataset": cell[1]} | _reading(rules, cheap.get(cell), full.get(cell), pruned.get(cell))
        for cell in plan.cells()
        if cell[1] in plan.deciding_benchmarks
    ]
    stable = sum(bool(cell["stable"]) for cell in cells)
    broken, tested = (sum(cell["bound_holds"] in kinds for cell in cells) for kinds in ((False,), (True, False)))
    agreeing, compared = (sum(cell["agrees"] in kinds for cell in cells) for kinds in ((True,), (True, False)))
    checks = {
        "stable": (
            2 * stable > len(cells),
            f"V has {ENOUGH_INFORMATIVE} informative problems and a 95% margin of at most {rules.max_v_margin:g} in "
            f"{stable} of {len(cells)} cells; more than half are needed",
        ),
        "bound_holds": (
            tested > 0 and not broken,
            f"the oracle's held-out gain lies clearly above the bound in {broken} of the {tested} cells that show it"
            if tested
            else _TOO_FEW.format("test the bound"),
        ),
        "checkup_agrees": (
            compared > 0 and agreeing >= rules.min_agreeing * compared,
            f"the checkup's V is within sampling error of the full tree's in {agreeing} of {compared} cells; "
            f"{rules.min_agreeing:.0%} are needed"
            if compared
            else _TOO_FEW.format("compare the checkup with the full tree"),
        ),
    }
    models = plural(len(plan.models), "model")
    return {
        "recommendation": "GO" if all(met for met, _ in checks.values()) else "NO_GO",
        "depth": depth,
        "checks": {name: {"met": met, "reason": reason} for name, (met, reason) in checks.items()},
        "cells": cells,
        "note": f"{models} cannot test criterion a, which needs {FEWEST_MODELS}. " * (len(plan.models) < FEWEST_MODELS)
        + "A pilot is exploratory: it shows whether the quantities can be measured, not whether the claims hold.",
    }


def _reading(
    rules: Pilot, cheap: Mapping[str, Any] | None, full: Mapping[str, Any] | None, pruned: Mapping[str, Any] | None
) -> dict[str, Any]:
    """A check is None where the cell has too few informative problems for it."""
    found: dict[str, Any] = {"stable": False, "bound_holds": None, "agrees": None}
    for name, row in {"v": full, "checkup_v": cheap}.items():
        found |= {name: row and row["v"], f"{name}_ci": row and row["v_ci"]}
    found |= {key: pruned and pruned[key] for key in ("bound", "gain_held_out", "gain_held_out_ci")}
    if not full or full["informative"] < ENOUGH_INFORMATIVE:
        return found
    found["stable"] = _margin(full) <= rules.max_v_margin
    if pruned and pruned["gain_held_out_ci"]:
        found["bound_holds"] = pruned["gain_held_out_ci"][0] <= pruned["bound"]
    if cheap and cheap["informative"] >= ENOUGH_INFORMATIVE:
        found["agrees"] = abs(cheap["v"] - full["v"]) <= hypot(_margin(cheap), _margin(full))
    return found


def _margin(row: Mapping[str, Any]) -> float:
    return float(row["v_ci"][1] - row["v_ci"][0]) / 2
