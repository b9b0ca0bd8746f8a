"""reports/PLAN/report.md and report.html, with their figures and tables."""

from pathlib import Path

from harness.analysis.results import Analysis
from harness.errors import UsageError
from harness.files import content_digest, file_digest, write_atomically
from harness.findings import digest_findings, refusal
from harness.plan.ledger import writing
from harness.plan.lock import Lock
from harness.recorded import is_rendered
from harness.report.results import read_results
from harness.study import Study
from harness.text import markdown

REPORT_NAME = "report.md"


def publish_report(study: Study, lock: Lock, analysis: Analysis | None = None, *, by_problem: bool = True) -> Path:
    """Render from the recorded results, and record the digests that are new. `analysis` saves reading them again."""
    from harness.report.render import render  # it loads matplotlib, which a run that only collects has no use for

    folder = study.reports(lock.name)
    with writing(study) as ledger:
        recorded = ledger.recorded_files(lock.name)
        if not ledger.verdicts(lock.name):
            raise UsageError(f"{lock.name} has no verdict to report yet. Get one: harness run {lock.name}")
        sources = {name: digest for name, digest in recorded.items() if not is_rendered(name)}
        if findings := digest_findings(study, folder, sources):
            raise refusal(findings, "The report was not written. Restore the file, or let `harness run` make it again.")
        files = render(ledger, lock, read_results(ledger, lock, analysis), by_problem=by_problem)
        digests = {name: content_digest(content, Path(name).suffix) for name, content in files.items()}
        for name, content in files.items():
            if file_digest(folder / name) != digests[name]:
                write_atomically(folder / name, content)
        for name in recorded.keys() - sources.keys() - files.keys():
            if not digest_findings(study, folder, {name: recorded[name]}):
                (folder / name).unlink()
            digests[name] = ""
        if new := {name: digest for name, digest in digests.items() if digest != recorded.get(name)}:
            prose = f"Rendered {markdown(study.relative(folder / REPORT_NAME))}, report.html, figures and tables."
            ledger.append("report", lock.name, f"Report of {markdown(lock.name)}", prose, {}, new)
    return folder / REPORT_NAME
