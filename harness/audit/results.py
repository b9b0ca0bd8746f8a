"""Verdicts and analyses computed again, and the rendered reports against them."""

import re
from collections.abc import Iterator

from harness.audit.result import AmendedVerdict, Audit, AuditedVerdict
from harness.errors import IntegrityError
from harness.lock.corrections import numbers_in_words
from harness.lock.ledger.entries import Entry
from harness.lock.ledger.findings import Finding, digest_findings
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock, seen_criteria
from harness.lock.planner import planned_units
from harness.lock.units import roles_of
from harness.plan.study import LEDGER_NAME
from harness.report.verdict_sentences import key_figure_text
from harness.store.store import Store
from harness.store.vouching import vouched_digests
from harness.text import plural
from harness.verdict.corrected import corrections_to_apply
from harness.verdict.criteria.document import VerdictDocument
from harness.verdict.recorded import TOLERANCE, Recomputed, recompute

_RESULTS = ("verdict-*.json", "analysis*.json", "calibration.json", "report.md", "report.html")
_FOLDERS = ("evidence", "tables", "figures")
# Every release renders a criterion's line of the first screen in these forms, so that any other can check it.
_SUMMARY_LINES = {"report.md": r"^\| {0} \| \*\*(\w+)\*\*(.*)$", "report.html": r'id="verdict-{0}">(\w+)<(.*)$'}


def audit_results(audit: Audit, ledger: Ledger, lock: Lock) -> None:
    """Check a plan's verdicts, analyses and reports, and that its folder under reports/ holds what is on record."""
    study = ledger.study
    recorded = ledger.recorded_files(lock.name)
    reports = study.reports(lock.name)
    headlines = _audit_verdicts(audit, ledger, lock)
    for entry in ledger.of(lock.name, "analysis"):
        _audit_result(audit, ledger, lock, entry, "the secondary analyses")
    results = {entry.index for entry in ledger.of(lock.name, "verdict", "analysis")}
    for entry in ledger.of(lock.name, "correction"):
        if entry.body["corrects"] not in results or entry.body["corrects"] > entry.index:
            audit.findings.append(Finding(LEDGER_NAME, f"entry {entry.index} corrects no recorded result"))
    audit.findings += digest_findings(study, reports, recorded)
    patterns = [*_RESULTS, *(f"{name}/**/[!.]*" for name in _FOLDERS)]
    present = [path for pattern in patterns for path in reports.glob(pattern)]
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


def _audit_verdicts(audit: Audit, ledger: Ledger, lock: Lock) -> dict[str, VerdictDocument]:
    """Add a row for each criterion, and return the headline verdicts as a current report must state them."""

    def pending(criterion: str) -> AuditedVerdict:
        return AuditedVerdict(plan=lock.name, criterion=criterion, verdict="PENDING", simulated=lock.plan.simulated)

    rows = {name: pending(name) for name in lock.criteria}
    headlines = {}
    for entry in ledger.of(lock.name, "verdict"):
        criterion = entry.body["criterion"]
        found = _audit_result(audit, ledger, lock, entry, f"criterion {criterion}")
        verdict = found.verdict
        word = verdict.verdict.value if verdict else None
        row = rows.setdefault(criterion, pending(criterion))
        if entry.body["headline"]:
            row.verdict = word
            row.matches = verdict is not None and not found.findings and not found.corrections
            row.recorded = verdict.recorded if verdict else None
            stated = found.stored_verdict if found.corrections else verdict
            if stated:
                headlines[criterion] = stated
        else:
            row.amended.append(AmendedVerdict(amendment=entry.body["version"], verdict=word))
        for problem in _misplacements(ledger, lock, entry, has_headline=row.verdict != "PENDING"):
            audit.findings.append(Finding(LEDGER_NAME, f"the verdict in entry {entry.index} {problem}"))
    audit.verdicts += rows.values()
    return headlines


def _misplacements(ledger: Ledger, lock: Lock, entry: Entry, *, has_headline: bool) -> Iterator[str]:
    """Yield each way in which a verdict's entry does not follow from those before it."""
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
    """Whether a verdict says that its grid was never completed, though earlier entries vouch for every unit of it."""
    criterion = entry.body["criterion"]
    blind = lock.blind(criterion)
    if entry.body["complete"] or criterion not in blind.plan.criteria.names:
        return False
    recorded_before: dict[str, str] = {}
    for earlier in ledger.entries:
        if earlier.plan == lock.name and earlier.index < entry.index:
            recorded_before |= earlier.files
    try:
        store = Store(ledger.study, blind, vouched_digests(ledger.study, lock, recorded_before))
    except IntegrityError:
        return True
    roles = roles_of(blind.plan, criterion)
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
    """Whether a rule was corrected, or its evidence made again, between two entries that give one result."""
    if any(each.number <= correction.revision for each in corrections_to_apply(original, previous.revision)):
        return True
    between = [
        entry for entry in ledger.of(original.plan, "evidence") if previous.index < entry.index < correction.index
    ]
    return any(not entry.files.keys().isdisjoint(correction.files) for entry in between)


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


def _audit_reports(audit: Audit, ledger: Ledger, lock: Lock, headlines: dict[str, VerdictDocument]) -> None:
    """Check that both rendered reports are current, and state each headline verdict and its key figure."""
    reports = ledger.study.reports(lock.name)
    # A run records its upgrade first, and may then sample for weeks.
    last = [entry for entry in ledger.entries if entry.plan == lock.name and entry.kind != "upgrade"][-1]
    for name, line in _SUMMARY_LINES.items():
        shown = ledger.study.relative(reports / name)
        path = reports / name
        if last.kind != "report":
            audit.findings.append(
                Finding(shown, f"is stale: it was rendered before entry {last.index}; see `harness report`")
            )
            continue
        page = path.read_text(errors="replace") if path.is_file() else ""
        for criterion, verdict in headlines.items():
            stated = re.search(line.format(criterion), page, re.MULTILINE)
            word = verdict.verdict.value
            figure = key_figure_text(verdict)
            if page and (not stated or stated[1] != word):
                problem = f"states another verdict for criterion {criterion}"
                audit.findings.append(Finding(shown, problem, word, stated[1] if stated else "none"))
            elif stated and figure not in stated[2]:
                problem = f"states another estimate for criterion {criterion}"
                audit.findings.append(Finding(shown, problem, figure, stated[2][:120]))
    audit.checked.append(f"{lock.name}: that the reports are current, and state these verdicts and estimates")
