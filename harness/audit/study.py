"""The audit of a whole study: its ledger, then each locked plan."""

from typing import Any

from harness.audit.plans import audit_plan
from harness.audit.result import Audit
from harness.audit.results import audit_results
from harness.audit.rollouts import audit_rollouts
from harness.audit.upgrades import audit_upgrades
from harness.errors import IntegrityError
from harness.files import file_digest
from harness.lock.ledger.findings import Finding
from harness.lock.ledger.ledger import Ledger
from harness.lock.ledger.witness import MOST_BYTES, token_path, verified
from harness.lock.lock import read_lock
from harness.plan.study import LEDGER_NAME, Study
from harness.text import plural


def audit_study(study: Study, *, roots: list[Any] | None = None, rollouts: bool = True, regrade: bool = True) -> Audit:
    """Audit a study's ledger and each plan that it locks. `roots` are the certificates trusted for timestamps."""
    ledger = Ledger.inspect(study)
    audit = Audit(head=ledger.head, findings=list(ledger.findings))
    plans = ledger.locked_plans()
    if study.ledger_path.is_file():
        audit.checked.append(f"the hash chain of {LEDGER_NAME} ({len(ledger.entries)} in all)")
    else:
        audit.findings.append(Finding(LEDGER_NAME, "is missing"))
    for entry in ledger.entries:
        first = next(iter(ledger.of(entry.plan, "lock")), None)
        if first is None or first.index > entry.index or (entry.kind == "lock" and entry is not first):
            problem = "is locked a second time" if entry.kind == "lock" else "has no lock before it"
            audit.findings.append(Finding(LEDGER_NAME, f"entry {entry.index}: {entry.plan} {problem}"))
    for name in plans:
        try:
            lock = read_lock(ledger, name)
        except IntegrityError as error:
            audit.findings.append(Finding(LEDGER_NAME, str(error).removeprefix(f"{LEDGER_NAME}: ")))
            audit.not_checked.append(f"{name}: everything, since its lock is damaged")
            continue
        audit_plan(audit, ledger, lock)
        audit_upgrades(audit, ledger, lock)
        audit_results(audit, ledger, lock)
        if rollouts:
            audit_rollouts(audit, ledger, lock, regrade=regrade)
    for folder in sorted([*study.root.glob("runs/*/rollouts"), *study.root.glob("reports/*/evidence")]):
        if folder.parent.name not in plans:
            audit.findings.append(
                Finding(study.relative(folder), f"holds data of a plan that {LEDGER_NAME} does not lock")
            )
    audit.not_checked += [f"{name}: not locked" for name in study.plan_names() if name not in plans]
    _audit_timestamps(audit, ledger, roots)
    audit.head_in_report = _head_in_report(ledger)
    audit.findings = list({str(finding): finding for finding in audit.findings}.values())
    return audit


def _head_in_report(ledger: Ledger) -> str | None:
    """The hash of the last entry that the latest report covers."""
    reports = [entry for entry in ledger.entries if entry.kind == "report"]
    if not reports:
        return None
    covered = [entry for entry in ledger.entries if entry.kind != "report" and entry.index < reports[-1].index]
    if reports[-1].format == 1:  # which covered the entries of its own plan alone
        covered = [entry for entry in covered if entry.plan == reports[-1].plan]
    return ledger.hashes[covered[-1].index] if covered else None


def _audit_timestamps(audit: Audit, ledger: Ledger, roots: list[Any] | None) -> None:
    study = ledger.study
    stamps = [entry for entry in ledger.entries if entry.kind == "timestamp"]
    recorded = {token_path(study, entry.body["head"]) for entry in stamps}
    for path in sorted(set(study.root.glob("witness/*.tsr")) - recorded):
        audit.findings.append(Finding(study.relative(path), f"is a timestamp that {LEDGER_NAME} does not record"))
    for entry in stamps:
        body = entry.body
        path = token_path(study, entry.body["head"])
        shown = study.relative(path)
        head = ledger.hashes.get(body["entry"])
        if head != body["head"]:
            audit.findings.append(
                Finding(shown, f"stamps a head that entry {body['entry']} does not have", body["head"], head)
            )
        elif not path.is_file() or path.stat().st_size > MOST_BYTES or file_digest(path) != body["token"]:
            audit.findings.append(
                Finding(shown, "differs from its recorded digest", body["token"], file_digest(path) or "no file")
            )
        elif roots:
            try:
                attested = verified(path.read_bytes(), body["head"], roots)
            except ValueError as error:
                audit.findings.append(Finding(shown, f"is not valid under the trusted root: {error}"))
                continue
            stated = (body["time"], body["authority"])
            if attested != stated:
                audit.findings.append(
                    Finding(LEDGER_NAME, f"entry {entry.index} misstates its token", attested, stated)
                )
            else:
                audit.checked.append(f"that entries 1 to {body['entry']} existed at {attested[0]}, by {attested[1]}")
    if stamps and not roots:
        audit.not_checked.append(f"the signatures of {plural(len(stamps), 'timestamp')}, since no --tsa-root was given")
