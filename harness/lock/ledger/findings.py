"""A file that does not match its record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import IntegrityError
from harness.files import file_digest
from harness.plan.study import Study

_MOST_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Finding:
    file: str
    problem: str
    expected: object = None
    found: object = None

    def __str__(self) -> str:
        if self.expected is None and self.found is None:
            return f"{self.file}: {self.problem}"
        return f"{self.file}: {self.problem} (expected {self.expected}, found {self.found})"


def refusal(findings: Sequence[Finding], remedy: str) -> IntegrityError:
    lines = [f"  {finding}" for finding in findings[:_MOST_SHOWN]]
    if len(findings) > _MOST_SHOWN:
        lines.append(f"  and {len(findings) - _MOST_SHOWN} more; `harness audit` lists them all")
    return IntegrityError("\n".join(["the study does not match its record", *lines, remedy]))


def digest_findings(study: Study, folder: Path, digests: Mapping[str, str], *, may_lack: bool = False) -> list[Finding]:
    """Compare files under `folder` with their recorded digests."""
    findings = []
    for name, expected in digests.items():
        shown = f"{study.relative(folder)}/{name}"
        if Path(name).is_absolute() or ".." in Path(name).parts or "\x00" in name:
            findings.append(Finding(shown, "is recorded under a path that leaves its folder"))
            continue
        found = file_digest(folder / name)
        if found is None and not may_lack:
            findings.append(Finding(shown, "is recorded but missing"))
        elif found not in (None, expected):
            findings.append(Finding(shown, "differs from its recorded digest", expected=expected, found=found))
    return findings
