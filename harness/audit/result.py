"""What an audit found, what it checked and what it could not."""

from dataclasses import dataclass, field

from harness.lock.ledger.findings import Finding
from harness.verdict.criteria.document import RecordedVerdict


@dataclass(frozen=True, slots=True, kw_only=True)
class AmendedVerdict:
    """A criterion's verdict under an amendment that followed a look at its outcomes."""

    amendment: int
    verdict: str | None  # None if it cannot be computed


@dataclass(slots=True, kw_only=True)
class AuditedVerdict:
    """A criterion's headline verdict, as its evidence gives it by the current rule."""

    plan: str
    criterion: str
    verdict: str | None  # None if it cannot be computed
    simulated: bool
    amended: list[AmendedVerdict] = field(default_factory=list)
    recorded: RecordedVerdict | None = None  # the verdict as first recorded, where a correction touches it
    matches: bool = False  # it was computed again, and every figure came out as on record


@dataclass(slots=True)
class Audit:
    head: str
    findings: list[Finding]
    verdicts: list[AuditedVerdict] = field(default_factory=list)
    disclosures: list[str] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    head_in_report: str | None = None  # the hash that the last report states, which is earlier if it is not current
    uncorrected: list[str] = field(default_factory=list)  # plans that a correction has yet to reach
    graded_otherwise: list[str] = field(default_factory=list)  # plans whose grades a changed checker contradicts
