"""The recorded results that a report shows."""

import json
from dataclasses import dataclass
from typing import Any

from harness.analysis.results import Analysis, analysis_file
from harness.criteria.verdict import verdict_file
from harness.evidence import published_roles, read_evidence
from harness.plan.ledger import Ledger
from harness.plan.lock import Lock

Verdict = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Results:
    headlines: dict[str, Verdict]
    amended: list[Verdict]  # under amendments that came after unblinding
    source: Analysis
    secondary: dict[str, Any] | None


def read_results(ledger: Ledger, lock: Lock, analysis: Analysis | None) -> Results:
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


def stating_version(lock: Lock, criterion: str) -> Lock:
    """The version whose rule is the headline's, or else the last that has the criterion at all."""
    return next(v for v in (lock.blind(criterion), *reversed(lock.versions)) if criterion in v.plan.criteria.names)
