"""Whole-number answers on a line `Answer: N`, as the arithmetic benchmark asks."""

import re
from collections.abc import Sequence

from sampling.checkers.protocol import Grade

# The first such line counts: a model that runs on invents further questions and answers them too.
_ANSWER = re.compile(
    r"\banswer(?: is)?[*:= ]{1,8}(?:\$|\\boxed\{|`){0,2}(-?[0-9]{1,3}(?:,[0-9]{3}){1,9}|-?[0-9]{1,40})(?:\.0+)?"
    r"(?![0-9]|[.,/][0-9]| ?[-+*/=] ?[0-9])",
    re.IGNORECASE,
)


class IntegerChecker:
    def answers(self, responses: Sequence[str]) -> list[str | None]:
        matches = (_ANSWER.search(response) for response in responses)
        return [str(int(match[1].replace(",", ""))) if match else None for match in matches]

    def grade(self, gold: str, responses: Sequence[str]) -> list[Grade]:
        return [
            Grade(answer == gold, answer, "no answer" if answer is None else "equal" if answer == gold else "different")
            for answer in self.answers(responses)
        ]

    def pool(self, answers: Sequence[str | None]) -> list[int | None]:
        numbers: dict[str, int] = {}
        return [None if answer is None else numbers.setdefault(answer, len(numbers)) for answer in answers]
