"""reports/PLAN/report.md."""

import json
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.analysis.results import ANALYSIS_FILE, Analysis
from harness.criteria.disclosures import SIMULATED_NOTICE
from harness.criteria.verdict import verdict_file
from harness.errors import UsageError
from harness.evidence import published_roles, read_evidence
from harness.files import file_digest, json_text, write_atomically
from harness.findings import digest_findings, refusal
from harness.plan.ledger import Ledger, writing
from harness.plan.lock import Lock
from harness.plan.locking import pin_in_words, scorer_in_words
from harness.plan.sentences import NO_POWER, statements
from harness.plan.siblings import sibling_notices
from harness.planning.sheets import power_lines, power_sheets
from harness.report import analysis_sheets, sheets
from harness.report.exports import csv_text
from harness.study import Study
from harness.text import markdown
from harness.units import ROLES

REPORT_NAME = "report.md"


def is_rendered(name: str) -> bool:
    """Whether a file under reports/PLAN only shows what the others hold, so that it may be rendered anew."""
    return name.startswith(("report.", "tables/", "figures/", "calibration."))


def publish_report(study: Study, lock: Lock, analysis: Analysis | None = None) -> Path:
    """Render from the recorded results, and record the digests that are new."""
    folder = study.reports(lock.name)
    with writing(study) as ledger:
        recorded = ledger.recorded_files(lock.name)
        if not recorded:
            raise UsageError(f"{lock.name} has no verdict to report yet. Get one: harness run {lock.name}")
        sources = {name: digest for name, digest in recorded.items() if not is_rendered(name)}
        if findings := digest_findings(study, folder, sources):
            raise refusal(findings, "The report was not written. Restore the file, or let `harness run` make it again.")
        analysis = analysis or Analysis(lock, read_evidence(study, lock, published_roles(lock, recorded)))
        tables = analysis.by_problem()
        files = {f"tables/{name}-by-problem.csv": csv_text(table) for name, table in tables.items()}
        verdicts = {
            name: json.loads((folder / verdict_file(name)).read_bytes()) for name in sorted(ledger.verdicts(lock.name))
        }
        files[REPORT_NAME] = _render(ledger, analysis, verdicts, sorted(files))
        if calibration := verdicts.get("a", {}).get("calibration"):
            files["calibration.json"] = json_text(calibration)
        for name, text in files.items():
            write_atomically(folder / name, text.encode())
        if new := {name: d for name in files if (d := file_digest(folder / name) or "") != recorded.get(name)}:
            prose = f"Rendered {markdown(study.relative(folder / REPORT_NAME))} and its tables."
            ledger.append("report", lock.name, f"Report of {markdown(lock.name)}", prose, {}, new)
    return folder / REPORT_NAME


def _render(ledger: Ledger, source: Analysis, verdicts: dict[str, Any], tables: list[str]) -> str:
    lock, evidence = source.lock, source.evidence
    reports, entries = ledger.study.reports(lock.name), ledger.verdicts(lock.name)
    analysis = json.loads((reports / ANALYSIS_FILE).read_bytes()) if ledger.of(lock.name, "analysis") else None
    units = pd.concat([evidence[role].units.assign(role=role) for role in ROLES if role in evidence])
    units = units[units["checker"] != ""]  # the others hold only a PRM's scores
    disclosures = [line for verdict in verdicts.values() for line in verdict["disclosures"] if line != SIMULATED_NOTICE]
    disclosures += [
        f"Criterion {name} was decided by analysis code that differs from the locked code."
        for name, entry in entries.items()
        if entry.body["code"]["analysis"] != lock.pins.code["analysis"]
    ]
    disclosures = sibling_notices(ledger, lock) + disclosures + [NO_POWER] * (not lock.pins.power)
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        undefined=StrictUndefined,
        finalize=markdown,  # every value is escaped, so outside text stays text
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("report.md.jinja").render(
        lock=lock,
        notice=SIMULATED_NOTICE,
        statements=statements(lock.plan),
        verdicts=verdicts,
        disclosures=list(dict.fromkeys(disclosures)),
        sheets=sheets,
        secondary=analysis and analysis_sheets.of_analysis(analysis),
        atlas=analysis_sheets.atlas(source.atlas),
        review=(analysis or {}).get("pilot"),
        decisions=ledger.of(lock.name, "decision"),
        analysis_sheets=analysis_sheets,
        tables=tables,
        power_lines=power_lines,
        power_sheets=power_sheets,
        units=units,
        scorer_in_words=scorer_in_words,
        pin_in_words=pin_in_words,
        setups=units[["engine", "version", "device", "dtype"]].drop_duplicates().to_numpy().tolist(),
    )
