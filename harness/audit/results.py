"""Verdicts and analyses computed again, and the rendered reports against them."""

import re
from collections.abc import Iterator
from typing import Any

from harness.audit.result import Audit, AuditedVerdict
from harness.errors import IntegrityError
from harness.lock.corrections import numbers_in_words
from harness.lock.ledger.entries import Entry
from harness.lock.ledger.findings import Finding, digest_findings
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock, seen_criteria
from harness.lock.units import planned_units, roles_of
from harness.plan.study import LEDGER_NAME
from harness.report.sheets import key_figure
from harness.store.store import Store
from harness.store.vouching import vouched_digests
from harness.text import plural
from harness.verdict.corrected import corrections_to_apply
from harness.verdict.recorded import TOLERANCE, Recomputed, recompute

_RESULTS = ("verdict-*.json", "analysis*.json", "calibration.json", "report.md", "report.html")
_FOLDERS = ("evidence", "tables", "figures")
# Every release renders a criterion's line of the first screen in these forms, so that any other can check it.
_SUMMARY_LINES = {"report.md": r"^\| {0} \| \*\*(\w+)\*\*(.*)$", "report.html": r'id="verdict-{0}">(\w+)<(.*)$'}


def audit_results(audit: Audit, ledger: Ledger, lock: Lock) -> None:
    study, recorded = ledger.study, ledger.recorded_files(lock.name)
    reports, headlines = study.reports(lock.name), _audit_verdicts(audit, ledger, lock)
    for entry in ledger.of(lock.name, "analysis"):
        _audit_result(audit, ledger, lock, entry, "the secondary analyses")
    results = {entry.index for entry in ledger.of(lock.name, "verdict", "analysis")}
    for entry in ledger.of(lock.name, "correction"):
        if entry.body["corrects"] not in results or entry.body["corrects"] > entry.index:
            audit.findings.append(Finding(LEDGER_NAME, f"entry {entry.index} corrects no recorded result"))
    audit.findings += digest_findings(study, reports, recorded)
    present = [
        path for pattern in (*_RESULTS, *(f"{name}/**/[!.]*" for name in _FOLDERS)) for path in reports.glob(pattern)
    ]
    audit.findings += [
        Finding(study.relative(path), f"is not recorded in {LEDGER_NAME}")
        for path in sorted(present)
        if path.is_file() and path.relative_to(reports).as_posix() not in recorded
    ]
    if recorded:
        audit.checked.append(
            f"{lock.name}: the digests of {plural(len(recorded), 'file')} under {study.relative(reports)}"
        )
    if ledger.of(lock.name, "report"):
        _audit_reports(audit, ledger, lock, headlines)


def _audit_verdicts(audit: Audit, ledger: Ledger, lock: Lock) -> dict[str, dict[str, Any]]:
    """Add a row for each criterion, and return the headline verdicts as a current report must state them."""
    rows = {name: AuditedVerdict(lock.name, name, "PENDING", lock.plan.simulated) for name in lock.criteria}
    headlines = {}
    for entry in ledger.of(lock.name, "verdict"):
        criterion = entry.body["criterion"]
        found = _audit_result(audit, ledger, lock, entry, f"criterion {criterion}")
        word = found.result["verdict"] if found.result else None
        row = rows.setdefault(criterion, AuditedVerdict(lock.name, criterion, "PENDING", lock.plan.simulated))
        if entry.body["headline"]:
            row.verdict = word
            row.matches = bool(found.result) and not found.findings and not found.corrections
            row.recorded = found.result.get("recorded") if found.result else None
            if stated := (found.stored if found.corrections else found.result):
                headlines[criterion] = stated
        else:
            row.amended.append({"amendment": entry.body["version"], "verdict": word})
        for problem in _misplacements(ledger, lock, entry, has_headline=row.verdict != "PENDING"):
            audit.findings.append(Finding(LEDGER_NAME, f"the verdict in entry {entry.index} {problem}"))
    audit.verdicts += rows.values()
    return headlines


def _misplacements(ledger: Ledger, lock: Lock, entry: Entry, *, has_headline: bool) -> Iterator[str]:
    """The ways in which a verdict's entry does not follow from those before it."""
    criterion = entry.body["criterion"]
    version = entry.body["version"]
    if criterion not in seen_criteria(look for look in ledger.of(lock.name, "unblinding") if look.index < entry.index):
        yield "has no recorded unblinding before it"
    if _hides_a_grid(ledger, lock, entry):
        yield "calls a grid incomplete that was on record in full"
    if entry is not ledger.verdict(lock.name, criterion, version):
        yield "repeats an earlier one"
    if entry.body["headline"] and version != lock.blind(criterion).version:
        yield "is not under the last blind plan"
    if not has_headline:
        yield "has no verdict under the last blind plan before it"


