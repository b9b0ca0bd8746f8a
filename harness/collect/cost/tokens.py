"""The tokens that a unit is expected to take on one problem, from the distribution of its cell's chain lengths."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, inf
from statistics import fmean
from typing import NamedTuple

from harness.lock.lock import Lock
from harness.lock.units import GUIDED_ROLES, TREE_ROLES, OracleSearch, Scores, Search, Unit
from harness.plan.guidance import BASELINE, AgreementSearch, Beam, Candidate
from sampling.depths import Depth
from sampling.search import Shape

_TIED_FOR_BEST = 0.4  # about this share of the oracle's last nodes, since a few probes give few distinct scores


class Spending(NamedTuple):
    generated: float
    charged: float  # what the baseline must cover
    read: float = 0  # by a PRM, as it computes them
    read_once: float = 0  # with each shared prefix counted once, as they are charged


@dataclass(frozen=True, slots=True)
class ChainModel:
    lengths: Sequence[float]  # equally likely
    step_tokens: float

    @property
    def mean(self) -> float:
        return fmean(self.lengths)

    def beyond(self, offset: float) -> float:
        """The mean cost of finishing a prefix cut there; one that has ended costs nothing."""
        return fmean(max(0.0, length - offset) for length in self.lengths)

    def offset(self, depth: Depth, segmentation: str) -> float:
        goal = depth.goal(segmentation, self.mean)
        return goal if isinstance(goal, int) else depth.amount * self.step_tokens


def spending(lock: Lock, unit: Unit, chains: ChainModel) -> Spending:
    plan, work = lock.plan, unit.work
    if unit.role in TREE_ROLES:
        tree = plan.tree(unit.role)
        cuts = set(_offsets(lock, unit, tree.depths, chains))
        total = tree.roots * (
            chains.mean - chains.beyond(max(cuts)) + tree.continuations * sum(map(chains.beyond, cuts))
        )
        return Spending(total, total)
    if isinstance(work, Scores):
        source = unit.needs[0]
        read = spending(lock, source, chains).generated
        if source.role in TREE_ROLES:
            cuts = set(_offsets(lock, unit, plan.tree("oracle").depths, chains))
            read = plan.oracle.roots * sum(chains.mean - chains.beyond(cut) for cut in cuts)
        return Spending(0, 0, read, read)
    if unit.arm == BASELINE and unit.role in GUIDED_ROLES:
        total = max(_to_cover(lock, rival, chains) for rival in unit.needs if rival.role == unit.role) + chains.mean / 2
        return Spending(total, total)

    free = Spending(unit.chains * chains.mean, unit.chains * chains.mean)
    if isinstance(work, OracleSearch):
        free = _oracle_search(lock, unit, work, chains)
    elif isinstance(work, Search):
        tried = [
            _search(lock, unit, work.method, each, chains)
            for each in ([work.candidate] if work.candidate else work.method.candidates())
        ]
        free = Spending(*map(fmean, zip(*tried, strict=True)))
    share = min(1.0, _budget(lock, unit, chains) / free.charged)
    return Spending(*(share * part for part in free))


def _offsets(lock: Lock, unit: Unit, depths: Sequence[Depth], chains: ChainModel) -> list[float]:
    return [chains.offset(depth, lock.plan.segmentation(unit.dataset)) for depth in depths]


def _budget(lock: Lock, unit: Unit, chains: ChainModel) -> float:
    budget = lock.plan.budget(unit.model, unit.dataset)
    return budget.amount * (chains.mean if budget.relative else 1) if unit.role in GUIDED_ROLES else inf


def _to_cover(lock: Lock, rival: Unit, chains: ChainModel) -> float:
    own = spending(lock, rival if rival.sampled else rival.needs[0], chains).charged
    size = lock.relative_size(rival.scorer, rival.model) if rival.scorer else None
    with_scorer = own + (size or 0) * spending(lock, rival, chains).read_once
    return with_scorer if with_scorer <= lock.plan.baseline_limit * own else own


def _stages(shape: Shape, cuts: Sequence[float], chains: ChainModel) -> tuple[float, list[int]]:
    """The tokens of all nodes, and the number of nodes at each stage."""
    widths = [shape.survivors(level) * shape.children if level else shape.roots for level in range(len(cuts))]
    left = [chains.mean, *map(chains.beyond, cuts)]
    return sum(width * (left[level] - left[level + 1]) for level, width in enumerate(widths)), widths


def _read(widths: Sequence[int], cuts: Sequence[float], chains: ChainModel) -> float:
    """A PRM reads each node from its start, as long as its parent was still going."""
    return sum(
        width * fmean(min(length, cut) * (length > before) for length in chains.lengths)
        for width, before, cut in zip(widths, [0, *cuts], cuts, strict=False)
    )


def _search(
    lock: Lock, unit: Unit, method: AgreementSearch | Beam, candidate: Candidate, chains: ChainModel
) -> Spending:
    shape = Shape(method.roots, candidate.keep)
    if isinstance(method, AgreementSearch):
        cuts = _offsets(lock, unit, method.depths, chains)
        nodes, widths = _stages(shape, cuts, chains)
        probes = sum(width * method.probes * chains.beyond(cut) for width, cut in zip(widths, cuts, strict=True))
        return Spending(*[nodes + probes + chains.beyond(cuts[-1])] * 2)
    stride = method.steps_per_round * chains.step_tokens
    cuts = [stride * (done + 1) for done in range(min(method.rounds, ceil(max(chains.lengths) / stride)))]
    nodes, widths = _stages(shape, cuts, chains)
    total = nodes + shape.keep * chains.beyond(cuts[-1])
    return Spending(total, total, _read([*widths, shape.keep], [*cuts, inf], chains), total)


def _oracle_search(lock: Lock, unit: Unit, work: OracleSearch, chains: ChainModel) -> Spending:
    settings = lock.plan.headroom
    assert settings
    cuts = _offsets(lock, unit, settings.depths, chains)
    nodes, widths = _stages(Shape(settings.roots, settings.keep, work.kind == "halving"), cuts, chains)
    rest, held_out = chains.beyond(cuts[-1]), settings.continuations // 2
    if work.scorer:
        return Spending(nodes + held_out * rest, nodes + rest, _read(widths, cuts, chains), nodes)
    selecting = (settings.continuations - held_out) * sum(
        w * chains.beyond(cut) for w, cut in zip(widths, cuts, strict=True)
    )
    return Spending(nodes + selecting + max(1, _TIED_FOR_BEST * widths[-1]) * held_out * rest, nodes + rest)
