"""Putting evidence, verdicts and analyses on record. What the ledger already holds is never replaced."""

import json
from collections.abc import Iterable
from typing import Any

from harness.analysis.results import Analysis, analysis_file
from harness.blinding import record_look, told_by
from harness.criteria.verdict import incomplete_verdict, judge, verdict_file
from harness.evidence import Evidence, evidence_files, files_of, published_roles, read_evidence, tables_of
from harness.files import content_digest, file_digest, json_text, write_atomically
from harness.findings import Finding, refusal
from harness.plan.code import code_digests
from harness.plan.ledger import Ledger, writing
from harness.plan.lock import Lock
from harness.plan.notices import look_notices
from harness.report.analysis_sheets import review_lines
from harness.store import Store
from harness.study import Study
from harness.tabulate import tabulate
from harness.text import markdown
from harness.units import planned_units, roles_of


def published_evidence(study: Study, lock: Lock) -> Evidence:
    """Of the roles whose recorded tables are all in place."""
    reports, roles = study.reports(lock.name), published_roles(lock, Ledger.read(study).recorded_files(lock.name))
    return read_evidence(study, lock, [r for r in roles if all((reports / f).is_file() for f in files_of(lock, [r]))])


def publish_evidence(store: Store, roles: Iterable[str]) -> Evidence:
    """From complete units. It is read back from its files, as an auditor will read it."""
    study, lock, roles = store.study, store.lock, sorted(roles)
    contents = {
        evidence_files(lock, role)[kind]: tables_of(role)[kind].encode(table, lock=lock.hash)
        for role in roles
        for kind, table in tabulate(store, role, [unit for unit in planned_units(lock) if unit.role == role]).items()
    }
    with writing(study) as ledger:
        record_look(ledger, lock, told_by(roles), "run", {})
        for name, content in contents.items():
            _publish(ledger, lock, name, content)
    return read_evidence(study, lock, roles)


def stored_verdict(study: Study, lock: Lock, criterion: str) -> dict[str, Any] | None:
    path = study.reports(lock.name) / verdict_file(lock, criterion)
    on_record = Ledger.read(study).verdict(lock.name, criterion, lock.version)
    return dict(json.loads(path.read_bytes())) if on_record and path.is_file() else None


def settle(study: Study, lock: Lock, criterion: str, evidence: Evidence | None) -> dict[str, Any]:
    """Put a verdict on record before anyone sees it. Without evidence it says that the grid was never completed."""
    verdict = incomplete_verdict(lock, criterion) if evidence is None else judge(lock, criterion, evidence)
    name, headline = verdict_file(lock, criterion), criterion not in lock.seen
    with writing(study) as ledger:
        entry = ledger.verdict(lock.name, criterion, lock.version)
        verdict["disclosures"] += look_notices(ledger, lock, entry.index if entry else len(ledger.entries) + 1)
        _publish(ledger, lock, name, json_text(verdict).encode())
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
            files = [] if evidence is None else files_of(lock, roles_of(lock.plan, criterion))
            _record(ledger, lock, "verdict", f"{heading}: {verdict['verdict']}", prose, body, [name, *files])
    return verdict


def record_analysis(study: Study, analysis: Analysis) -> dict[str, Any]:
    lock, name = analysis.lock, analysis_file(analysis.lock)
    path, is_new = study.reports(lock.name) / name, name not in Ledger.read(study).recorded_files(lock.name)
    if not is_new and path.is_file():
        return dict(json.loads(path.read_bytes()))
    document = analysis.document()
    heading, prose, body = f"Secondary analyses of {markdown(lock.name)}", "They decide nothing.", {}
    if review := document.get("pilot"):
        heading = f"Review of the pilot {markdown(lock.name)}: {review['recommendation']}"
        prose = "\n".join(f"- {markdown(line)}" for line in review_lines(review))
        body = {"recommendation": review["recommendation"]}
    with writing(study) as ledger:
        _publish(ledger, lock, name, json_text(document).encode())
        if is_new:
            _record(ledger, lock, "analysis", heading, prose, body, [name, *files_of(lock, roles_of(lock.plan))])
    return document


def _publish(ledger: Ledger, lock: Lock, name: str, content: bytes) -> None:
    path = ledger.study.reports(lock.name) / name
    digest = content_digest(content, path.suffix)
    if (recorded := ledger.recorded_files(lock.name).get(name, digest)) != digest:
        problem = "is missing, and making it again gave other content"
        raise refusal(
            [Finding(ledger.study.relative(path), problem, recorded, digest)], "Restore it from version control."
        )
    write_atomically(path, content)


def _record(
    ledger: Ledger, lock: Lock, kind: str, heading: str, prose: str, body: dict[str, Any], files: list[str]
) -> None:
    body = body | {"lock": lock.hash, "version": lock.version, "code": code_digests()}
    digests = {name: file_digest(ledger.study.reports(lock.name) / name) or "" for name in files}
    ledger.append(kind, lock.name, heading + " (SIMULATED)" * lock.plan.simulated, prose, body, digests)
