"""The units of work that a lock implies. All are known before any rollout exists."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from math import ceil
from typing import Any

from harness.errors import UsageError
from harness.files import canonical_digest, content_digest
from harness.lock.keys import key_fields
from harness.lock.lock import Lock
from harness.plan.budget import Budget
from harness.plan.guidance import BASELINE, POOL, AgreementSearch, Beam, Candidate, Headroom, Reranking
from harness.plan.schema import Plan
from sampling.depths import Depth

CELL_REFERENCE = "chains"  # the arm whose mean length is the cell's
ROLES = ("screening", "reference", "predictor", "tuning", "outcome", "oracle", "headroom")
TREE_ROLES = ("predictor", "oracle")
GUIDED_ROLES = ("tuning", "outcome", "headroom")


@dataclass(frozen=True, slots=True)
class Search:
    method: AgreementSearch | Beam
    candidate: Candidate | None  # None where tuning chooses it


@dataclass(frozen=True, slots=True)
class OracleSearch:
    kind: str
    scorer: str | None  # a PRM in the oracle's place

    @property
    def arm(self) -> str:
        return f"{self.kind}@{self.scorer}" if self.scorer else self.kind


@dataclass(frozen=True, slots=True)
class Scores:
    """A PRM's scores of the one unit in `needs`. Nothing is sampled."""

    scorer: str
    steps: str


@dataclass(frozen=True, slots=True, eq=False)
class Unit:
    """Some problems of one cell, sampled or scored for one purpose and stored as one file."""

    role: str
    model: str
    dataset: str
    arm: str
    index: int
    problems: tuple[str, ...]
    key: str  # hashes only the settings that shape its content, so a change elsewhere in a plan leaves it valid
    answers: str  # the kind of checker, and hashes of the right answers
    chains: int  # about how many it samples for each problem
    needs: tuple["Unit", ...] = field(repr=False)
    work: Search | OracleSearch | Scores | None = None  # None for a tree or a pool

    @property
    def name(self) -> str:
        cell = f"{slug(self.model)}--{slug(self.dataset)}"
        return f"{self.role}/{cell}/{slug(self.arm)}-{self.index:04}-{self.key[:12]}.parquet"

    def grading(self, checker: str) -> str:
        """The key of its grades by the checker code that has this digest."""
        return _grading_key(checker, self.answers)

    @property
    def sampled(self) -> bool:
        return not isinstance(self.work, Scores)

    @property
    def scorer(self) -> str | None:
        scorer: str | None = getattr(self.work.method if isinstance(self.work, Search) else self.work, "scorer", None)
        return scorer


def roles_of(plan: Plan, criterion: str | None = None) -> list[str]:
    """The roles whose evidence a criterion reads, or all that the plan samples. A checkup needs what a does."""
    if criterion and criterion not in plan.criteria.names:
        raise UsageError(f"the plan has no criterion {criterion}. It locks: {', '.join(plan.criteria.names)}.")
    of_a = ["predictor"] + ["tuning"] * plan.tunes + ["outcome"] * bool(plan.guidance)
    wanted = {"a": of_a, "b": ["screening", "oracle"], "c": ["oracle"]}
    roles = {role for name in ([criterion] if criterion else plan.criteria.names or "a") for role in wanted[name]}
    roles |= {"oracle", "headroom"} if plan.headroom and not criterion else set()
    roles |= set(TREE_ROLES) if plan.pilot and not criterion else set()
    budgets = any(plan.budget(*cell).relative for cell in plan.cells())
    if any(_relative(_depths(plan, role)) or (budgets and role in GUIDED_ROLES) for role in roles):
        roles.add("reference")
    if any(map(plan.screens, roles)):
        roles.add("screening")
    return [role for role in ROLES if role in roles]


def oracle_searches(plan: Plan) -> list[OracleSearch]:
    scorers = [None, *sorted(scorer.name for scorer in plan.scorers)]
    return (
        [OracleSearch(kind, scorer) for kind in plan.headroom.searches for scorer in scorers] if plan.headroom else []
    )


@lru_cache(maxsize=16)
def planned_units(lock: Lock) -> list[Unit]:
    """Cell by cell; each unit comes after those that it needs."""
    plan, roles, planned = lock.plan, roles_of(lock.plan), dict[tuple[str, str], list[Unit]]()
    for model, dataset in sorted(plan.cells(), key=lambda cell: (cell[0], plan.benchmark(cell[1]).tune_on != cell[1])):
        borrowed = [unit for unit in planned.get((model, plan.benchmark(dataset).tune_on), ()) if unit.role == "tuning"]
        planned[model, dataset] = list(_CellPlanner(lock, model, dataset).units(roles, borrowed))
    return [unit for units in planned.values() for unit in units]


