"""Three generated tasks, whose problems are divided among their uses by a hash of the question."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from random import Random

STEPS = 8
ANSWER = "Answer: "
NUMBERS = range(11)
EVALUATION = ("study", "pilot", "processbench")
HELD_OUT = (*EVALUATION, *(f"rehearsal-{part}" for part in EVALUATION), "validation")
_BUCKETS = 32  # one for each held-out part, and the rest for training
_MOST_RESTATEMENTS = 4


@dataclass(frozen=True, slots=True)
class Task:
    sign: str
    values: range
    operands: range
    step: Callable[[int, int], int]


TASKS = {
    "sums": Task(sign="+", values=range(10), operands=range(1, 6), step=lambda value, operand: (value + operand) % 10),
    "products": Task(
        sign="*", values=range(1, 11), operands=range(2, 6), step=lambda value, operand: value * operand % 11
    ),
    "gaps": Task(sign="~", values=range(10), operands=range(4, 10), step=lambda value, operand: abs(value - operand)),
}


@dataclass(frozen=True, slots=True)
class Problem:
    task: Task
    start: int
    operands: tuple[int, ...]

    @property
    def question(self) -> str:
        return "".join(f"{self.task.sign}{operand} " for operand in self.operands) + f"from {self.start}"

    @property
    def values(self) -> list[int]:
        """The running value after each step."""
        return list(accumulate(self.operands, self.task.step, initial=self.start))[1:]

    @property
    def answer(self) -> str:
        return str(self.values[-1])


def part_of(question: str) -> str:
    """Name the use that a question is kept for. No seed enters, so no run can train on what another evaluates."""
    bucket = hashlib.sha256(question.encode()).digest()[0] % _BUCKETS
    return HELD_OUT[bucket] if bucket < len(HELD_OUT) else "training"


def draw(task: str, part: str, random: Random) -> Problem:
    kind = TASKS[task]
    while True:
        problem = Problem(
            task=kind, start=random.choice(kind.values), operands=tuple(random.choices(kind.operands, k=STEPS))
        )
        if part_of(problem.question) == part:
            return problem


def distinct(task: str, part: str, count: int, random: Random) -> list[Problem]:
    found: dict[Problem, None] = {}
    while len(found) < count:
        found[draw(task, part, random)] = None
    return list(found)


def solution(problem: Problem, restating: float, random: Random) -> list[str]:
    """Write the lines of a right solution.

    So that lengths vary, each further line restates the result with chance `restating`.
    """
    lines = [str(value) for value in problem.values]
    while len(lines) < STEPS + _MOST_RESTATEMENTS and random.random() < restating:
        lines.append(lines[-1])
    return [*lines, ANSWER + lines[-1]]


@dataclass(frozen=True, slots=True)
class Attempt:
    """A solution that may slip, and that carries on from a slip as if it were right."""

    problem: Problem
    written: tuple[int, ...]
    due: tuple[int, ...]  # given the line before

    @property
    def lines(self) -> list[str]:
        return [*map(str, self.written[:-1]), f"{ANSWER}{self.written[-1]}"]

    @property
    def first_error(self) -> int:
        """The index of the first line that slips, or -1 if none does, as in ProcessBench."""
        return next((line for line, due in enumerate(self.due) if self.written[line] != due), -1)


def attempt(problem: Problem, slipping: float, random: Random) -> Attempt:
    value = problem.start
    written: list[int] = []
    due: list[int] = []
    for line in range(len(solution(problem, 0.5, random))):
        if line < STEPS:
            value = problem.task.step(value, problem.operands[line])
        due.append(value)
        if random.random() < slipping:
            value = random.choice([other for other in problem.task.values if other != value])
        written.append(value)
    return Attempt(problem=problem, written=tuple(written), due=tuple(due))
