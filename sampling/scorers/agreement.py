"""Label-free guidance: a prefix is good if its continuations agree with each other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from sampling.chains import Branch, Chains, Job, Rollout
from sampling.checkers.protocol import Checker


@dataclass(frozen=True, slots=True)
class Agreement:
    """Scores a prefix by the share of its probes that give their most common answer. The probes are charged."""

    checker: Checker
    probes: int
    public: str = ""  # the tests on whose inputs programs are compared

    def __call__(self, chains: Chains, nodes: Sequence[Rollout]) -> Job[list[float]]:
        branches = [Branch(f"{n.place}/p{i}", n) for n in nodes if n.finish == "cut" for i in range(self.probes)]
        grown = iter((yield from chains.grow("probe", branches)))
        # A finished node's probes would all be itself.
        return [self._share([next(grown) for _ in range(self.probes)] if n.finish == "cut" else [n]) for n in nodes]

    def _share(self, probes: Sequence[Rollout]) -> float:
        answers = self.checker.answers([probe.text or "" for probe in probes if probe.finish == "stop"])
        votes = Counter(vote for vote in self.checker.pool(answers, self.public) if vote is not None)
        return max(votes.values(), default=0) / len(probes)
