"""The shared part of checkers whose answers have one spelling, and so compare as strings."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from sampling.checkers.protocol import NO_ANSWER, Grade


class ExactChecker(ABC):
    votes = True

    @abstractmethod
    def answers(self, responses: Sequence[str]) -> list[str | None]: ...

    @abstractmethod
    def _spell(self, gold: str) -> str:
        """Spell the gold as `answers` would give it. Raises ValueError if it is malformed."""

    def validate_gold(self, gold: str) -> None:
        self._spell(gold)

    def grade(self, gold: str, responses: Sequence[str]) -> list[Grade]:
        answers = self.answers(responses)
        try:
            right = self._spell(gold)
        except ValueError as error:
            return [Grade(correct=None, answer=answer, reason=str(error)) for answer in answers]
        return [
            NO_ANSWER
            if answer is None
            else Grade(correct=answer == right, answer=answer, reason="equal" if answer == right else "different")
            for answer in answers
        ]

    def pool(self, answers: Sequence[str | None], public: str = "") -> list[int | None]:
        numbers: dict[str, int] = {}
        return [None if answer is None else numbers.setdefault(answer, len(numbers)) for answer in answers]

    def close(self) -> None:
        return None
