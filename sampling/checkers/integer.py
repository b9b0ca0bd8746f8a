"""Whole-number answers on a line `Answer: N`, as the arithmetic benchmark asks."""

import re
from collections.abc import Sequence

from sampling.checkers.exact import ExactChecker
from sampling.checkers.response import final_answer, with_plain_spaces

_NUMBER = r"-?[0-9]{1,3}(?:,[0-9]{3}){1,9}|-?[0-9]{1,40}"
_GOLD = re.compile(_NUMBER)
_ANSWER = re.compile(
    rf"\banswer(?: is)?[*:= ]{{1,8}}(?:\$|\\boxed\{{|`){{0,2}}({_NUMBER})(?:\.0+)?"
    r"(?![0-9]|[.,/][0-9]| ?[-+*/=] ?[0-9])",
    re.IGNORECASE,
)


def _read(text: str) -> str | None:
    stated = _ANSWER.findall(text)
    return str(int(stated[-1].replace(",", ""))) if stated else None


class IntegerChecker(ExactChecker):
    def answers(self, responses: Sequence[str]) -> list[str | None]:
        return [final_answer(with_plain_spaces(response), _read) for response in responses]

    def _spell(self, gold: str) -> str:
        if not _GOLD.fullmatch(gold.strip()):
            raise ValueError(f"the gold {gold[:60]!r} is not a whole number; correct it or use the math checker")
        return str(int(gold.replace(",", "")))
