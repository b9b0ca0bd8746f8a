"""What an audit found, what it checked and what it could not."""

from dataclasses import dataclass, field
from typing import Any

from harness.findings import Finding


@dataclass(slots=True)
class Audit:
    head: str
    findings: list[Finding]
    verdicts: list[dict[str, Any]] = field(default_factory=list)
    disclosures: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
