"""Label-free guidance: a prefix is good if its continuations agree with each other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sampling.chains import Branch, Chains, Rollout
from sampling.checkers.protocol import Checker
from sampling.jobs import Job, aside


@dataclass(frozen=True, slots=True)
class Agreement:
    """Scores a prefix by the share of its probes that give their most common answer. The probes are charged."""

    checker: Checker
    probes: int
    public: str = ""  # the tests on whose inputs programs are compared

    def __call__(self, chains: Chains, nodes: Sequence[Rollout]) -> Job[list[float]]:
        # Probe by probe, so that a budget that runs out has treated the nodes alike.
        branches = [Branch(f"{n.place}/p{i}", n) for i in range(self.probes) for n in nodes if n.finish == "cut"]
        grown = yield from chains.complete("probe", branches)
        going = sum(node.finish == "cut" for node in nodes)
        rounds = sum(probe.finish != "budget" for probe in grown) // going if going else self.probes
        if not rounds:
            return [0.0] * len(nodes)
        # A finished node's probes would all be itself.
        probes = [[p for p in grown if p.parent == n.place][:rounds] if n.finish == "cut" else [n] for n in nodes]
        return (yield from aside(lambda: [self._agreeing(each) / len(each) for each in probes]))

    def _agreeing(self, probes: Sequence[Rollout]) -> int:
        answers = self.checker.answers([probe.text or "" for probe in probes if probe.finish == "stop"])
        votes = Counter(vote for vote in self.checker.pool(answers, self.public) if vote is not None)
        return max(votes.values(), default=0)
