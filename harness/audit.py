"""`harness audit`: does the study agree with its ledger? It only reads, and needs no torch, git or network."""

from dataclasses import dataclass, field
from typing import Any

from harness.errors import HarnessError, IntegrityError
from harness.evidence import files_of, published_roles, read_evidence, unit_digests
from harness.findings import Finding, digest_findings
from harness.plan.code import code_digests
from harness.plan.ledger import Entry, Ledger
from harness.plan.lock import Lock
from harness.plan.source import PlanSource
from harness.recorded import TOLERANCE, recompute, unplanned_files
from harness.store import Store
from harness.study import LEDGER_NAME, Study
from harness.text import plural
from harness.units import planned_units

BEYOND_ANY_AUDIT = (
    "when these files were written, or that the ledger was not rebuilt whole: compare the head with a published copy",
    "that no other study was run, and that the rollouts came from the models named",
)


@dataclass(slots=True)
class Audit:
    head: str
    findings: list[Finding]
    verdicts: list[dict[str, Any]] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)


def audit_study(study: Study) -> Audit:
    ledger = Ledger.inspect(study)
    audit = Audit(ledger.head, list(ledger.findings))
    if study.ledger_path.is_file():
        audit.checked.append(f"the hash chain of {LEDGER_NAME} ({len(ledger.entries)} in all)")
    else:
        audit.findings.append(Finding(LEDGER_NAME, "is missing"))
    for entry in ledger.entries:
        first = next(iter(ledger.of(entry.plan, "lock")), None)
        if entry is first:
            _audit_plan(audit, ledger, entry)
        elif first is None or entry.kind == "lock":
            problem = "has no lock" if first is None else "is locked a second time"
            audit.findings.append(Finding(LEDGER_NAME, f"entry {entry.index}: {entry.plan} {problem}"))
    for folder in sorted([*study.root.glob("runs/*/rollouts"), *study.root.glob("reports/*/evidence")]):
        if folder.parent.name not in ledger.locked_plans():
            audit.findings.append(
                Finding(study.relative(folder), f"holds data of a plan that {LEDGER_NAME} does not lock")
            )
    audit.not_checked += [f"{name}: not locked" for name in study.plan_names() if name not in ledger.locked_plans()]
    audit.findings = list(dict.fromkeys(audit.findings))
    return audit


def _audit_plan(audit: Audit, ledger: Ledger, entry: Entry) -> None:
    study = ledger.study
    try:
        lock = Lock.from_entry(entry)
    except IntegrityError as error:
        audit.findings.append(Finding(LEDGER_NAME, str(error).removeprefix(f"{LEDGER_NAME}: ")))
        audit.not_checked.append(f"{entry.plan}: everything, since its lock is damaged")
        return
    _audit_source(audit, study, lock)
    _audit_verdicts(audit, ledger, lock)
    recorded, reports = ledger.recorded_files(lock.name), study.reports(lock.name)
    audit.findings += digest_findings(study, reports, recorded)
    audit.findings += [
        Finding(study.relative(path), f"is not recorded in {LEDGER_NAME}")
        for pattern in (
            "verdict-*.json",
            "analysis*.json",
            "calibration*.json",
            "report.md",
            "evidence/[!.]*",
            "tables/[!.]*",
        )
        for path in sorted(reports.glob(pattern))
        if path.relative_to(reports).as_posix() not in recorded
    ]
    if recorded:
        audit.checked.append(
            f"{lock.name}: the digests of {plural(len(recorded), 'file')} under {study.relative(reports)}"
        )
    _audit_rollouts(audit, study, lock, recorded)


def _audit_source(audit: Audit, study: Study, lock: Lock) -> None:
    shown = f"prereg/{lock.name}.yaml"
    try:
        source = PlanSource.read(study, lock.name)
    except HarnessError as error:
        audit.findings.append(Finding(shown, f"cannot be read: {' '.join(str(error).split())}"))
    else:
        audit.findings += [
            Finding(
                source.document.shown_as, f"line {change.line}: {change.field} was edited", change.locked, change.now
            )
            for change in source.differences(lock.plan)
        ]
        audit.checked.append(f"{lock.name}: the plan against its lock {lock.hash}")
    audit.findings += [Finding(LEDGER_NAME, shared) for shared in lock.pins.shared_problems()]
    audit.checked.append(f"{lock.name}: that predictor, tuning and outcome share no problem")
    if changed := [name for name, digest in code_digests().items() if lock.pins.code.get(name) != digest]:
        audit.not_checked.append(
            f"{lock.name}: the locked {' and '.join(changed)} code, since this install has another version. "
            "That alone is no sign of tampering"
        )


def _audit_verdicts(audit: Audit, ledger: Ledger, lock: Lock) -> None:
    found: dict[str, str | None] = dict.fromkeys(lock.plan.criteria.names, "PENDING")
    for entry in ledger.of(lock.name, "verdict"):
        verdict, findings = recompute(ledger.study, lock, entry)
        criterion = str(entry.body.get("criterion"))
        audit.findings += findings
        found[criterion] = verdict["verdict"] if verdict else None
        if verdict:
            audit.checked.append(
                f"{lock.name}: criterion {criterion}, computed again (numbers to within {TOLERANCE:g})"
            )
        else:
            audit.not_checked.append(f"{lock.name}: criterion {criterion}, since its evidence is not intact")
    for entry in ledger.of(lock.name, "analysis"):
        analysis, findings = recompute(ledger.study, lock, entry)
        audit.findings += findings
        if analysis:
            audit.checked.append(f"{lock.name}: the secondary analyses, computed again")
        else:
            audit.not_checked.append(f"{lock.name}: the secondary analyses, since their evidence is not intact")
    audit.verdicts += [
        {"plan": lock.name, "criterion": criterion, "verdict": verdict, "simulated": lock.plan.simulated}
        for criterion, verdict in found.items()
    ]


def _audit_rollouts(audit: Audit, study: Study, lock: Lock, recorded: dict[str, str]) -> None:
    runs, units = study.runs(lock.name), planned_units(lock)
    if not any(runs.rglob("*.parquet")):
        audit.not_checked.append(f"{lock.name}: the rollouts, since {study.relative(runs)} is absent")
        return
    store = Store(study, lock, {})
    audit.findings += unplanned_files(store, units)
    for role in published_roles(lock, recorded):
        files = {name: recorded.get(name, "a digest") for name in files_of(lock, [role])}
        try:
            if digest_findings(study, study.reports(lock.name), files):
                raise IntegrityError
            digests = unit_digests(read_evidence(study, lock, [role]))
        except IntegrityError:
            audit.not_checked.append(f"{lock.name}: the {role} rollouts, since their evidence is not intact")
            continue
        audit.findings += digest_findings(study, runs, digests)
        audit.checked.append(
            f"{lock.name}: the digests of {plural(len(digests), 'file')} of {role} rollouts and grades"
        )

    open_units = [
        u
        for u in units
        if u.role not in published_roles(lock, recorded) and next(iter(store.files(u))) not in store.missing(u)
    ]
    for unit in open_units:
        try:
            store.read_layers(unit, ["problem"])
        except IntegrityError as error:
            file, _, problem = str(error).partition(" ")
            audit.findings.append(Finding(file, problem))
    if open_units:
        audit.not_checked.append(
            f"{lock.name}: {plural(len(open_units), 'unit')} with no verdict yet, beyond agreeing with their own grades"
        )