def _hides_a_grid(ledger: Ledger, lock: Lock, entry: Entry) -> bool:
    blind = lock.blind(criterion := entry.body["criterion"])
    if entry.body["complete"] or criterion not in blind.plan.criteria.names:
        return False
    earlier = {
        n: d for e in ledger.entries if e.plan == lock.name and e.index < entry.index for n, d in e.files.items()
    }
    try:
        store, roles = (
            Store(ledger.study, blind, vouched_digests(ledger.study, lock, earlier)),
            roles_of(blind.plan, criterion),
        )
    except IntegrityError:
        return True
    return all(store.vouches_for(unit) for unit in planned_units(blind) if unit.role in roles)


def _audit_result(audit: Audit, ledger: Ledger, lock: Lock, original: Entry, what: str) -> Recomputed:
    """Check a recorded verdict or analysis and each correction of it. Returns the last of these."""
    what = f"{lock.name}: {what}"
    if original.body["version"]:
        what += f" under amendment {original.body['version']}"
    found = _audit_entry(audit, ledger, lock, original, original, what)
    previous = original
    for entry in ledger.of(lock.name, "correction"):
        if entry.body["corrects"] == original.index:
            if not _has_cause(ledger, original, previous, entry):
                problem = f"entry {entry.index} replaces a result that no correction touches"
                audit.findings.append(Finding(LEDGER_NAME, problem))
            found = _audit_entry(audit, ledger, lock, original, entry, f"{what} as corrected in entry {entry.index}")
            previous = entry
    return found


def _has_cause(ledger: Ledger, original: Entry, previous: Entry, correction: Entry) -> bool:
    """Whether a rule was corrected, or evidence made again, between two entries that give one result."""
    if any(each.number <= correction.revision for each in corrections_to_apply(original, previous.revision)):
        return True
    return any(previous.index < entry.index < correction.index for entry in ledger.of(original.plan, "evidence"))


def _audit_entry(audit: Audit, ledger: Ledger, lock: Lock, original: Entry, entry: Entry, what: str) -> Recomputed:
    found = recompute(ledger.study, lock, original, entry)
    audit.findings += found.findings
    if found.result is None:
        audit.not_checked.append(f"{what}, since the evidence is not intact")
    elif found.corrections:
        corrections = numbers_in_words(correction.number for correction in found.corrections)
        audit.not_checked.append(f"{what}, recorded before {corrections}. Release {entry.harness} can check it")
    elif not original.body.get("complete", True):
        audit.not_checked.append(f"{what}, which has no evidence: its grid is said never to have been completed")
    elif original.kind == "verdict":
        audit.checked.append(f"{what}, computed again (to within {TOLERANCE:g})")
    else:
        audit.checked.append(f"{what}, computed again")
    return found


def _audit_reports(audit: Audit, ledger: Ledger, lock: Lock, headlines: dict[str, dict[str, Any]]) -> None:
    reports = ledger.study.reports(lock.name)
    # A run records its upgrade first, and may then sample for weeks.
    last = [entry for entry in ledger.entries if entry.plan == lock.name and entry.kind != "upgrade"][-1]
    for name, line in _SUMMARY_LINES.items():
        shown, path = ledger.study.relative(reports / name), reports / name
        if last.kind != "report":
            audit.findings.append(
                Finding(shown, f"is stale: it was rendered before entry {last.index}; see `harness report`")
            )
            continue
        page = path.read_text(errors="replace") if path.is_file() else ""
        for criterion, verdict in headlines.items():
            stated = re.search(line.format(criterion), page, re.MULTILINE)
            if page and (not stated or stated[1] != verdict["verdict"]):
                problem = f"states another verdict for criterion {criterion}"
                audit.findings.append(Finding(shown, problem, verdict["verdict"], stated[1] if stated else "none"))
            elif stated and (figure := key_figure(verdict)) not in stated[2]:
                audit.findings.append(
                    Finding(shown, f"states another estimate for criterion {criterion}", figure, stated[2][:120])
                )
    audit.checked.append(f"{lock.name}: that the reports are current, and state these verdicts and estimates")
