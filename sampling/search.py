"""The survivors-only search, in which only the best prefixes at one stage grow children to the next, and its uses."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import TypeAlias

from sampling.chains import Branch, Chains, Rollout
from sampling.depths import Goal
from sampling.jobs import Job
from sampling.seeds import derive_seed

Guide: TypeAlias = Callable[[Chains, Sequence[Rollout]], Job[list[float]]]


@dataclass(frozen=True, slots=True)
class Shape:
    """A beam keeps `keep` and grows back to about `roots`. Successive halving keeps half and grows each once."""

    roots: int
    keep: int = 1
    halving: bool = False

    def survivors(self, level: int) -> int:
        return ceil(self.roots / 2**level) if self.halving else self.keep

    @property
    def children(self) -> int:
        return 1 if self.halving else ceil(self.roots / self.keep)


def search(chains: Chains, guide: Guide, stages: Iterable[Goal], shape: Shape) -> Job[list[Rollout]]:
    """The nodes of the last stage that the budget reached, best first. Ties fall in a seeded random order.

    A finished node is carried on as its own only child. Enough of the budget to finish one chain is left over, but
    never more than half of it.
    """
    nodes: list[Rollout] = []
    carried: list[Rollout] = []
    parents: list[Rollout | None] = [None] * shape.roots
    for level, stage in enumerate(stages, 1):
        shortest = min(len(parent.chain) if parent else 0 for parent in parents)
        chains.reserve = min(chains.limit - shortest, chains.budget // 2, chains.ample)
        branches = [Branch(f"s{level}/n{index}", parent, goals=[stage]) for index, parent in enumerate(parents)]
        if not (grown := (yield from chains.grow("node", branches))):
            break
        yield from _score(chains, guide, grown)
        nodes = sorted(carried + grown, key=lambda node: (-(node.score or 0.0), derive_seed(node.seed, "tie", level)))
        survivors = nodes[: shape.survivors(level)]
        carried = [node for node in survivors if node.finish != "cut"]
        parents = [node for node in survivors if node.finish == "cut" for _ in range(shape.children)]
        if not parents:
            break
    chains.reserve = 0
    return nodes


def finish_best(chains: Chains, guide: Guide, stages: Iterable[Goal], shape: Shape) -> Job[None]:
    """Answer with a fresh continuation of the best node, never with a probe that steered."""
    best = (yield from search(chains, guide, stages, shape))[0]
    if best.finish == "cut":
        [best] = yield from chains.complete("node", [Branch("end/n0", best)])
    best.chosen = True


def beam(chains: Chains, guide: Guide, stages: Iterable[Goal], shape: Shape) -> Job[None]:
    """Finish the last survivors, and offer every chain that ended, pruned or not, once."""
    survivors = (yield from search(chains, guide, stages, shape))[: shape.keep]
    branches = [Branch(f"end/n{index}", node) for index, node in enumerate(survivors) if node.finish == "cut"]
    yield from _score(chains, guide, (yield from chains.complete("node", branches)))
    for node in chains.rollouts:
        node.chosen = node.finish != "cut"


def evaluate_best(chains: Chains, guide: Guide, stages: Iterable[Goal], shape: Shape, held_out: int) -> Job[None]:
    """Give each node that ties for best `held_out` continuations, which are sampled only once steering is over.

    Each may use what is left of the budget, as the one continuation of a real search could.
    """
    nodes = yield from search(chains, guide, stages, shape)
    best = [node for node in nodes if node.score == nodes[0].score]
    for node in best:
        node.chosen = True
    branches = [Branch(f"{n.place}/p{2 * i + 1}", n) for n in best if n.finish == "cut" for i in range(held_out)]
    yield from chains.grow("held_out", branches, most=chains.available)


def _score(chains: Chains, guide: Guide, nodes: Sequence[Rollout]) -> Job[None]:
    for node, score in zip(nodes, (yield from guide(chains, nodes)), strict=True):
        node.score = score
