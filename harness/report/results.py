"""The recorded results that a report shows."""

from dataclasses import dataclass
from typing import Any

from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock
from harness.store.evidence.evidence import published_roles, read_evidence
from harness.verdict.analysis.results import Analysis
from harness.verdict.corrected import result_file
from harness.verdict.criteria.document import VerdictDocument
from harness.verdict.publishing import analysis_entry, stored_analysis, stored_verdict


@dataclass(frozen=True, slots=True, kw_only=True)
class Results:
    headlines: dict[str, VerdictDocument]  # by criterion
    amended: list[VerdictDocument]  # under amendments that came after unblinding
    source: Analysis
    secondary: dict[str, Any] | None  # the JSON of analysis.json
    secondary_file: str


def read_results(ledger: Ledger, lock: Lock, analysis: Analysis | None) -> Results:
    """Read a plan's recorded results. Those that decide nothing are of the latest version that has evidence."""
    recorded = ledger.recorded_files(lock.name)
    if analysis is None:
        decided = {entry.body["version"] for entry in ledger.of(lock.name, "verdict") if entry.body["complete"]}
        shown = lock.versions[max(decided, default=lock.version)]
        roles = published_roles(shown, recorded) if decided else []
        analysis = Analysis(shown, read_evidence(ledger.study, shown, roles, recorded))
    headlines = {}
    amended = []
    for entry in ledger.of(lock.name, "verdict"):
        verdict = stored_verdict(ledger, lock.versions[entry.body["version"]], entry)
        assert verdict
        if entry.body["headline"]:
            headlines[entry.body["criterion"]] = verdict
        else:
            amended.append(verdict)
    secondary = analysis_entry(ledger, analysis.lock)
    return Results(
        headlines=headlines,
        amended=amended,
        source=analysis,
        secondary=stored_analysis(ledger, analysis.lock, secondary),
        secondary_file=result_file(analysis.lock, secondary, ledger.standing(secondary).index) if secondary else "",
    )


def stating_version(lock: Lock, criterion: str) -> Lock:
    """Find the version of the plan whose rule a criterion's headline follows, or else the last that has it."""
    versions = [lock.blind(criterion), *reversed(lock.versions)]
    return next(version for version in versions if criterion in version.plan.criteria.names)
