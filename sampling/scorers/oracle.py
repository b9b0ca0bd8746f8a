"""The Monte Carlo oracle: a prefix is as good as its continuations are right. It sees the answer."""

from collections.abc import Sequence
from dataclasses import dataclass

from sampling.chains import Branch, Chains, Rollout
from sampling.checkers.protocol import Checker
from sampling.jobs import Job, aside


@dataclass(frozen=True, slots=True)
class Oracle:
    """Scores a prefix by the share of right answers among its probes, which are continuations of it.

    It uses probes 0, 2, 4, ... and leaves the odd ones for evaluation. None is charged to the budget.
    """

    checker: Checker
    gold: str
    selecting: int

    def __call__(self, chains: Chains, nodes: Sequence[Rollout]) -> Job[list[float]]:
        unfinished = [node for node in nodes if node.finish == "cut"]
        branches = [Branch(f"{node.place}/p{2 * i}", node) for node in unfinished for i in range(self.selecting)]
        grown = iter((yield from chains.grow("selecting", branches)))
        probes = [[next(grown) for _ in range(self.selecting)] if node.finish == "cut" else [node] for node in nodes]
        return (yield from aside(lambda: [self._share_right(each) for each in probes]))

    def _share_right(self, probes: Sequence[Rollout]) -> float:
        """Return the share of right probes. A truncated one is wrong; one that the checker failed on is left out."""
        grades = self.checker.grade(self.gold, [probe.text or "" for probe in probes if probe.finish == "stop"])
        failed = sum(grade.correct is None for grade in grades)
        return sum(grade.correct is True for grade in grades) / max(1, len(probes) - failed)
