"""What a criterion hands back."""

from dataclasses import dataclass
from typing import Any

from estimators.verdict import Verdict
from harness.store.evidence.evidence import Evidence
from harness.verdict.criteria.statistics import Statistics


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    verdict: Verdict
    reasons: list[str]
    statistics: Statistics | None  # None where the grid was never completed
    disclosures: list[str]
    calibration: dict[str, Any] | None = None  # the JSON from which a checkup forecasts a gain


def generated_tokens(evidence: Evidence) -> int:
    return sum(int(tables.units["tokens"].sum()) for tables in evidence.values())
