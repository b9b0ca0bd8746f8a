"""The one function that `run`, pytest and `audit` all call."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from estimators.verdict import Verdict
from harness.errors import IntegrityError
from harness.files import as_stored
from harness.lock.lock import Lock
from harness.lock.notices import amendment_notices
from harness.lock.sentences import PILOT_NOTICE, SIMULATED_NOTICE, plan_warnings
from harness.lock.units import TREE_ROLES, planned_units, roles_of
from harness.store.evidence.cells import Cell, by_cell, moderate_problems
from harness.store.evidence.evidence import Evidence
from harness.verdict.criteria.decision import Decision
from harness.verdict.criteria.disclosures import data_disclosures
from harness.verdict.criteria.pairs import decide_b
from harness.verdict.criteria.prediction import decide_a
from harness.verdict.criteria.tightness import decide_c

VERDICT_FORMAT = 1
_DECIDERS: dict[str, Callable[[Lock, Any, Evidence], Decision]] = {"a": decide_a, "b": decide_b, "c": decide_c}


def verdict_file(lock: Lock, criterion: str) -> str:
    """Only the verdict under the last blind plan has the plain name."""
    return f"verdict-{criterion}" + f".amendment-{lock.version}" * (criterion in lock.seen) + ".json"


def judge(lock: Lock, criterion: str, evidence: Evidence) -> dict[str, Any]:
    """A criterion's verdict, as its file holds it."""
    plan, roles = lock.plan, roles_of(lock.plan, criterion)
    kept = require_planned_grid(lock, evidence, roles)
    settings = getattr(plan.criteria, criterion)
    decision = _DECIDERS[criterion](lock, settings, {role: evidence[role] for role in roles})
    units = pd.concat([evidence[role].units for role in roles])
    if (failures := units["ungraded"].sum() / max(1, units["chains"].sum())) > plan.max_checker_failures:
        decision = replace(
            decision, verdict=Verdict.NOT_TESTABLE, reasons=[f"the checker failed on {failures:.1%} of chains"]
        )
    disclosures = [warning for warning in plan_warnings(plan) if warning.startswith(f"Criterion {criterion}")]
    disclosures += _screening_disclosures(evidence, kept) + decision.disclosures + data_disclosures(units)
    statistics = decision.statistics | {"tokens": int(units["tokens"].sum())}
    return _document(lock, criterion, replace(decision, disclosures=disclosures, statistics=statistics))


def incomplete_verdict(lock: Lock, criterion: str) -> dict[str, Any]:
    """The headline where the last blind plan can give none."""
    reason = "the plan was amended after outcomes were seen, and the last blind plan's grid was never completed"
    if criterion not in lock.plan.criteria.names:
        reason = "this criterion was added after its outcomes were seen"
    return _document(lock, criterion, Decision(Verdict.NOT_TESTABLE, [reason], {}, []))


def _document(lock: Lock, criterion: str, decision: Decision) -> dict[str, Any]:
    plan, settings = lock.plan, getattr(lock.plan.criteria, criterion)
    notices = [SIMULATED_NOTICE] * plan.simulated + [PILOT_NOTICE] * bool(plan.pilot) + amendment_notices(lock)
    return as_stored(
        {
            "format": VERDICT_FORMAT,
            "plan": lock.name,
            "criterion": criterion,
            "verdict": decision.verdict,
            "consequence": settings.consequence if settings else "",
            "consequence_applies": decision.verdict == "FAIL",
            "lock": lock.hash,
            "amendment": lock.version,
            "headline": criterion not in lock.seen,
            "simulated": plan.simulated,
            "reasons": decision.reasons,
            "disclosures": notices + decision.disclosures,
            "statistics": decision.statistics,
            "calibration": decision.calibration if decision.verdict == "PASS" else None,
        }
    )


def _screening_disclosures(evidence: Evidence, kept: Mapping[Cell, set[str]]) -> list[str]:
    if not kept:
        return []
    screened = len(evidence["screening"].outcomes.drop_duplicates(["model", "dataset", "problem"]))
    sizes = [len(problems) for problems in kept.values()]
    return [f"Screening kept {sum(sizes):,} of {screened:,} problems, from {min(sizes)} to {max(sizes)} a cell."]


def require_planned_grid(lock: Lock, evidence: Evidence, roles: list[str]) -> dict[Cell, set[str]]:
    """No verdict on fewer problems than were locked, nor on more. Returns those that screening kept."""
    screened = by_cell(evidence["screening"].as_first_graded) if any(map(lock.plan.screens, roles)) else ()
    kept = {cell: moderate_problems(lock.plan, rows) for cell, rows in screened}
    units = planned_units(lock)
    for role in roles:
        rows, planned = evidence[role].outcomes, [unit for unit in units if unit.role == role and unit.sampled]
        key = ["model", "dataset", "problem"] + ["arm"] * (role not in TREE_ROLES)
        found = rows.groupby(key).size().to_dict()
        expected = {
            (u.model, u.dataset, problem, u.arm)[: len(key)]
            for u in planned
            for problem in u.problems
            if not lock.plan.screens(role) or problem in kept[u.model, u.dataset]
        }
        wrong = expected.symmetric_difference(found)
        if role in TREE_ROLES:
            tree = lock.plan.tree(role)
            wrong |= {at for at, size in found.items() if size != tree.roots * tree.continuations * len(tree.depths)}
        if wrong:
            raise IntegrityError(f"the {role} evidence departs from the locked grid, first at {min(map(str, wrong))}.")
    return kept
