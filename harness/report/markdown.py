"""reports/PLAN/report.md."""

import json
from pathlib import Path

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness.criteria.disclosures import SIMULATED_NOTICE
from harness.criteria.verdict import verdict_file
from harness.errors import UsageError
from harness.evidence import Evidence, published_roles
from harness.files import content_digest, write_atomically
from harness.findings import digest_findings, refusal
from harness.plan.ledger import Ledger, writing
from harness.plan.lock import Lock
from harness.plan.locking import pin_in_words
from harness.plan.sentences import statements
from harness.plan.siblings import sibling_notices
from harness.report import sheets
from harness.study import Study
from harness.text import markdown

REPORT_NAME = "report.md"


def publish_report(study: Study, lock: Lock) -> Path:
    """Render from the recorded verdicts, and record the digest if it is new."""
    path = study.reports(lock.name) / REPORT_NAME
    with writing(study) as ledger:
        recorded = ledger.recorded_files(lock.name)
        if not recorded:
            raise UsageError(f"{lock.name} has no verdict to report yet. Get one: harness run {lock.name}")
        sources = {name: digest for name, digest in recorded.items() if name != REPORT_NAME}
        if findings := digest_findings(study, path.parent, sources):
            raise refusal(findings, "The report was not written. Restore the file, or let `harness run` make it again.")
        content = _render(ledger, lock).encode()
        write_atomically(path, content)
        if (digest := content_digest(content, path.suffix)) != recorded.get(REPORT_NAME):
            prose = f"Rendered {markdown(study.relative(path))}."
            ledger.append("report", lock.name, f"Report of {markdown(lock.name)}", prose, {}, {REPORT_NAME: digest})
    return path


def _render(ledger: Ledger, lock: Lock) -> str:
    reports, entries = ledger.study.reports(lock.name), ledger.verdicts(lock.name)
    verdicts = {name: json.loads((reports / verdict_file(name)).read_bytes()) for name in sorted(entries)}
    evidence = Evidence.read(ledger.study, lock.name, published_roles(ledger.recorded_files(lock.name)))
    units = pd.concat([listing.assign(role=role) for role, listing in evidence.units.items()])
    disclosures = [line for verdict in verdicts.values() for line in verdict["disclosures"] if line != SIMULATED_NOTICE]
    disclosures += [
        f"Criterion {name} was decided by analysis code that differs from the locked code."
        for name, entry in entries.items()
        if entry.body["code"]["analysis"] != lock.pins.code["analysis"]
    ]
    disclosures = sibling_notices(ledger, lock) + disclosures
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
        units=units,
        pin_in_words=pin_in_words,
        setups=units[["engine", "version", "device", "dtype"]].drop_duplicates().to_numpy().tolist(),
    )
