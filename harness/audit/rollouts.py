"""The units under runs/PLAN: their digests, their own coordinates, their seeds, their grades and their evidence."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import cache

from harness.audit.result import Audit
from harness.collecting.jobs import problem_seed
from harness.errors import IntegrityError
from harness.evidence import evidence_files, published_roles, tables_of
from harness.findings import Finding, digest_findings
from harness.grading import UNFINISHED
from harness.plan.code import changed_code
from harness.plan.ledger import Ledger
from harness.plan.lock import Lock, gold_hash
from harness.recorded import vouched_digests
from harness.store import Layer, Store
from harness.tabulate import tabulate
from harness.text import plural
from harness.units import Unit, planned_units
from sampling.checkers.catalogue import open_checker
from sampling.checkers.protocol import Checker
from sampling.seeds import derive_seed

_COLUMNS = ["problem", "place", "kind", "seed", "finish", "text"]
_HALVES = {"selecting": "02468", "held_out": "13579"}


def audit_rollouts(audit: Audit, ledger: Ledger, lock: Lock, *, regrade: bool) -> None:
    study, recorded = ledger.study, ledger.recorded_files(lock.name)
    store = Store(study, lock, {})
    if not any(store.folder.rglob("*.parquet")):
        audit.not_checked.append(
            f"{lock.name}: the rollouts, their seeds and their grades, since {study.relative(store.folder)} is absent"
        )
        return
    try:
        vouched = vouched_digests(study, lock, recorded)
    except IntegrityError as error:
        vouched = {}
        audit.findings.append(_finding(error))
    damaged = digest_findings(study, store.folder, vouched)
    audit.findings += store.unplanned() + damaged
    known = {finding.file for finding in damaged}
    units = {
        tuple(store.files(unit).values()): (version, unit)
        for version in reversed(lock.versions)
        for unit in planned_units(version)
    }
    counts: Counter[str] = Counter()
    with ExitStack() as resources:
        checker = cache(lambda name: resources.enter_context(closing(open_checker(name))))
        for version, unit in units.values():
            sources = [*store.files(unit).values(), *([] if unit.sampled else [store.files(unit.needs[0])["rollouts"]])]
            if not store.has(unit) or any(study.relative(store.folder / name) in known for name in sources):
                continue
            kind = version.plan.checker(unit.dataset)
            why_not = (
                "were not asked for" * (not regrade)
                or "are of programs, which an audit never runs" * (kind == "code")
                or "are by another version of the checker" * ("checker" in changed_code(version.pins.code))
            )
            try:
                found = list(_unit_findings(store, version, unit, None if why_not else checker(kind)))
            except IntegrityError as error:
                found = [_finding(error)]
            audit.findings += found
            known |= {finding.file for finding in found}
            counts.update(units=1, open=sources[0] not in vouched)
            counts[why_not] += unit.sampled and not store.missing(unit)

    if vouched:
        audit.checked.append(
            f"{lock.name}: the digests of {plural(len(vouched), 'file')} of rollouts, grades and scores"
        )
    audit.checked.append(
        f"{lock.name}: the lock, place and seeds of {plural(counts.pop('units', 0), 'unit')}, and so that no two roles "
        "or halves share a rollout"
    )
    if unrecorded := counts.pop("open", 0):
        audit.not_checked.append(
            f"{lock.name}: the digests of {plural(unrecorded, 'unit')}, which no intact record holds yet"
        )
    if regraded := counts.pop("", 0):
        audit.checked.append(f"{lock.name}: the grades of {plural(regraded, 'unit')}, from their text")
    audit.not_checked += [
        f"{lock.name}: the grades of {plural(n, 'unit')}, since they {why}" for why, n in counts.items() if n
    ]
    if not known:
        _audit_evidence(audit, store, recorded)


def _unit_findings(store: Store, version: Lock, unit: Unit, checker: Checker | None) -> Iterator[Finding]:
    layers = store.read_layers(unit, _COLUMNS)
    if not unit.sampled:
        return
    shown = {layer: store.study.relative(store.folder / name) for layer, name in store.files(unit).items()}
    seeds = {problem: problem_seed(version.plan, unit, problem) for problem in unit.problems}
    for problem, place, kind, seed in layers["rollouts"].rows(*_COLUMNS[:4]):
        if problem not in seeds:
            yield Finding(
                shown["rollouts"], "holds a problem that is not its own", ", ".join(unit.problems)[:80], problem
            )
        elif seed != (expected := derive_seed(seeds[problem], place)):
            yield Finding(shown["rollouts"], f"the seed of {problem} at {place} is not the locked one", expected, seed)
        elif kind in _HALVES and place[-1] not in _HALVES[kind]:
            yield Finding(shown["rollouts"], f"{problem} at {place} is in the wrong half", "the other half", kind)
        else:
            continue
        return
    if "grades" in layers:
        if (found := layers["grades"].metadata.get("checker")) != version.pins.code["checker"]:
            yield Finding(
                shown["grades"], "was graded by other code than the locked checker", version.pins.code["checker"], found
            )
        elif checker:
            yield from _regraded(shown["grades"], version, unit, layers, checker)


def _regraded(shown: str, version: Lock, unit: Unit, layers: dict[str, Layer], checker: Checker) -> Iterator[Finding]:
    """A checker can time out on one machine and not on another, so only two definite grades can disagree."""
    stored = {(problem, place): right for problem, place, right in layers["grades"].rows("problem", "place", "correct")}
    ended = defaultdict(list)
    for problem, place, finish, text in layers["rollouts"].rows("problem", "place", "finish", "text"):
        if finish != "cut":
            ended[problem].append((place, finish, text or ""))
    golds, contents = layers["grades"].metadata.get("golds"), version.pins.benchmarks[unit.dataset].contents
    for problem, chains in ended.items():
        gold = str(golds.get(problem)) if isinstance(golds, dict) else ""
        if gold_hash(problem, gold) != contents[problem][1]:
            yield Finding(
                shown, f"{problem} was graded against another answer", contents[problem][1], gold_hash(problem, gold)
            )
            continue
        grades = iter(checker.grade(gold, [text for _, finish, text in chains if finish == "stop"]))
        for place, finish, _ in chains:
            due, found = (
                (next(grades) if finish == "stop" else UNFINISHED[finish]).correct,
                stored.get((problem, place), "no grade"),
            )
            if None not in (due, found) and due != found:
                yield Finding(shown, f"the grade of {problem} at {place} is not what its text gives", due, found)


def _audit_evidence(audit: Audit, store: Store, recorded: dict[str, str]) -> None:
    study, reports = store.study, store.study.reports(store.lock.name)
    for version in store.lock.versions:
        own, roles = replace(store, lock=version), []
        for role in published_roles(version, recorded):
            files, units = evidence_files(version, role), [unit for unit in planned_units(version) if unit.role == role]
            if any(map(own.missing, units)) or digest_findings(
                study, reports, {f: recorded.get(f, "") for f in files.values()}
            ):
                continue
            roles.append(role)
            try:
                for kind, table in tabulate(own, role, units).items():
                    shown = study.relative(reports / files[kind])
                    found = tables_of(role)[kind].decode((reports / files[kind]).read_bytes(), shown)[0]
                    if kind != "units" and not found.equals(table):
                        audit.findings.append(Finding(shown, "is not what the stored units give"))
            except (IntegrityError, LookupError, ValueError) as error:
                audit.findings.append(Finding(study.relative(store.folder), f"gives no {role} evidence: {error}"))
        if roles:
            audit.checked.append(f"{version.name}: the {', '.join(roles)} evidence, made again from its units")


def _finding(error: IntegrityError) -> Finding:
    file, _, problem = str(error).partition(" ")
    return Finding(file, problem)
