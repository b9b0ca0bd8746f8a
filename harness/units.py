"""The units of work that a lock implies. All are known before any rollout exists."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from harness.files import canonical_digest
from harness.plan.guidance import BASELINE, AgreementSearch, BestOfN, Candidate
from harness.plan.lock import Lock
from harness.plan.schema import Plan
from sampling.depths import Depth

ROLES = ("reference", "predictor", "tuning", "outcome", "oracle")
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
        cell = f"{_slug(self.model)}--{_slug(self.dataset)}"
        return f"{self.role}/{cell}/{_slug(self.arm)}-{self.index:04}-{self.key[:12]}.parquet"


def roles_of(plan: Plan, criterion: str) -> list[str]:
    """The roles whose evidence a criterion reads."""
    if criterion == "c":
        return ["reference"] * _relative(plan.tree("oracle").depths) + ["oracle"]
    depths = plan.tree("predictor").depths + [d for method in plan.guidance for d in getattr(method, "depths", [])]
    tuned = any(len(method.candidates()) > 1 for method in plan.guidance)
    return ["reference"] * _relative(depths) + ["predictor"] + ["tuning"] * tuned + ["outcome"]


def planned_units(lock: Lock) -> list[Unit]:
    """Cell by cell; each unit comes after those that it needs."""
    roles = {role for criterion in lock.plan.criteria.names for role in roles_of(lock.plan, criterion)}
    return [unit for cell in lock.plan.cells() for unit in _CellPlanner(lock, *cell).units(roles)]


class _CellPlanner:
    def __init__(self, lock: Lock, model: str, dataset: str) -> None:
        self._lock, self._plan, self._cell = lock, lock.plan, (model, dataset)
        spec, prompts = lock.plan.model(model), lock.plan.benchmark(dataset).prompts
        self._policy = {
            "seed": str(lock.plan.seed),
            "cell": [model, dataset],
            "weights": lock.pins.models[model].commit or lock.pins.models[model].sha256,
            "sampling": spec.sampling.model_dump(),
            "prompt": [spec.prompt, getattr(prompts, spec.prompt), prompts.stop],
            "simulation": lock.plan.simulation.model_dump() if lock.plan.simulated else None,
        }
        self._reference: list[Unit] = []

    def units(self, roles: set[str]) -> Iterator[Unit]:
        if "reference" in roles:
            chains = self._plan.reference.chains
            self._reference = self._arm("reference", "chains", {"chains": chains}, chains, [])
            yield from self._reference
        if "predictor" in roles:
            yield from self._tree("predictor")
            tuning = self._guided("tuning", []) if "tuning" in roles else []
            yield from tuning + self._guided("outcome", tuning)
        if "oracle" in roles:
            yield from self._tree("oracle")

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
        problems, size = self._lock.problems(self._cell[1], role), self._plan.problems_per_unit
        return [
            self._unit(role, arm, index, tuple(problems[start : start + size]), settings, chains, tuple(needs), *guided)
            for index, start in enumerate(range(0, len(problems), size))
        ]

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
        key = canonical_digest([self._policy, role, arm, settings, problems, [unit.key for unit in needs]])
        return Unit(role, *self._cell, arm, index, problems, key, chains, needs, *guided)


def _relative(depths: list[Depth]) -> bool:
    return any(depth.unit == "percent" for depth in depths)


def _slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", name)[:60].strip("-.") or "x"
