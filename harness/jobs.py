"""What each unit asks of a policy, given the evidence of the units that it needs."""

from collections.abc import Callable, Sequence
from statistics import fmean
from typing import TypeAlias

import pandas as pd

from harness.criteria.cells import realised, reference_length, tuned
from harness.plan.guidance import BASELINE, AgreementSearch, BestOfN
from harness.plan.schema import Plan
from harness.units import TREE_ROLES, Unit
from sampling.chains import Chains, Job
from sampling.checkers.protocol import Checker
from sampling.depths import Depth
from sampling.scorers.agreement import Agreement
from sampling.search import search
from sampling.seeds import derive_seed
from sampling.tree import covering_pool, pool, tree

JobMaker: TypeAlias = Callable[[str, Chains], Job[object]]


def problem_seed(plan: Plan, unit: Unit, problem: str) -> int:
    """The root of a problem's seeds. The lock's hash is no part of it, or rewording a title would redraw the study."""
    return derive_seed(plan.seed, unit.role, unit.model, unit.dataset, problem, unit.arm)


def job_maker(plan: Plan, unit: Unit, checker: Checker, needed: Callable[[str], pd.DataFrame]) -> JobMaker:
    """`needed` gives the evidence, by role, of the units in `unit.needs`."""

    def offsets(depths: Sequence[Depth]) -> list[int]:
        length = reference_length(needed("reference")) if any(d.unit == "percent" for d in depths) else None
        return [depth.offset(length) for depth in depths]

    method = unit.method
    if unit.role in TREE_ROLES:
        shape = plan.tree(unit.role)
        cuts = offsets(shape.depths)
        return lambda _, chains: tree(chains, cuts, shape.roots, shape.continuations)
    if unit.arm == BASELINE:
        rivals = needed(unit.role)
        budgets = rivals.groupby(["problem", "arm"])["tokens"].sum().groupby("problem").max().to_dict()
        lengths = rivals.groupby("problem")["length"].agg(fmean).to_dict()
        return lambda problem, chains: covering_pool(chains, budgets[problem], lengths[problem])
    if isinstance(method, AgreementSearch):
        keep = (unit.candidate or tuned(method.candidates(), realised(needed("tuning")))).keep
        guide, stages = Agreement(checker, method.probes), sorted(set(offsets(method.depths)))
        return lambda _, chains: search(chains, guide, stages, roots=method.roots, keep=keep)
    size = method.n if isinstance(method, BestOfN) else plan.reference.chains
    return lambda _, chains: pool(chains, size)
