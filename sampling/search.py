"""The survivors-only search: only the best prefixes at one depth grow children to the next."""

from collections.abc import Callable, Sequence
from math import ceil
from typing import TypeAlias

from sampling.chains import Branch, Chains, Job, Rollout
from sampling.depths import Goal
from sampling.seeds import derive_seed

Guide: TypeAlias = Callable[[Chains, Sequence[Rollout]], Job[list[float]]]


def search(chains: Chains, guide: Guide, depths: Sequence[Goal], *, roots: int, keep: int) -> Job[Rollout]:
    """Prune to `keep` at each depth and to one at the last, finish that one, and mark it chosen.

    The answer comes from a fresh continuation, never from one that steered. A finished node is carried on as its own
    only child. Ties fall in a seeded random order.
    """
    nodes = yield from chains.grow("node", [Branch(f"n{root}", goals=depths[:1]) for root in range(roots)])
    for level in range(1, len(depths) + 1):
        next_depth = depths[level : level + 1]
        unscored = [node for node in nodes if node.score is None]
        for node, score in zip(unscored, (yield from guide(chains, unscored)), strict=True):
            node.score = score
        nodes.sort(key=lambda node: (-(node.score or 0.0), derive_seed(node.seed, "tie", level)))
        survivors, children = (nodes[:keep], ceil(roots / keep)) if next_depth else (nodes[:1], 1)
        branches = [
            Branch(f"{node.place}/n{child}", node, goals=next_depth)
            for node in survivors
            if node.finish == "cut"
            for child in range(children)
        ]
        nodes = [node for node in survivors if node.finish != "cut"] + (yield from chains.grow("node", branches))
    nodes[0].chosen = True
    return nodes[0]
