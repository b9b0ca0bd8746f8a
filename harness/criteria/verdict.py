"""The one function that `run`, pytest and `audit` all call."""

import json
from collections import Counter
from typing import Any

import pandas as pd

from harness.criteria.prediction import decide_a
from harness.criteria.tightness import decide_c
from harness.errors import IntegrityError
from harness.evidence import Evidence
from harness.plan.lock import Lock
from harness.plan.sentences import plan_warnings
from harness.units import TREE_ROLES, planned_units, roles_of

VERDICT_FORMAT = 1
SIMULATED_NOTICE = "SIMULATED: these data come from the simulated engine and say nothing about any real model."


def verdict_file(criterion: str) -> str:
    return f"verdict-{criterion}.json"


def judge(lock: Lock, criterion: str, evidence: Evidence) -> dict[str, Any]:
    """A criterion's verdict, as its file holds it."""
    plan, roles = lock.plan, roles_of(lock.plan, criterion)
    _require_planned_grid(lock, evidence, roles)
    settings = getattr(plan.criteria, criterion)
    decision = decide_a(lock, settings, evidence) if criterion == "a" else decide_c(lock, settings, evidence)
    units = pd.concat([evidence.units[role] for role in roles])
    verdict: dict[str, Any] = json.loads(
        json.dumps(
            {
                "format": VERDICT_FORMAT,
                "plan": lock.name,
                "criterion": criterion,
                "verdict": decision.verdict,
                "consequence": settings.consequence,
                "consequence_applies": decision.verdict == "FAIL",
                "lock": lock.hash,
                "simulated": plan.simulated,
                "reasons": decision.reasons,
                "disclosures": [SIMULATED_NOTICE] * plan.simulated
                + [warning for warning in plan_warnings(plan) if warning.startswith(f"Criterion {criterion}")]
                + decision.disclosures
                + _data_disclosures(lock, units),
                "statistics": decision.statistics | {"tokens": int(units["tokens"].sum())},
            },
            allow_nan=False,
        )
    )
    return verdict


def _require_planned_grid(lock: Lock, evidence: Evidence, roles: list[str]) -> None:
    """No verdict on fewer problems than were locked, nor on more."""
    units = planned_units(lock)
    for role in roles:
        rows, planned = evidence.outcomes[role], [unit for unit in units if unit.role == role]
        key = ["model", "dataset", "problem"] + ["arm"] * (role not in TREE_ROLES)
        found = rows.groupby(key).size().to_dict()
        expected = {(u.model, u.dataset, problem, u.arm)[: len(key)] for u in planned for problem in u.problems}
        wrong = expected.symmetric_difference(found)
        if role in TREE_ROLES:
            tree = lock.plan.tree(role)
            wrong |= {at for at, size in found.items() if size != tree.roots * tree.continuations * len(tree.depths)}
        if wrong:
            raise IntegrityError(f"the {role} evidence departs from the locked grid, first at {min(map(str, wrong))}.")


def _data_disclosures(lock: Lock, units: pd.DataFrame) -> list[str]:
    chains, truncated, unparsed = (int(units[column].sum()) for column in ("chains", "truncated", "unparsed"))
    disclosures = []
    if truncated or unparsed:
        disclosures.append(
            f"Of {chains:,} chains, {truncated:,} hit the token limit and {unparsed:,} more gave no readable answer. "
            "Both count as wrong and cast no vote."
        )
    setups = Counter(map(" ".join, units[["engine", "version", "device", "dtype"]].to_numpy()))
    if len(setups) > 1:
        listed = "; ".join(f"{count} on {setup}" for setup, count in sorted(setups.items()))
        disclosures.append(f"The units were not all sampled alike: {listed}.")
    if changed := int((units["checker"] != lock.pins.code["checker"]).sum()):
        disclosures.append(f"{changed} units were graded by checker code that differs from the locked code.")
    return disclosures
