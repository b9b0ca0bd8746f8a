"""What every checker promises."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Grade:
    correct: bool
    answer: str | None  # None if the response gives none
    reason: str


class Checker(Protocol):
    def grade(self, gold: str, responses: Sequence[str]) -> list[Grade]:
        """One grade per response."""

    def pool(self, answers: Sequence[str | None]) -> list[int | None]:
        """Number the answers so that equivalent ones share a number. None stays None."""

    def answers(self, responses: Sequence[str]) -> list[str | None]:
        """What each response answers. It needs no label, so guidance may use it."""
