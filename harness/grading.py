"""A benchmark's problems with their checker, and the grades of a unit's rollouts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from harness.errors import HarnessError
from harness.plan.lock import Lock
from harness.plan.pinning import as_posed, pinned_problems
from harness.plan.subjects import Benchmark
from sampling.benchmarks.protocol import Problem
from sampling.chains import Rollout
from sampling.checkers.catalogue import open_checker
from sampling.checkers.protocol import Checker, Grade
from sampling.jobs import Job, aside
from sampling.seeds import derive_seed

LONG_TEXT = 200  # characters; shorter texts are often equal by chance
Row = tuple[object, ...]
UNFINISHED = {"length": Grade(False, None, "ran out of tokens"), "budget": Grade(False, None, "ran out of budget")}


@dataclass(frozen=True, slots=True)
class Task:
    problems: Mapping[str, Problem]
    checker: Checker
    _failed: set[object] = field(default_factory=set)  # problems of the units in a row on which no check worked

    @classmethod
    def open(cls, root: Path, lock: Lock, benchmark: Benchmark, *, unsafe_no_sandbox: bool) -> "Task":
        problems = pinned_problems(root, benchmark, lock.pins.benchmarks[benchmark.name])
        problems = {name: as_posed(lock.plan, problem) for name, problem in problems.items()}
        return cls(problems, open_checker(lock.plan.checker(benchmark.name), unsafe_no_sandbox=unsafe_no_sandbox))

    def grade_rows(self, rollouts: Mapping[str, Sequence[Rollout]], *, pool_programs: bool) -> Job[list[Row]]:
        """Rows of the grades table. A checker that fails on everything is broken, and its grades are not kept."""
        rows: list[Row] = []
        for problem, each in rollouts.items():
            rows += yield from aside(partial(self._rows, self.problems[problem], each, pool_programs))
        checked = [row for row in rows if row[5] not in [grade.reason for grade in UNFINISHED.values()]]
        if any(row[2] is not None for row in checked):
            self._failed.clear()
        else:
            self._failed.update(row[0] for row in checked)
        if checked and len(self._failed) > 1:
            raise HarnessError(f"the checker failed on every response of a unit: {checked[0][-1]}")
        return rows

    def _rows(self, problem: Problem, rollouts: Sequence[Rollout], pool_programs: bool) -> list[Row]:
        ended = [rollout for rollout in rollouts if rollout.finish != "cut"]
        checked = iter(self.checker.grade(problem.full_gold(), [r.text or "" for r in ended if r.finish == "stop"]))
        grades = [next(checked) if rollout.finish == "stop" else UNFINISHED[rollout.finish] for rollout in ended]
        answers = [grade.answer for grade in grades]
        pooled = self.checker.votes or pool_programs
        votes = self.checker.pool(answers, problem.public) if pooled else [None] * len(answers)
        return [
            (problem.id, rollout.place, grade.correct, grade.answer, vote, grade.reason, _fingerprint(rollout))
            for rollout, grade, vote in zip(ended, grades, votes, strict=True)
        ]


def _fingerprint(rollout: Rollout) -> int | None:
    return derive_seed(ascii(rollout.text)) if len(rollout.text or "") >= LONG_TEXT else None
