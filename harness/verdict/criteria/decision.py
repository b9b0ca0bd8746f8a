"""What a criterion hands back."""

from dataclasses import dataclass
from typing import Any

from estimators.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Decision:
    verdict: Verdict
    reasons: list[str]
    statistics: dict[str, Any]
    disclosures: list[str]
    calibration: dict[str, Any] | None = None  # what a checkup needs to forecast a gain
