"""`harness run`: collect what is missing, then publish evidence, verdicts and the report."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from filelock import FileLock, Timeout

from harness.collector import Collector, Inputs, Progress
from harness.criteria.verdict import judge, verdict_file
from harness.errors import HarnessError, UsageError
from harness.evidence import Evidence, evidence_files, published_roles, table_of
from harness.files import content_digest, file_digest, json_text, write_atomically
from harness.findings import Finding, digest_findings, refusal
from harness.plan.code import code_digests
from harness.plan.ledger import Ledger, writing
from harness.plan.lock import Lock
from harness.plan.source import PlanSource
from harness.policies import RunOptions
from harness.recorded import unplanned_files
from harness.report.markdown import publish_report
from harness.store import Store
from harness.study import Study
from harness.tables import UNIT_EVIDENCE
from harness.tabulate import tabulate
from harness.text import markdown
from harness.units import Unit, planned_units, roles_of

_RESTORE = "Nothing was changed. Restore the file; one under reports/ can also be deleted, and `run` makes it again."


def run_plan(
    study: Study, lock: Lock, source: PlanSource, criteria: Sequence[str], options: RunOptions, progress: Progress
) -> list[dict[str, Any]]:
    """The verdicts of `criteria`. What the ledger already records is checked and never replaced."""
    for criterion in criteria:
        if criterion not in lock.plan.criteria.names:
            locked = ", ".join(lock.plan.criteria.names)
            raise UsageError(f"{source.document.shown_as} has no criterion {criterion}. It locks: {locked}.")
    options.engine_for(lock.plan)
    with only_run(study, lock):
        recorded, units = Ledger.read(study).recorded_files(lock.name), planned_units(lock)
        published, store = _checked_state(study, lock, recorded, units)
        roles = {role for criterion in criteria for role in roles_of(lock.plan, criterion)}
        # Published evidence stands without its rollouts, as in a fresh clone.
        absent = {role for role in published.outcomes if not (study.runs(lock.name) / "rollouts" / role).is_dir()}
        Collector(store, Inputs(study.root, source.plan), published.outcomes, progress).collect(
            [u for u in units if u.role in roles - absent], options
        )

        for role in roles - set(published.outcomes):
            outcomes, listing = tabulate(store, [unit for unit in units if unit.role == role])
            contents = table_of(role).encode(outcomes, lock=lock.hash), UNIT_EVIDENCE.encode(listing, lock=lock.hash)
            for name, content in zip(evidence_files(role), contents, strict=True):
                _publish(study, lock, recorded, name, content)
        verdicts = [_settle(study, lock, criterion) for criterion in criteria]
        publish_report(study, lock)
    return verdicts


@contextmanager
def only_run(study: Study, lock: Lock) -> Iterator[None]:
    (study.root / "runs").mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(study.root / "runs" / f".run-{lock.name}.lock").acquire(timeout=0)
    except Timeout as error:
        raise HarnessError(f"another `harness` is at work on {lock.name}. Let it finish.") from error
    with held:
        yield


def _checked_state(study: Study, lock: Lock, recorded: Mapping[str, str], units: list[Unit]) -> tuple[Evidence, Store]:
    """The published evidence and the store, once every file that the ledger vouches for is found unchanged."""
    reports = study.reports(lock.name)
    deciding = {name: digest for name, digest in recorded.items() if not name.startswith("report.")}
    if findings := digest_findings(study, reports, deciding, may_lack=True):
        raise refusal(findings, _RESTORE)
    present = [r for r in published_roles(recorded) if all((reports / name).is_file() for name in evidence_files(r))]
    published = Evidence.read(study, lock.name, present)
    store = Store(study, lock, published.unit_digests())
    findings = digest_findings(study, study.runs(lock.name), store.recorded, may_lack=True)
    if findings := findings + unplanned_files(store, units):
        raise refusal(findings, "Nothing was changed. Restore a changed file, and remove one that does not belong.")
    return published, store


def _publish(study: Study, lock: Lock, recorded: Mapping[str, str], name: str, content: bytes) -> None:
    path = study.reports(lock.name) / name
    digest = content_digest(content, path.suffix)
    if recorded.get(name, digest) != digest:
        finding = Finding(
            study.relative(path), "is missing, and making it again gave other content", recorded[name], digest
        )
        raise refusal([finding], "Restore it from version control.")
    write_atomically(path, content)


def _settle(study: Study, lock: Lock, criterion: str) -> dict[str, Any]:
    """Judge from the published files, as an auditor will, and put the verdict on record before anyone sees it."""
    roles, name, reports = roles_of(lock.plan, criterion), verdict_file(criterion), study.reports(lock.name)
    verdict = judge(lock, criterion, Evidence.read(study, lock.name, roles))
    with writing(study) as ledger:
        is_new = criterion not in ledger.verdicts(lock.name)
        if is_new or not (reports / name).is_file():
            _publish(study, lock, ledger.recorded_files(lock.name), name, json_text(verdict).encode())
        if is_new:
            names = [name, *(file for role in roles for file in evidence_files(role))]
            prose = "\n".join(f"- {markdown(reason)}" for reason in verdict["reasons"])
            ledger.append(
                "verdict",
                lock.name,
                f"Criterion {criterion} of {markdown(lock.name)}: {verdict['verdict']}"
                + " (SIMULATED)" * lock.plan.simulated,
                prose + f"\n\nConsequence: {markdown(verdict['consequence'])}" * verdict["consequence_applies"],
                {"criterion": criterion, "verdict": verdict["verdict"], "lock": lock.hash, "code": code_digests()},
                {name: file_digest(reports / name) or "" for name in names},
            )
    return verdict
