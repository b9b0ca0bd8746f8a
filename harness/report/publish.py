"""Writing reports/PLAN/report.md and report.html, with their figures and tables, and recording them."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

from harness.errors import HarnessError, UsageError
from harness.files import content_digest, file_digest, write_atomically
from harness.lock.ledger.entries import is_rendered
from harness.lock.ledger.findings import digest_findings, refusal
from harness.lock.ledger.ledger import Ledger, writing
from harness.lock.lock import Lock, read_lock
from harness.plan.study import Study
from harness.report.results import read_results
from harness.store.upgrading import record_upgrade
from harness.text import markdown, note
from harness.verdict.analysis.results import Analysis
from harness.verdict.correcting import correct_results

REPORT_NAME = "report.md"
_DRAW_NOTHING_NEW = ("report", "timestamp", "decision", "unblinding")  # kinds of ledger entry


def publish_report(
    study: Study, lock: Lock, analysis: Analysis | None = None, *, by_problem: bool | None = None
) -> Path:
    """Render a plan's report from its recorded results, after recording any upgrade and applying its corrections.

    The study's other reports follow, so that all show the ledger's head and tell of each other. `analysis` saves
    reading the evidence again. `by_problem` keeps or drops the largest tables; by default they stay as they are.
    """
    require_verdict(Ledger.read(study), lock.name)
    lock = _brought_up_to_date(study, lock)
    refresh_reports(study, but=lock.name)
    _write_report(study, lock, analysis, by_problem)
    return study.reports(lock.name) / REPORT_NAME


def refresh_reports(study: Study, but: str | None = None) -> None:
    """Render every report again after the ledger has grown. One that cannot be rendered stops no command."""
    ledger = Ledger.read(study)
    locks = []
    for name in ledger.locked_plans():
        if name != but and ledger.verdicts(name):
            with _warning_of_failure(name):
                locks.append(_brought_up_to_date(study, read_lock(ledger, name)))
    for lock in locks:  # only now does the head stand still
        with _warning_of_failure(lock.name):
            _write_report(study, lock, analysis=None, by_problem=None)


def require_verdict(ledger: Ledger, plan: str) -> None:
    if not ledger.verdicts(plan):
        raise UsageError(f"{plan} has no verdict to report yet. Get one: harness run {plan}")


def has_tables_by_problem(ledger: Ledger, plan: str) -> bool:
    """Whether a plan's report holds the tables with a row for each problem, as a first report does."""
    recorded = ledger.recorded_files(plan)
    return REPORT_NAME not in recorded or any(name.endswith("-by-problem.csv") for name in recorded)


@contextmanager
def _warning_of_failure(plan: str) -> Iterator[None]:
    try:
        yield
    except HarnessError as error:
        note(f"warning: the report of {plan} was not brought up to date: {error}")


def _brought_up_to_date(study: Study, lock: Lock) -> Lock:
    recorded = Ledger.read(study).recorded_files(lock.name)
    sources = {name: digest for name, digest in recorded.items() if not is_rendered(name)}
    if findings := digest_findings(study, study.reports(lock.name), sources):
        raise refusal(findings, "The report was not written. Restore the file, or let `harness run` make it again.")
    lock = record_upgrade(study, lock)
    correct_results(study, lock)
    return lock


def _write_report(study: Study, lock: Lock, analysis: Analysis | None, by_problem: bool | None) -> None:
    """Write the files that have changed, remove those that the report no longer has, and record both."""
    from harness.report.render import render  # it loads matplotlib, which a run that only collects has no use for

    folder = study.reports(lock.name)
    with writing(study) as ledger:
        recorded = ledger.recorded_files(lock.name)
        if by_problem is None:
            by_problem = has_tables_by_problem(ledger, lock.name)
        results = read_results(ledger, lock, analysis)
        files = render(ledger, lock, results, by_problem=by_problem, figures=_current_figures(ledger, lock.name))
        digests = {name: content_digest(content, Path(name).suffix) for name, content in files.items()}
        for name, content in files.items():
            if file_digest(folder / name) != digests[name]:
                write_atomically(folder / name, content)
        for name in set(filter(is_rendered, recorded)) - files.keys():
            if not digest_findings(study, folder, {name: recorded[name]}):
                (folder / name).unlink()
            digests[name] = ""
        if new := {name: digest for name, digest in digests.items() if digest != recorded.get(name)}:
            prose = f"Rendered {markdown(study.relative(folder / REPORT_NAME))}, report.html, figures and tables."
            ledger.append("report", lock.name, f"Report of {markdown(lock.name)}", prose, {}, new)


def _current_figures(ledger: Ledger, plan: str) -> dict[str, bytes]:
    """Read the stored figures, if they are intact and neither results nor code have changed since they were drawn."""
    kinds = [entry.kind for entry in ledger.entries if entry.plan == plan]
    since_last_change = takewhile(lambda kind: kind in _DRAW_NOTHING_NEW, reversed(kinds))
    figures = {name: digest for name, digest in ledger.recorded_files(plan).items() if name.startswith("figures/")}
    folder = ledger.study.reports(plan)
    if "report" not in since_last_change or digest_findings(ledger.study, folder, figures):
        return {}
    return {name: (folder / name).read_bytes() for name in figures}
