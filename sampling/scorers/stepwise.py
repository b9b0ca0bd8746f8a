"""Guidance by a process reward model."""

from collections.abc import Sequence
from dataclasses import dataclass

from sampling.chains import Chains, Rollout
from sampling.jobs import Job, scored
from sampling.scorers.protocol import Prm, Solution


@dataclass(frozen=True, slots=True)
class Stepwise:
    """Scores a prefix by aggregating its steps' scores. A chain that ran out of tokens has no answer, and scores 0."""

    prm: Prm
    segmentation: str
    aggregation: str

    def __call__(self, chains: Chains, nodes: Sequence[Rollout]) -> Job[list[float]]:
        texts = [chains.text(node.chain) if node.finish in ("cut", "stop") else "" for node in nodes]
        results = yield from scored(self.prm, [Solution.of(chains.question, text, self.segmentation) for text in texts])
        for node, result in zip(nodes, results, strict=True):
            node.scorer_tokens = result.tokens
            node.overflowed = result.overflowed
        return [result.aggregated(self.aggregation) for result in results]
