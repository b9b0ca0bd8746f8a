"""Label-free guidance: a prefix is good if its continuations agree with each other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sampling.chains import Branch, Chains, Rollout
from sampling.checkers.protocol import Checker
from sampling.jobs import Job, aside


@dataclass(frozen=True, slots=True)
class Agreement:
    """Scores a prefix by the share of its probes that give their most common answer.

    A probe is a continuation of the prefix, and is charged to the budget.
    """

    checker: Checker
    probes: int
    public: str = ""  # the tests on whose inputs programs are compared

    def __call__(self, chains: Chains, nodes: Sequence[Rollout]) -> Job[list[float]]:
        unfinished = [node for node in nodes if node.finish == "cut"]
        branches = [Branch(f"{node.place}/p{index}", node) for index in range(self.probes) for node in unfinished]
        grown = yield from chains.grow("probe", branches)
        probes = []
        for node in nodes:
            if node.finish == "cut":
                probes.append([probe for probe in grown if probe.parent == node.place])
            else:
                probes.append([node])  # a finished node's probes would all be itself
        return (yield from aside(lambda: [self._agreeing(each) / len(each) for each in probes]))

    def _agreeing(self, probes: Sequence[Rollout]) -> int:
        answers = self.checker.answers([probe.text or "" for probe in probes if probe.finish == "stop"])
        votes = Counter(vote for vote in self.checker.pool(answers, self.public) if vote is not None)
        return max(votes.values(), default=0)
