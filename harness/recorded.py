"""Stored results against their record, shared by `run`, pytest and `audit`."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

from harness.analysis.results import Analysis, analysis_file
from harness.criteria.verdict import incomplete_verdict, judge, verdict_file
from harness.errors import IntegrityError
from harness.evidence import evidence_files, files_of, published_roles, read_evidence, tables_of
from harness.findings import Finding, digest_findings
from harness.plan.entries import Entry
from harness.plan.lock import Lock
from harness.study import LEDGER_NAME, Study
from harness.units import roles_of

TOLERANCE = 1e-9
_LOOSER = {"consistency": 1e-2, "gaussian": 1e-6}  # an optimiser or a quadrature finds these
_MOST_DIFFERENCES = 10
_WORDING = (
    "reasons",
    "disclosures",
    "note",
    "reason",
    "needs",
)  # a later release may reword them; a digest guards them


def recompute(study: Study, lock: Lock, entry: Entry) -> tuple[dict[str, Any] | None, list[Finding]]:
    """A recorded verdict or analysis computed again (None if its evidence is not intact), and what disagrees.

    `lock` is the plan's last version; the entry says which one it rests on.
    """
    criterion, reports, body = entry.body.get("criterion"), study.reports(lock.name), entry.body
    version = next((v for v in lock.versions if (v.version, v.hash) == (body["version"], body["lock"])), None)
    complete = body.get("complete", True)
    if version is None or (criterion and complete and criterion not in version.plan.criteria.names):
        return None, [Finding(LEDGER_NAME, f"entry {entry.index} records a result that its plan's lock does not hold")]
    roles = roles_of(version.plan, criterion) if complete else []
    name = verdict_file(version, criterion) if criterion else analysis_file(version)
    findings = digest_findings(study, reports, {name: entry.files.get(name, "a digest")})
    if damaged := digest_findings(
        study, reports, {f: entry.files.get(f, "a digest") for f in files_of(version, roles)}
    ):
        return None, findings + damaged
    try:
        evidence = read_evidence(study, version, roles)
        if criterion:
            result = judge(version, criterion, evidence) if complete else incomplete_verdict(version, criterion)
        else:
            result = Analysis(version, evidence).document()
    except (IntegrityError, LookupError, ValueError, TypeError, ArithmeticError) as error:
        return None, [*findings, Finding(study.relative(reports / "evidence"), f"gives no {entry.kind}: {error}")]

    due = {"verdict": result.get("verdict"), "recommendation": result.get("pilot", {}).get("recommendation")}
    due["headline"] = criterion and criterion not in version.seen
    findings += [
        Finding(LEDGER_NAME, f"entry {entry.index} states another {key}", value, body.get(key))
        for key, value in due.items()
        if body.get(key) != value
    ]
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


def vouched_digests(study: Study, lock: Lock, recorded: Mapping[str, str]) -> dict[str, str]:
    """The digest of each file under runs/PLAN that an intact inventory or evidence table holds."""
    reports, digests = study.reports(lock.name), dict[str, str]()

    def intact(name: str) -> bool:
        return name in recorded and not digest_findings(study, reports, {name: recorded[name]})

    for name in filter(intact, (name for name in recorded if name.startswith("evidence/inventory-"))):
        try:
            digests = {
                str(file): str(d) for file, d in json.loads((reports / name).read_bytes())["files"].items()
            } | digests
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise IntegrityError(f"{study.relative(reports / name)} is no list of digests. Restore it.") from error
    for version in lock.versions:
        for role in published_roles(version, recorded):
            if intact(name := evidence_files(version, role)["units"]):
                units = tables_of(role)["units"].read(reports / name, study.relative(reports / name))
                for files, found in zip(units["files"], units["digests"], strict=True):
                    for file, digest in zip(files, found, strict=False):
                        digests.setdefault(file, digest)
    return digests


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
            yield field, fresh, stored if math.isfinite(stored) else str(stored)
    elif stored != fresh:
        yield field, str(fresh)[:80], str(stored)[:80]
