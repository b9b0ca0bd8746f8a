"""Verdicts and analyses computed again, and the rendered reports against them."""

import re
from typing import Any

from harness.audit.result import Audit
from harness.errors import IntegrityError
from harness.findings import Finding, digest_findings
from harness.plan.entries import Entry
from harness.plan.ledger import Ledger
from harness.plan.lock import Lock, seen_criteria
from harness.recorded import TOLERANCE, recompute, vouched_digests
from harness.report.sheets import key_figure
from harness.store import Store
from harness.study import LEDGER_NAME
from harness.text import plural
from harness.units import planned_units, roles_of

_RESULTS = ("verdict-*.json", "analysis*.json", "calibration.json", "report.md", "report.html")
_FOLDERS = ("evidence", "tables", "figures")
# Every release renders a criterion's line of the first screen in these forms, so that any other can check it.
_SUMMARY_LINES = {"report.md": r"^\| {0} \| \*\*(\w+)\*\*(.*)$", "report.html": r'id="verdict-{0}">(\w+)<(.*)$'}


def audit_results(audit: Audit, ledger: Ledger, lock: Lock) -> None:
    study, recorded = ledger.study, ledger.recorded_files(lock.name)
    reports, headlines = study.reports(lock.name), _audit_verdicts(audit, ledger, lock)
    for entry in ledger.of(lock.name, "analysis"):
        _recomputed(audit, ledger, lock, entry, "the secondary analyses")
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
    words: dict[str, str | None] = dict.fromkeys(lock.criteria, "PENDING")
    amended: dict[str, list[dict[str, Any]]] = {name: [] for name in "abc"}
    headlines, looks = dict[str, dict[str, Any]](), ledger.of(lock.name, "unblinding")
    for entry in ledger.of(lock.name, "verdict"):
        criterion, version = entry.body["criterion"], entry.body["version"]
        verdict = _recomputed(audit, ledger, lock, entry, f"criterion {criterion}")
        if entry.body["headline"]:
            words[criterion] = verdict["verdict"] if verdict else None
            headlines |= {criterion: verdict} if verdict else {}
        else:
            amended[criterion].append({"amendment": version, "verdict": verdict and verdict["verdict"]})
        problems = {
            "has no recorded unblinding before it": criterion
            not in seen_criteria(e for e in looks if e.index < entry.index),
            "calls a grid incomplete that was on record in full": _hides_a_grid(ledger, lock, entry),
            "repeats an earlier one": entry is not ledger.verdict(lock.name, criterion, version),
            "is not under the last blind plan": entry.body["headline"] and version != lock.blind(criterion).version,
            "has no verdict under the last blind plan before it": words.get(criterion) == "PENDING",
        }
        audit.findings += [
            Finding(LEDGER_NAME, f"the verdict in entry {entry.index} {p}") for p, so in problems.items() if so
        ]
    audit.verdicts += [
        {
            "plan": lock.name,
            "criterion": name,
            "verdict": word,
            "simulated": lock.plan.simulated,
            "amended": amended[name],
        }
        for name, word in words.items()
    ]
    return headlines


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


def _recomputed(audit: Audit, ledger: Ledger, lock: Lock, entry: Entry, what: str) -> dict[str, Any] | None:
    result, findings = recompute(ledger.study, lock, entry)
    audit.findings += findings
    what = f"{lock.name}: {what}" + f" under amendment {entry.body['version']}" * bool(entry.body["version"])
    if result is None:
        audit.not_checked.append(f"{what}, since the evidence is not intact")
    elif entry.body.get("complete", True):
        audit.checked.append(f"{what}, computed again" + f" (to within {TOLERANCE:g})" * (entry.kind == "verdict"))
    else:
        audit.not_checked.append(f"{what}, which has no evidence: its grid is said never to have been completed")
    return result


def _audit_reports(audit: Audit, ledger: Ledger, lock: Lock, headlines: dict[str, dict[str, Any]]) -> None:
    reports, last = ledger.study.reports(lock.name), [entry for entry in ledger.entries if entry.plan == lock.name][-1]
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
