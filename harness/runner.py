"""`harness run`: collect what is missing, then publish evidence, verdicts and the report."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from filelock import FileLock, Timeout

from harness.analysis.results import ANALYSIS_FILE, Analysis
from harness.collector import Collector, Inputs, Progress
from harness.criteria.verdict import judge, verdict_file
from harness.errors import HarnessError
from harness.evidence import Evidence, evidence_files, files_of, published_roles, read_evidence, tables_of, unit_digests
from harness.files import content_digest, file_digest, json_text, write_atomically
from harness.findings import Finding, digest_findings, refusal
from harness.options import RunOptions
from harness.plan.code import code_digests
from harness.plan.ledger import Ledger, writing
from harness.plan.lock import Lock
from harness.plan.source import PlanSource
from harness.recorded import unplanned_files
from harness.report.analysis_sheets import review_lines
from harness.report.markdown import is_rendered, publish_report
from harness.store import Store
from harness.study import Study
from harness.tabulate import tabulate
from harness.text import markdown
from harness.units import Unit, planned_units, roles_of

_RESTORE = "Nothing was changed. Restore the file; one under reports/ can also be deleted, and `run` makes it again."


def run_plan(
    study: Study, lock: Lock, source: PlanSource, criterion: str | None, options: RunOptions, progress: Progress
) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    """The verdict of one criterion or of all, and the secondary analyses once the plan is complete.

    What the ledger already records is checked and never replaced.
    """
    criteria, roles = lock.plan.criteria.names, set(roles_of(lock.plan, criterion))
    options.engine_for(lock.plan)
    with only_run(study, lock):
        recorded, units = Ledger.read(study).recorded_files(lock.name), planned_units(lock)
        published, store = _checked_state(study, lock, recorded, units)
        # Published evidence stands without its rollouts, as in a fresh clone.
        absent = {role for role in published if not (study.runs(lock.name) / "rollouts" / role).is_dir()}
        Collector(store, Inputs(study.root, source.plan), published, progress).collect(
            [unit for unit in units if unit.role in roles - absent], options
        )

        for role in roles - set(published):
            for kind, table in tabulate(store, role, [unit for unit in units if unit.role == role]).items():
                content = tables_of(role)[kind].encode(table, lock=lock.hash)
                _publish(study, lock, recorded, evidence_files(lock, role)[kind], content)
        # From the published files, as an auditor will.
        analysis = Analysis(lock, {**published, **read_evidence(study, lock, sorted(roles - set(published)))})
        verdicts = [_settle(study, lock, name, analysis.evidence) for name in ([criterion] if criterion else criteria)]
        secondary = _record_analysis(study, analysis) if set(analysis.evidence) == set(roles_of(lock.plan)) else None
        publish_report(study, lock, analysis)
    return verdicts, secondary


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
    deciding = {name: digest for name, digest in recorded.items() if not is_rendered(name)}
    if findings := digest_findings(study, reports, deciding, may_lack=True):
        raise refusal(findings, _RESTORE)
    present = [
        r for r in published_roles(lock, recorded) if all((reports / name).is_file() for name in files_of(lock, [r]))
    ]
    published = read_evidence(study, lock, present)
    store = Store(study, lock, unit_digests(published))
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


def _settle(study: Study, lock: Lock, criterion: str, evidence: Evidence) -> dict[str, Any]:
    """Put the verdict on record before anyone sees it."""
    roles, name, reports = roles_of(lock.plan, criterion), verdict_file(criterion), study.reports(lock.name)
    verdict = judge(lock, criterion, evidence)
    with writing(study) as ledger:
        is_new = criterion not in ledger.verdicts(lock.name)
        if is_new or not (reports / name).is_file():
            _publish(study, lock, ledger.recorded_files(lock.name), name, json_text(verdict).encode())
        if is_new:
            names = [name, *files_of(lock, roles)]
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


def _record_analysis(study: Study, analysis: Analysis) -> dict[str, Any]:
    lock = analysis.lock
    roles, reports = roles_of(lock.plan), study.reports(lock.name)
    recorded = Ledger.read(study).recorded_files(lock.name)
    if ANALYSIS_FILE in recorded and (reports / ANALYSIS_FILE).is_file():
        return dict(json.loads((reports / ANALYSIS_FILE).read_bytes()))
    document = analysis.document()
    _publish(study, lock, recorded, ANALYSIS_FILE, json_text(document).encode())
    if ANALYSIS_FILE not in recorded:
        heading, prose, body = f"Secondary analyses of {markdown(lock.name)}", "They decide nothing.", {}
        if review := document.get("pilot"):
            heading = f"Review of the pilot {markdown(lock.name)}: {review['recommendation']}"
            prose = "\n".join(f"- {markdown(line)}" for line in review_lines(review))
            body = {"recommendation": review["recommendation"]}
        with writing(study) as ledger:
            ledger.append(
                "analysis",
                lock.name,
                heading + " (SIMULATED)" * lock.plan.simulated,
                prose,
                {"lock": lock.hash, "code": code_digests(), **body},
                {name: file_digest(reports / name) or "" for name in (ANALYSIS_FILE, *files_of(lock, roles))},
            )
    return document
