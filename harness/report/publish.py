"""reports/PLAN/report.md and report.html, with their tables."""

import json
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.analysis.results import Analysis, analysis_file
from harness.criteria.verdict import verdict_file
from harness.errors import UsageError
from harness.evidence import published_roles, read_evidence
from harness.files import file_digest, json_text, write_atomically
from harness.findings import digest_findings, refusal
from harness.plan.ledger import Ledger, writing
from harness.plan.lock import Lock
from harness.recorded import is_rendered
from harness.report.exports import csv_text
from harness.report.page import Page, Results, build_page
from harness.study import Study
from harness.text import markdown, printable

REPORT_NAME = "report.md"


def publish_report(study: Study, lock: Lock, analysis: Analysis | None = None) -> Path:
    """Render from the recorded results, and record the digests that are new. `analysis` saves reading them again."""
    folder = study.reports(lock.name)
    with writing(study) as ledger:
        recorded = ledger.recorded_files(lock.name)
        if not ledger.verdicts(lock.name):
            raise UsageError(f"{lock.name} has no verdict to report yet. Get one: harness run {lock.name}")
        sources = {name: digest for name, digest in recorded.items() if not is_rendered(name)}
        if findings := digest_findings(study, folder, sources):
            raise refusal(findings, "The report was not written. Restore the file, or let `harness run` make it again.")
        results = _results(ledger, lock, analysis)
        files = {
            f"tables/{name}-by-problem.csv": csv_text(table) for name, table in results.source.by_problem().items()
        }
        page = build_page(ledger, lock, results, sorted(files))
        files |= {name: _render(page, name) for name in (REPORT_NAME, "report.html")}
        if calibration := results.headlines.get("a", {}).get("calibration"):
            files["calibration.json"] = json_text(calibration)
        for name, text in files.items():
            write_atomically(folder / name, text.encode())
        digests = {name: file_digest(folder / name) or "" for name in files}
        for name in recorded.keys() - sources.keys() - files.keys():
            if not digest_findings(study, folder, {name: recorded[name]}):
                (folder / name).unlink()
            digests[name] = ""
        if new := {name: digest for name, digest in digests.items() if digest != recorded.get(name)}:
            prose = f"Rendered {markdown(study.relative(folder / REPORT_NAME))}, report.html and their tables."
            ledger.append("report", lock.name, f"Report of {markdown(lock.name)}", prose, {}, new)
    return folder / REPORT_NAME


def _results(ledger: Ledger, lock: Lock, analysis: Analysis | None) -> Results:
    """What decides nothing is shown for the latest version that has evidence."""
    study, recorded = ledger.study, ledger.recorded_files(lock.name)
    folder = study.reports(lock.name)
    if analysis is None:
        decided = {entry.body["version"] for entry in ledger.of(lock.name, "verdict") if entry.body["complete"]}
        shown = lock.versions[max(decided, default=lock.version)]
        analysis = Analysis(shown, read_evidence(study, shown, published_roles(shown, recorded) if decided else []))
    name = analysis_file(analysis.lock)
    results = Results({}, [], analysis, json.loads((folder / name).read_bytes()) if name in recorded else None)
    for entry in ledger.of(lock.name, "verdict"):
        criterion = entry.body["criterion"]
        verdict = json.loads((folder / verdict_file(lock.versions[entry.body["version"]], criterion)).read_bytes())
        if entry.body["headline"]:
            results.headlines[criterion] = verdict
        else:
            results.amended.append(verdict)
    return results


def _render(page: Page, name: str) -> str:
    """Every value is escaped, so outside text stays text."""
    is_html = name.endswith(".html")
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        autoescape=is_html,
        finalize=(lambda value: printable(" ".join(str(value).split()))) if is_html else markdown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(f"{name}.jinja").render(page=page)
