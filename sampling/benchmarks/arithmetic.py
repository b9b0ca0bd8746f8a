"""A generated benchmark of running sums, on which even a 135M model is right about half the time."""

from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, count, pairwise

from sampling.benchmarks.protocol import Problem
from sampling.prompts import Templates
from sampling.seeds import derive_seed

MOST_PROBLEMS = 2000
_EXAMPLES = 4


@dataclass(frozen=True, slots=True)
class Arithmetic:
    steps: int

    def problems(self) -> list[Problem]:
        """Generate distinct problems, none of which is a solved example of the prompt."""
        return [
            Problem(id="+".join(map(str, terms)), question=_question(terms), gold=str(sum(terms)))
            for terms in _sums(self.steps, _EXAMPLES + MOST_PROBLEMS)[_EXAMPLES:]
        ]

    def templates(self) -> Templates:
        solved = []
        for terms in _sums(self.steps, _EXAMPLES):
            lines = [f"{before} + {after - before} = {after}\n" for before, after in pairwise(accumulate(terms))]
            solved.append(f"Q: {_question(terms)}\n{''.join(lines)}Answer: {sum(terms)}\n\n")
        chat = "{question}\nShow each addition on a line of its own, then end with a line `Answer: N`."
        return Templates(chat=chat, few_shot="".join(solved) + "Q: {question}\n", stop=("\n\n",))


@lru_cache(maxsize=16)
def _sums(steps: int, wanted: int) -> tuple[tuple[int, ...], ...]:
    found: dict[tuple[int, ...], None] = {}
    attempts = count()
    while len(found) < min(wanted, 9 ** (steps + 1)):
        attempt = next(attempts)
        found[tuple(1 + derive_seed("arithmetic", attempt, term) % 9 for term in range(steps + 1))] = None
    return tuple(found)


def _question(terms: tuple[int, ...]) -> str:
    return f"Start with {terms[0]}." + "".join(f" Add {term}." for term in terms[1:])
