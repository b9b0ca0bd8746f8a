"""Stored results against their record, shared by `run`, pytest and `audit`."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from harness.analysis.results import Analysis, analysis_file
from harness.criteria.verdict import incomplete_verdict, judge, verdict_file
from harness.errors import IntegrityError
from harness.evidence import files_of, read_evidence
from harness.findings import Finding, digest_findings, refusal
from harness.plan.entries import Entry
from harness.plan.ledger import Ledger
from harness.plan.lock import Lock
from harness.store import Store
from harness.study import LEDGER_NAME, Study
from harness.tables import UNIT_EVIDENCE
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


def is_rendered(name: str) -> bool:
    """Whether a file under reports/PLAN only shows what the others hold, so that it may be rendered anew."""
    return name.startswith(("report.", "tables/", "figures/", "calibration."))


def checked_store(ledger: Ledger, lock: Lock) -> Store:
    """Every file that the ledger vouches for must be unchanged."""
    study, recorded = ledger.study, ledger.recorded_files(lock.name)
    deciding = {name: digest for name, digest in recorded.items() if not is_rendered(name)}
    findings = digest_findings(study, study.reports(lock.name), deciding, may_lack=True)
    inventories = {name: digest for name, digest in deciding.items() if "/inventory-" in name}
    if findings := findings or digest_findings(study, study.reports(lock.name), inventories):
        raise refusal(
            findings, "Nothing was changed. Restore it. A verdict or table can also be deleted and made again by `run`."
        )
    store = Store(study, lock, vouched_digests(study, lock, recorded))
    if findings := digest_findings(study, store.folder, store.recorded, may_lack=True) + store.unplanned():
        raise refusal(findings, "Nothing was changed. Restore a changed file, and remove one that does not belong.")
    return store


def vouched_digests(study: Study, lock: Lock, recorded: Mapping[str, str]) -> dict[str, str]:
    """The first digest on record of each file under runs/PLAN, from the inventories and evidence that are intact."""
    reports, digests = study.reports(lock.name), dict[str, str]()
    for name, digest in recorded.items():
        path, is_inventory = reports / name, name.startswith("evidence/inventory-")
        if (is_inventory or name.endswith("-units.parquet")) and not digest_findings(study, reports, {name: digest}):
            listed = (
                _inventory(study, path) if is_inventory else _of_units(UNIT_EVIDENCE.read(path, study.relative(path)))
            )
            digests = listed | digests
    return digests


def _inventory(study: Study, path: Path) -> dict[str, str]:
    try:
        return {str(name): str(digest) for name, digest in json.loads(path.read_bytes())["files"].items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise IntegrityError(f"{study.relative(path)} is no list of digests. Restore it.") from error


def _of_units(units: pd.DataFrame) -> dict[str, str]:
    pairs = zip(units["files"], units["digests"], strict=True)
    return {str(name): str(digest) for each in pairs for name, digest in zip(*each, strict=False)}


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
