"""Checks of stored files against their record, shared by `run`, pytest and `audit`."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from harness.analysis.results import ANALYSIS_FILE, Analysis
from harness.criteria.verdict import judge, verdict_file
from harness.errors import IntegrityError
from harness.evidence import files_of, read_evidence
from harness.findings import Finding, digest_findings
from harness.plan.ledger import Entry
from harness.plan.lock import Lock
from harness.store import Store
from harness.study import LEDGER_NAME, Study
from harness.units import Unit, roles_of

TOLERANCE = 1e-9
_LOOSER = {"consistency": 1e-2, "gaussian": 1e-6}  # an optimiser or a quadrature finds these
_MOST_DIFFERENCES = 10
_WORDING = (
    "reasons",
    "disclosures",
    "note",
    "reason",
    "needs",
)  # a later release may word these otherwise; the digest guards them


def recompute(study: Study, lock: Lock, entry: Entry) -> tuple[dict[str, Any] | None, list[Finding]]:
    """A recorded verdict or analysis computed again (None if its evidence is not intact), and what disagrees."""
    criterion, reports = str(entry.body.get("criterion")), study.reports(lock.name)
    is_verdict = entry.kind == "verdict"
    if (is_verdict and criterion not in lock.plan.criteria.names) or entry.body.get("lock") != lock.hash:
        return None, [Finding(LEDGER_NAME, f"entry {entry.index} records a result that its plan's lock does not hold")]
    roles = roles_of(lock.plan, criterion if is_verdict else None)
    name = verdict_file(criterion) if is_verdict else ANALYSIS_FILE
    findings = digest_findings(study, reports, {name: entry.files.get(name, "a digest")})
    if damaged := digest_findings(study, reports, {f: entry.files.get(f, "a digest") for f in files_of(lock, roles)}):
        return None, findings + damaged
    try:
        evidence = read_evidence(study, lock, roles)
        result = judge(lock, criterion, evidence) if is_verdict else Analysis(lock, evidence).document()
    except (IntegrityError, LookupError, ValueError) as error:
        return None, [*findings, Finding(study.relative(reports / "evidence"), f"gives no {entry.kind}: {error}")]

    if (stated := entry.body.get("verdict")) != result.get("verdict"):
        findings.append(
            Finding(LEDGER_NAME, f"entry {entry.index} states another verdict", result.get("verdict"), stated)
        )
    if (stated := entry.body.get("recommendation")) != (due := result.get("pilot", {}).get("recommendation")):
        findings.append(Finding(LEDGER_NAME, f"entry {entry.index} states another review", due, stated))
    if (reports / name).is_file():
        shown = study.relative(reports / name)
        try:
            differences = list(_differences(json.loads((reports / name).read_bytes()), result, ""))
        except (ValueError, RecursionError):
            return result, [*findings, Finding(shown, "is not JSON")]
        findings += [
            Finding(shown, f"{field or 'its content'} is not what the evidence gives", expected, found)
            for field, expected, found in differences[:_MOST_DIFFERENCES]
        ]
    return result, findings


def unplanned_files(store: Store, units: Sequence[Unit]) -> list[Finding]:
    folder = store.study.runs(store.lock.name)
    planned = {name for unit in units for name in store.files(unit).values()}
    return [
        Finding(store.study.relative(path), "is not a unit of the locked plan")
        for path in sorted(folder.rglob("[!.]*.parquet"))
        if path.relative_to(folder).as_posix() not in planned
    ]


def _differences(stored: Any, fresh: Any, field: str) -> Iterator[tuple[str, object, object]]:
    """Every stored value must come out again. Keys that only `fresh` has were added by a later release."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored:
            if key not in _WORDING or key not in fresh:
                yield from _differences(stored[key], fresh.get(key, "no such key"), f"{field}.{key}".lstrip("."))
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for index, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from _differences(*pair, f"{field}[{index}]")
    elif isinstance(stored, float) and isinstance(fresh, float):
        tolerance = _LOOSER.get(field.partition(".")[0], TOLERANCE)
        if not math.isclose(stored, fresh, rel_tol=tolerance, abs_tol=tolerance):
            yield field, fresh, stored
    elif stored != fresh:
        yield field, str(fresh)[:80], str(stored)[:80]
