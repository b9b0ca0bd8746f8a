"""The table of corrections: every fault of an earlier release that gave a wrong result.

A correction reaches every stored study. To add one, mend the code, append a row with the next number, and repeat its
sentence in CHANGELOG.md. A row is never changed or removed, since ledgers cite its number.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Part = Literal[
    "a",
    "b",
    "c",
    "analysis",
    "checkup",
    "evidence",
    "math checker",
    "choice checker",
    "code checker",
    "integer checker",
    "sampling",
    "loader",
    "default",
]


@dataclass(frozen=True, slots=True)
class Correction:
    number: int
    sentence: str  # for users: what was wrong
    parts: tuple[Part, ...]  # all that it can change
    defaults: tuple[str, ...] = ()  # for the part "default": the plan's fields, such as "sampling.max_tokens"

    def __str__(self) -> str:
        return f"Correction {self.number}: {self.sentence}"


CORRECTIONS: list[Correction] = []


def current_revision() -> int:
    """Return this release's revision, which is the number of its last correction."""
    return CORRECTIONS[-1].number if CORRECTIONS else 0


def corrections_after(revision: int, parts: Iterable[str] | None = None) -> list[Correction]:
    """List the corrections that a release of `revision` lacked: all of them, or those that touch one of `parts`."""
    later = [correction for correction in CORRECTIONS if correction.number > revision]
    if parts is None:
        return later
    wanted = set(parts)
    return [correction for correction in later if wanted.intersection(correction.parts)]


def checker_part(checker: str) -> str:
    return f"{checker} checker"


def numbers_in_words(numbers: Iterable[int]) -> str:
    """Name corrections by their numbers, as in "correction 2" or "corrections 2, 3"."""
    listed = [str(number) for number in numbers]
    noun = "correction" if len(listed) == 1 else "corrections"
    return f"{noun} {', '.join(listed)}"
