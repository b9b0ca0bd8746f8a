"""The check of the units under runs/PLAN: their digests, their own coordinates and their seeds."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from harness.audit.evidence import audit_evidence
from harness.audit.grades import GradesAudit
from harness.audit.result import Audit
from harness.collect.jobs import problem_seed
from harness.errors import IntegrityError
from harness.lock.ledger.findings import Finding, digest_findings
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock
from harness.lock.planner import planned_units
from harness.lock.units import Unit
from harness.store.store import Layer, Store
from harness.store.vouching import vouched_digests
from harness.text import plural
from sampling.seeds import derive_seed

_COLUMNS = ["problem", "place", "kind", "seed", "finish", "text"]
_HALVES = {"selecting": "02468", "held_out": "13579"}  # the last digits of their places


def audit_rollouts(audit: Audit, ledger: Ledger, lock: Lock, *, regrade: bool) -> None:
    study = ledger.study
    store = Store(study, lock, {})
    if store.is_empty:
        audit.not_checked.append(
            f"{lock.name}: the rollouts, their seeds and their grades, since {study.relative(store.folder)} is absent"
        )
        return
    try:
        vouched = vouched_digests(study, lock, ledger.recorded_files(lock.name))
    except IntegrityError as error:
        vouched = {}
        audit.findings.append(_finding(error))
    damaged = digest_findings(study, store.folder, vouched)
    audit.findings += store.unplanned() + damaged
    if vouched:
        files = plural(len(vouched), "file")
        audit.checked.append(f"{lock.name}: the digests of {files} of rollouts, grades and scores")

    faulty = {finding.file for finding in damaged}
    checked = 0
    unrecorded = 0
    with closing(GradesAudit(ledger, lock, regrade=regrade)) as grades:
        for own, unit in _stored_units(store):
            sources = list(own.files(unit).values())
            if not unit.sampled:
                sources.append(own.files(unit.needs[0])["rollouts"])
            if any(study.relative(store.folder / name) in faulty for name in sources):
                continue
            try:
                found = _unit_findings(own, unit, grades)
            except IntegrityError as error:
                found = [_finding(error)]
            audit.findings += found
            faulty |= {finding.file for finding in found}
            checked += 1
            if sources[0] not in vouched:
                unrecorded += 1
    audit.checked.append(
        f"{lock.name}: the lock, place and seeds of {plural(checked, 'unit')}, and so that no two roles or halves "
        "share a rollout"
    )
    if unrecorded:
        units = plural(unrecorded, "unit")
        audit.not_checked.append(f"{lock.name}: the digests of {units}, which no intact record holds yet")
    grades.sum_up(audit)
    if not faulty:
        audit_evidence(audit, ledger, replace(store, recorded=vouched))


def _stored_units(store: Store) -> list[tuple[Store, Unit]]:
    """List each stored unit once for each of its gradings in force, with the store of the first version that has it."""
    found = {}
    for version in reversed(store.lock.versions):
        own = replace(store, lock=version)
        for unit in filter(own.has, planned_units(version)):
            found[tuple(own.files(unit).values())] = own, unit
    return list(found.values())


def _unit_findings(store: Store, unit: Unit, grades: GradesAudit) -> list[Finding]:
    layers = store.read_layers(unit, _COLUMNS)
    if not unit.sampled:
        return []
    if misplaced := next(_misplaced_rollouts(store, unit, layers["rollouts"]), None):
        return [misplaced]
    return grades.findings(store, unit, layers) if "grades" in layers else []


def _misplaced_rollouts(store: Store, unit: Unit, rollouts: Layer) -> Iterator[Finding]:
    shown = store.study.relative(store.folder / store.files(unit)["rollouts"])
    seeds = {problem: problem_seed(store.lock.plan, unit, problem) for problem in unit.problems}
    for problem, place, kind, seed in rollouts.rows("problem", "place", "kind", "seed"):
        if problem not in seeds:
            yield Finding(shown, "holds a problem that is not its own", ", ".join(unit.problems)[:80], problem)
            continue
        expected = derive_seed(seeds[problem], place)
        if seed != expected:
            yield Finding(shown, f"the seed of {problem} at {place} is not the locked one", expected, seed)
        elif kind in _HALVES and place[-1] not in _HALVES[kind]:
            yield Finding(shown, f"{problem} at {place} is in the wrong half", "the other half", kind)


def _finding(error: IntegrityError) -> Finding:
    """Turn an error of the store, which starts with the file that it is about, into a finding."""
    file, _, problem = str(error).partition(" ")
    return Finding(file, problem)
