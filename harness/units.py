"""The units of work that a lock implies. All are known before any rollout exists."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.files import canonical_digest
from harness.plan.guidance import BASELINE, AgreementSearch, BestOfN, Candidate
from harness.plan.lock import Lock
from harness.plan.schema import Plan
from sampling.depths import Depth

CELL_REFERENCE = "chains"  # the arm whose mean length is the cell's
ROLES = ("screening", "reference", "predictor", "tuning", "outcome", "oracle")
TREE_ROLES = ("predictor", "oracle")


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """Some problems of one cell, sampled for one purpose and stored as one file."""

    role: str
    model: str
    dataset: str
    arm: str  # "tree", "chains", the baseline, a method, or one of its candidates
    index: int
    problems: tuple[str, ...]
    key: str  # hashes only the settings that shape these rollouts, so a change elsewhere in a plan leaves it valid
    chains: int  # about how many it samples for each problem
    needs: tuple["Unit", ...] = field(repr=False)
    method: AgreementSearch | BestOfN | None = None
    candidate: Candidate | None = None  # None where tuning chooses it

    @property
    def name(self) -> str:
        cell = f"{slug(self.model)}--{slug(self.dataset)}"
        return f"{self.role}/{cell}/{slug(self.arm)}-{self.index:04}-{self.key[:12]}.parquet"


def roles_of(plan: Plan, criterion: str) -> list[str]:
    """The roles whose evidence a criterion reads."""
    screening = ["screening"] * (criterion in plan.screening.criteria)
    if criterion == "c":
        return screening + ["reference"] * _relative(plan.tree("oracle").depths) + ["oracle"]
    depths = plan.tree("predictor").depths + [d for method in plan.guidance for d in getattr(method, "depths", [])]
    tuned = any(len(method.candidates()) > 1 for method in plan.guidance)
    return screening + ["reference"] * _relative(depths) + ["predictor"] + ["tuning"] * tuned + ["outcome"]


def planned_units(lock: Lock) -> list[Unit]:
    """Cell by cell; each unit comes after those that it needs. A checkup has no criterion and needs what a does."""
    roles = {role for criterion in lock.plan.criteria.names or "a" for role in roles_of(lock.plan, criterion)}
    return [unit for cell in lock.plan.cells() for unit in _CellPlanner(lock, *cell).units(roles)]


class _CellPlanner:
    def __init__(self, lock: Lock, model: str, dataset: str) -> None:
        self._lock, self._plan, self._cell = lock, lock.plan, (model, dataset)
        spec, prompts = lock.plan.model(model), lock.plan.prompts(model, dataset)
        self._policy = {
            "seed": str(lock.plan.seed),
            "cell": [model, dataset],
            "weights": lock.pins.models[model].commit or lock.pins.models[model].sha256,
            "sampling": spec.sampling.model_dump(),
            "prompt": [lock.prompt_style(model, dataset), spec.system, spec.chat_template, prompts.model_dump()],
            "segmentation": lock.plan.benchmark(dataset).segmentation,
            "simulation": lock.plan.simulation.model_dump() if lock.plan.simulated else None,
        }
        self._screening: list[Unit] = []
        self._reference: list[Unit] = []

    def units(self, roles: set[str]) -> Iterator[Unit]:
        plan = self._plan
        if "screening" in roles:
            screened = self._problems_of(role for role in ROLES if plan.screens(role))
            self._screening = self._pools("screening", "chains", plan.screening.chains, screened)
        if "reference" in roles:
            of_cell = self._problems_of(["reference"])
            guided = [depth for method in plan.guidance for depth in getattr(method, "depths", [])]
            depths = {role: plan.tree(role).depths for role in TREE_ROLES} | {"tuning": guided, "outcome": guided}
            own = self._problems_of(r for r in depths if any(d.unit == "percent per problem" for d in depths[r]))
            self._reference = self._pools("reference", CELL_REFERENCE, plan.reference.chains, of_cell)
            self._reference += self._pools(
                "reference", "own", plan.reference.chains, [p for p in own if p not in of_cell]
            )
        yield from self._screening + self._reference
        if "predictor" in roles:
            yield from self._tree("predictor")
            tuning = self._guided("tuning", []) if "tuning" in roles else []
            yield from tuning + self._guided("outcome", tuning)
        if "oracle" in roles:
            yield from self._tree("oracle")

    def _problems_of(self, roles: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(problem for role in roles for problem in self._lock.problems(self._cell[1], role)))

    def _pools(self, role: str, arm: str, chains: int, problems: list[str]) -> list[Unit]:
        return [self._unit(role, arm, i, batch, {"chains": chains}, chains, ()) for i, batch in self._batches(problems)]

    def _batches(self, problems: list[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
        size = self._plan.problems_per_unit
        return enumerate(tuple(problems[start : start + size]) for start in range(0, len(problems), size))

    def _tree(self, role: str) -> list[Unit]:
        tree = self._plan.tree(role)
        chains = tree.roots * tree.continuations * len(tree.depths)
        return self._arm(role, "tree", tree.model_dump(mode="json"), chains, self._reference * _relative(tree.depths))

    def _guided(self, role: str, tuning: list[Unit]) -> list[Unit]:
        """Each method's units, then the baseline's, which must cover what the methods spent on the same problems."""
        arms = []
        for method in sorted(self._plan.guidance, key=lambda method: method.name):
            candidates, depths = method.candidates(), getattr(method, "depths", [])
            chains = method.n if isinstance(method, BestOfN) else method.roots * method.probes * len(depths)
            settings, needs = method.model_dump(mode="json"), self._reference * _relative(depths)
            if role == "outcome":
                fixed = candidates[0] if len(candidates) == 1 else None
                arms.append(self._arm(role, method.name, settings, chains, needs + tuning * (not fixed), method, fixed))
            elif len(candidates) > 1:
                arms += [self._arm(role, each.arm, settings, chains, needs, method, each) for each in candidates]
        baseline = [
            self._unit(role, BASELINE, index, rivals[0].problems, {}, max(unit.chains for unit in rivals), rivals)
            for index, rivals in enumerate(zip(*arms, strict=True))
        ]
        return [unit for arm in arms for unit in arm] + baseline

    def _arm(self, role: str, arm: str, settings: Any, chains: int, needs: list[Unit], *guided: Any) -> list[Unit]:
        batches = self._batches(self._problems_of([role]))
        return [self._unit(role, arm, i, batch, settings, chains, tuple(needs), *guided) for i, batch in batches]

    def _unit(
        self,
        role: str,
        arm: str,
        index: int,
        problems: tuple[str, ...],
        settings: Any,
        chains: int,
        needs: tuple[Unit, ...],
        *guided: Any,
    ) -> Unit:
        if self._plan.screens(role):
            settings, needs = [settings, self._plan.screening.model_dump()], (*self._screening, *needs)
        key = canonical_digest([self._policy, role, arm, settings, problems, [unit.key for unit in needs]])
        return Unit(role, *self._cell, arm, index, problems, key, chains, needs, *guided)


def _relative(depths: list[Depth]) -> bool:
    return any(depth.relative for depth in depths)


def slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", name)[:60].strip("-.") or "x"
