"""Putting evidence, verdicts and analyses on record. What the ledger already holds is never replaced."""

import json
from collections.abc import Iterable
from typing import Any

from harness.errors import IntegrityError
from harness.files import content_digest, file_digest, json_text, write_atomically
from harness.lock.ledger.entries import Entry
from harness.lock.ledger.findings import Finding, refusal
from harness.lock.ledger.ledger import Ledger, writing
from harness.lock.lock import Lock
from harness.lock.notices import look_notices
from harness.lock.pins.code import code_digests
from harness.lock.units import planned_units, roles_of
from harness.lock.upgrade_notices import correction_notices
from harness.plan.study import Study
from harness.store.evidence.evidence import Evidence, evidence_file, evidence_files, read_evidence, tables_of
from harness.store.evidence.tabulate import tabulate
from harness.store.store import Store
from harness.text import markdown
from harness.verdict.analysis.results import Analysis, analysis_file
from harness.verdict.analysis.review import review_lines
from harness.verdict.blinding import record_look, told_by
from harness.verdict.corrected import evidence_corrections, not_applied, result_file
from harness.verdict.criteria.verdict import incomplete_verdict, judge, verdict_file


def encoded_evidence(store: Store, role: str) -> dict[str, bytes]:
    """A role's tables by kind, as files, from its complete units."""
    units = [unit for unit in planned_units(store.lock) if unit.role == role]
    tables = tabulate(store, role, units)
    return {kind: tables_of(role)[kind].encode(table, lock=store.lock.hash) for kind, table in tables.items()}


def publish_evidence(store: Store, roles: Iterable[str]) -> Evidence:
    """Write the evidence of complete units. It is read back from its files, as an auditor will read it."""
    lock = store.lock
    roles = sorted(roles)
    encoded = {role: encoded_evidence(store, role) for role in roles}
    with writing(store.study) as ledger:
        record_look(ledger, lock, told_by(roles), "run", {})
        written = []
        for role, contents in encoded.items():
            recorded = evidence_files(lock, role, ledger.recorded_files(lock.name))  # if it is made again after a loss
            for kind, content in contents.items():
                written.append(recorded.get(kind) or evidence_file(lock, role, kind))
                publish_file(ledger, lock, written[-1], content)
    return read_evidence(store.study, lock, roles, written)


def stored_result(ledger: Ledger, version: Lock, original: Entry | None) -> dict[str, Any] | None:
    """A verdict or an analysis as last corrected, or None if it is not on record or its file is missing."""
    if original is None:
        return None
    path = ledger.study.reports(version.name) / result_file(version, original, ledger.standing(original).index)
    return dict(json.loads(path.read_bytes())) if path.is_file() else None


def analysis_entry(ledger: Ledger, lock: Lock) -> Entry | None:
    """The entry that first recorded this version's secondary analyses."""
    return next((entry for entry in ledger.of(lock.name, "analysis") if analysis_file(lock) in entry.files), None)


def stored_verdict(study: Study, lock: Lock, criterion: str) -> dict[str, Any] | None:
    ledger = Ledger.read(study)
    return stored_result(ledger, lock, ledger.verdict(lock.name, criterion, lock.version))


def ledger_notices(ledger: Ledger, lock: Lock, criterion: str, before: int) -> list[str]:
    """What a verdict must disclose of the ledger up to its own entry: early looks and corrections."""
    notices = look_notices(ledger, lock, before) + correction_notices(ledger, lock, before, criterion)
    if criterion in lock.plan.criteria.names:
        for role in roles_of(lock.plan, criterion):
            notices += [not_applied(each) for each in evidence_corrections(ledger, lock, role, before)]
    return list(dict.fromkeys(notices))


def settle(study: Study, lock: Lock, criterion: str, evidence: Evidence | None) -> dict[str, Any]:
    """Put a verdict on record before anyone sees it. Without evidence it says that the grid was never completed."""
    verdict = incomplete_verdict(lock, criterion) if evidence is None else judge(lock, criterion, evidence)
    name, headline = verdict_file(lock, criterion), criterion not in lock.seen
    with writing(study) as ledger:
        entry = ledger.verdict(lock.name, criterion, lock.version)
        if entry and ledger.standing(entry) is not entry:
            raise _lost_correction(ledger, lock, entry)
        verdict["disclosures"] += ledger_notices(ledger, lock, criterion, entry.index if entry else ledger.next_index)
        publish_file(ledger, lock, name, json_text(verdict).encode())
        if entry is None:
            prose = "\n".join(f"- {markdown(reason)}" for reason in verdict["reasons"])
            prose += f"\n\nConsequence: {markdown(verdict['consequence'])}" * verdict["consequence_applies"]
            heading = f"Criterion {criterion} of {markdown(lock.name)}" + f" under amendment {lock.version}" * (
                not headline
            )
            body = {
                "criterion": criterion,
                "verdict": verdict["verdict"],
                "headline": headline,
                "complete": evidence is not None,
            }
            files = [name]
            if evidence is not None:
                files += [file for role in roles_of(lock.plan, criterion) for file in evidence[role].files]
            heading += f": {verdict['verdict']}"
            record_result(ledger, lock, kind="verdict", heading=heading, prose=prose, body=body, files=files)
    return verdict


def record_analysis(study: Study, analysis: Analysis) -> dict[str, Any]:
    lock = analysis.lock
    name = analysis_file(lock)
    ledger = Ledger.read(study)
    entry = analysis_entry(ledger, lock)
    if stored := stored_result(ledger, lock, entry):
        return stored
    if entry and ledger.standing(entry) is not entry:
        raise _lost_correction(ledger, lock, entry)
    document = analysis.document()
    heading, prose, body = f"Secondary analyses of {markdown(lock.name)}", "They decide nothing.", {}
    if review := document.get("pilot"):
        heading = f"Review of the pilot {markdown(lock.name)}: {review['recommendation']}"
        prose = "\n".join(f"- {markdown(line)}" for line in review_lines(review))
        body = {"recommendation": review["recommendation"]}
    with writing(study) as ledger:
        publish_file(ledger, lock, name, json_text(document).encode())
        if entry is None:
            files = [name, *(file for tables in analysis.evidence.values() for file in tables.files)]
            record_result(ledger, lock, kind="analysis", heading=heading, prose=prose, body=body, files=files)
    return document


def _lost_correction(ledger: Ledger, lock: Lock, original: Entry) -> IntegrityError:
    path = ledger.study.reports(lock.name) / result_file(lock, original, ledger.standing(original).index)
    return refusal(
        [Finding(ledger.study.relative(path), "is recorded but missing")], "Restore it from version control."
    )


def publish_file(ledger: Ledger, lock: Lock, name: str, content: bytes) -> None:
    path = ledger.study.reports(lock.name) / name
    digest = content_digest(content, path.suffix)
    if (recorded := ledger.recorded_files(lock.name).get(name, digest)) != digest:
        problem = "is missing, and making it again gave other content"
        raise refusal(
            [Finding(ledger.study.relative(path), problem, recorded, digest)], "Restore it from version control."
        )
    write_atomically(path, content)


def record_result(
    ledger: Ledger, lock: Lock, *, kind: str, heading: str, prose: str, body: dict[str, Any], files: list[str]
) -> None:
    body = body | {"lock": lock.hash, "version": lock.version, "code": code_digests()}
    digests = {name: file_digest(ledger.study.reports(lock.name) / name) or "" for name in files}
    ledger.append(kind, lock.name, heading + " (SIMULATED)" * lock.plan.simulated, prose, body, digests)