class _CellPlanner:
    def __init__(self, lock: Lock, model: str, dataset: str) -> None:
        self._lock, self._plan, self._cell = lock, lock.plan, (model, dataset)
        spec, prompts, pin = lock.plan.model(model), lock.plan.prompts(model, dataset), lock.pins.models[model]
        self._policy = canonical_digest(
            {
                "seed": str(lock.plan.seed),
                "cell": [model, dataset],
                "weights": [pin.commit or pin.sha256, lock.plan.dtype],
                "sampling": key_fields(spec.sampling),
                "prompt": [lock.prompt_style(model, dataset), spec.system, spec.chat_template, key_fields(prompts)],
                "simulation": [key_fields(lock.plan.simulation), spec.base, spec.regime]
                if lock.plan.simulated
                else None,
            }
        )
        self._contents = lock.pins.benchmarks[dataset].contents
        self._budget = lock.plan.budget(model, dataset)
        self._screening: list[Unit] = []
        self._cell_reference: list[Unit] = []
        self._own_reference: list[Unit] = []

    def units(self, roles: Sequence[str], borrowed_tuning: list[Unit]) -> Iterator[Unit]:
        plan = self._plan
        if "screening" in roles:
            screened = self._problems([*filter(plan.screens, roles), *["oracle"] * plan.matches(*self._cell)])
            self._screening = self._pools("screening", "chains", plan.screening.chains, screened)
        if "reference" in roles:
            of_cell = self._problems(["reference"])
            own = self._problems(role for role in roles if _per_problem(_depths(plan, role)))
            self._cell_reference = self._pools("reference", CELL_REFERENCE, plan.reference.chains, of_cell)
            own = [problem for problem in own if problem not in of_cell]
            self._own_reference = self._pools("reference", "own", plan.reference.chains, own)
        yield from self._screening + self._cell_reference + self._own_reference
        if "predictor" in roles:
            yield from self._tree("predictor")
        tuning = self._guided("tuning", []) if "tuning" in roles else []
        yield from tuning
        if "outcome" in roles:
            yield from self._guided("outcome", tuning or borrowed_tuning)
        oracle = self._tree("oracle") if "oracle" in roles else []
        yield from oracle
        if plan.headroom:
            yield from self._headroom(plan.headroom, oracle)

    def _problems(self, roles: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(problem for role in roles for problem in self._lock.problems(*self._cell, role)))

    def _batches(self, problems: list[str]) -> Iterator[tuple[int, tuple[str, ...]]]:
        size = self._plan.problems_per_unit
        return enumerate(tuple(problems[start : start + size]) for start in range(0, len(problems), size))

    def _pools(self, role: str, arm: str, chains: int, problems: list[str]) -> list[Unit]:
        return [self._unit(role, arm, *batch, {"chains": chains}, chains) for batch in self._batches(problems)]

    def _tree(self, role: str) -> list[Unit]:
        tree = self._plan.tree(role)
        settings, chains = key_fields(tree), tree.roots * tree.continuations * len(tree.depths)
        batches = self._batches(self._problems([role]))
        return [self._unit(role, "tree", *batch, settings, chains, depths=tree.depths) for batch in batches]

    def _guided(self, role: str, tuning: list[Unit]) -> list[Unit]:
        """All reranking shares one pool, and its settings are tried on that pool's scores."""
        plan, dataset, units = self._plan, self._cell[1], []
        rerankings = [method for method in plan.methods if isinstance(method, Reranking)]
        scores = {(m.scorer, plan.scorer_steps(dataset, rule)) for m in rerankings for rule in m.segmentation}
        for batch in self._batches(self._problems([role])):
            rivals = []
            if rerankings:
                size = max(method.n for method in rerankings)
                pool = self._unit(role, POOL, *batch, {"chains": size}, size)
                rivals += [pool, *(self._scores(role, pool, Scores(*each)) for each in sorted(scores))]
            for method in plan.methods:
                if not isinstance(method, Reranking):
                    candidates = method.candidates()
                    tried = candidates if role == "tuning" or len(candidates) == 1 else [None]
                    rivals += [self._search(role, batch, Search(method, each), tuning) for each in tried]
            units += [*rivals, self._baseline(rivals)]
        return units

    def _search(self, role: str, batch: tuple[int, tuple[str, ...]], work: Search, tuning: list[Unit]) -> Unit:
        method, candidate = work.method, work.candidate
        settings: list[Any] = [key_fields(method, without=["pick"])]
        if isinstance(method, Beam):
            settings += [self._scorer_settings(method.scorer), self._plan.scorer_steps(self._cell[1])]
            depths, chains = [], method.roots
        else:
            depths, chains = method.depths, method.roots * method.probes * len(method.depths)
        if not candidate:
            settings.append(sorted({problem for unit in tuning for problem in unit.problems}))
        arm, waits = (candidate.arm, []) if candidate else (method.name, tuning)
        return self._unit(role, arm, *batch, settings, chains, depths=depths, waits=waits, work=work)

    def _headroom(self, shape: Headroom, oracle: list[Unit]) -> Iterator[Unit]:
        steps, settings = self._plan.scorer_steps(self._cell[1]), key_fields(shape, without=["searches"])
        for scorer in sorted(scorer.name for scorer in self._plan.scorers):
            yield from (self._scores("headroom", tree, Scores(scorer, steps)) for tree in oracle)
        for batch in self._batches(self._problems(["headroom"])):
            rivals = []
            for work in oracle_searches(self._plan):
                guide: Any = self._grading(batch[1])
                chains = shape.roots * shape.continuations * len(shape.depths) // 2
                if work.scorer:
                    guide = [self._scorer_settings(work.scorer), steps, self._plan.scorer(work.scorer).aggregation]
                    chains = shape.roots
                rivals.append(
                    self._unit("headroom", work.arm, *batch, [settings, guide], chains, depths=shape.depths, work=work)
                )
            yield from [*rivals, self._baseline(rivals)]

    def _baseline(self, rivals: list[Unit]) -> Unit:
        """It covers what the others spent on the same problems. A new scorer does not make it stale."""
        first, sampled = rivals[0], [unit for unit in rivals if unit.sampled]
        chains = ceil(max(unit.chains for unit in sampled) * (0.5 if first.role == "headroom" else 1))
        settings = [unit.key for unit in sampled]
        return self._unit(first.role, BASELINE, first.index, first.problems, settings, chains, waits=rivals)

    def _scorer_settings(self, name: str) -> list[Any]:
        scorer, pin = self._plan.scorer(name), self._lock.pins.scorers[name]
        shaping = (
            {"quality"} if self._plan.simulated else {"format", "context", "overflow", "separator", "positive_label"}
        )
        return [name, pin.commit or pin.sha256, key_fields(scorer, only=shaping)]

    def _scores(self, role: str, source: Unit, work: Scores) -> Unit:
        key = canonical_digest([source.key, self._scorer_settings(work.scorer), work.steps])
        arm = f"scores@{work.scorer}@{work.steps}"
        return Unit(role, *self._cell, arm, source.index, source.problems, key, "", 0, (source,), work)

    def _unit(
        self,
        role: str,
        arm: str,
        index: int,
        problems: tuple[str, ...],
        settings: Any,
        chains: int,
        *,
        depths: Sequence[Depth] = (),
        waits: Sequence[Unit] = (),
        work: Search | OracleSearch | None = None,
    ) -> Unit:
        """`waits` are needed too, but do not enter the key."""
        plan, steering, shaping = self._plan, list[Unit](), [settings]
        budget = self._budget if role in GUIDED_ROLES and arm != BASELINE else Budget()
        if _relative(depths) or budget.relative:
            steering += self._cell_reference + _covering(self._own_reference, problems) * _per_problem(depths)
        if any(depth.unit == "steps" for depth in depths):
            shaping.append(plan.segmentation(self._cell[1]))
        if plan.screens(role):
            steering += _covering(self._screening, problems)
            shaping += [key_fields(plan.screening, without=["criteria"]), self._grading(problems)]
        texts = [self._contents[problem][0] for problem in problems]
        key = canonical_digest(
            [self._policy, role, arm, shaping, str(budget), problems, texts, [u.key for u in steering]]
        )
        return Unit(
            role, *self._cell, arm, index, problems, key, self._answers(problems), chains, (*steering, *waits), work
        )

    def _answers(self, problems: Sequence[str]) -> str:
        return " ".join([self._plan.checker(self._cell[1]), *(self._contents[problem][1] for problem in problems)])

    def _grading(self, problems: Sequence[str]) -> str:
        """For the key of a unit that grades steer. It takes the lock's checker, so that no upgrade moves it."""
        return _grading_key(self._lock.pins.code["checker"], self._answers(problems))


def _grading_key(checker: str, answers: str) -> str:
    return content_digest(f"{checker} {answers}".encode())


def _depths(plan: Plan, role: str) -> list[Depth]:
    if role in TREE_ROLES:
        return plan.tree(role).depths
    if role == "headroom" and plan.headroom:
        return plan.headroom.depths
    return [depth for method in plan.guidance for depth in getattr(method, "depths", []) if role in GUIDED_ROLES]


def _relative(depths: Sequence[Depth]) -> bool:
    return any(depth.relative for depth in depths)


def _per_problem(depths: Sequence[Depth]) -> bool:
    return any(depth.unit == "percent per problem" for depth in depths)


def _covering(units: Sequence[Unit], problems: Sequence[str]) -> list[Unit]:
    wanted = set(problems)
    return [unit for unit in units if not wanted.isdisjoint(unit.problems)]


def slug(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9._]+", "-", name)[:60].strip("-.") or "x"
