"""What each unit asks of a policy, given the evidence of the units that it needs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from harness.criteria.cells import moderate_problems, realised, reference_length, tuned
from harness.grading import Task
from harness.plan.guidance import BASELINE, AgreementSearch, BestOfN
from harness.plan.schema import Plan
from harness.units import CELL_REFERENCE, TREE_ROLES, Unit
from sampling.chains import Chains, Job
from sampling.depths import Depth, Goal
from sampling.scorers.agreement import Agreement
from sampling.search import search
from sampling.seeds import derive_seed
from sampling.tree import covering_pool, pool, tree


@dataclass(frozen=True)
class UnitWork:
    plan: Plan
    unit: Unit
    task: Task
    needed: Callable[[str], pd.DataFrame]  # the evidence, by role, of the units in `unit.needs`

    @cached_property
    def problems(self) -> list[str]:
        if not self.plan.screens(self.unit.role):
            return list(self.unit.problems)
        kept = moderate_problems(self.plan, self.needed("screening"))
        return [problem for problem in self.unit.problems if problem in kept]

    def seed(self, problem: str) -> int:
        """The lock's hash is no part of a seed, or rewording a title would redraw the study."""
        unit = self.unit
        return derive_seed(self.plan.seed, unit.role, unit.model, unit.dataset, problem, unit.arm)

    def job(self, problem: str, chains: Chains) -> Job[object]:
        plan, unit, method = self.plan, self.unit, self.unit.method
        if unit.role in TREE_ROLES:
            shape = plan.tree(unit.role)
            return tree(chains, self._goals(shape.depths, problem), shape.roots, shape.continuations)
        if unit.arm == BASELINE:
            return covering_pool(chains, *self._budgets[problem])
        if isinstance(method, AgreementSearch):
            guide = Agreement(self.task.checker, method.probes, self.task.problems[problem].public)
            stages = list(dict.fromkeys(self._goals(method.depths, problem)))
            return search(chains, guide, stages, roots=method.roots, keep=self._keep)
        return pool(chains, method.n if isinstance(method, BestOfN) else unit.chains)

    def _goals(self, depths: Sequence[Depth], problem: str) -> list[Goal]:
        def length(depth: Depth) -> float:
            if depth.unit == "percent per problem":
                chains = self.needed("reference")
                return reference_length(chains[chains["problem"] == problem])
            return self._cell_length if depth.relative else 0

        return [depth.goal(self.plan.benchmark(self.unit.dataset).segmentation, length(depth)) for depth in depths]

    @cached_property
    def _cell_length(self) -> float:
        chains = self.needed("reference")
        return reference_length(chains[chains["arm"] == CELL_REFERENCE])

    @cached_property
    def _keep(self) -> int:
        assert self.unit.method
        return (
            self.unit.candidate
            or tuned(self.unit.method.candidates(), realised(self.needed("tuning"), self.task.checker.votes))
        ).keep

    @cached_property
    def _budgets(self) -> dict[str, tuple[int, float]]:
        """For each problem, the most that a method spent, and how long its chains were."""
        rivals = self.needed(self.unit.role)
        spent = rivals.groupby(["problem", "arm"])["tokens"].sum().groupby("problem").max().to_dict()
        lengths = rivals.groupby("problem")["length"].mean().to_dict()
        return {str(problem): (spent[problem], lengths[problem]) for problem in spent}
