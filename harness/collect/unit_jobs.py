"""The jobs that make one unit's files: sample, store, and then grade or score."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Protocol

from harness.collect.grading import Task, pools_programs
from harness.collect.jobs import UnitWork, problem_seed, score_rows
from harness.collect.policies import Policy, simulated_policy
from harness.errors import IntegrityError
from harness.lock.pins.code import code_digests
from harness.lock.units import Search, Unit, planned_units
from harness.store.evidence.evidence import Evidence, Tables
from harness.store.evidence.tabulate import tabulate
from harness.store.store import Store
from sampling.chains import Chains, Rollout
from sampling.engines.protocol import Completion, Engine
from sampling.engines.simulated import question_of
from sampling.jobs import Job
from sampling.scorers.protocol import Prm


class Progress(Protocol):
    def begin(self, work: Mapping[str, int]) -> None:
        """How many chains each model has to sample."""

    def start(self, model: str) -> None: ...

    def generated(self, completions: Sequence[Completion]) -> None: ...

    def ended(self, rollout: Rollout) -> None: ...

    def finished(self, chains: int) -> None:
        """Work for which this many chains were planned is done."""


@dataclass(frozen=True, slots=True)
class Tools:
    tasks: Mapping[str, Task]
    prms: Mapping[str, Prm]
    writer: Executor | None  # stores rollouts while the engine generates


class UnitJobs:
    def __init__(self, store: Store, published: Evidence, tools: Tools, progress: Progress) -> None:
        self._store, self._published, self._tools, self._progress = store, published, tools, progress
        self._lock, self._plan = store.lock, store.lock.plan
        self._evidence_of = lru_cache(maxsize=16)(self._tabulate)

    def sampling(self, unit: Unit, policy: Policy, engine: Engine, done: Callable[[], None]) -> Iterator[Job[None]]:
        """One for each problem. The last to end stores the unit, before anything else can go wrong."""
        task, left = self._tools.tasks[unit.dataset], set(unit.problems)
        work = UnitWork(
            self._lock, unit, task, self._tools.prms, partial(self._needed, unit), self._setting_in_use(unit)
        )
        chains: dict[str, Chains] = {}

        def sample(problem: str) -> Job[None]:
            if problem in work.problems:  # else it was screened out
                seed = problem_seed(self._plan, unit, problem)
                chains[problem] = policy.chains(unit.dataset, task.problems[problem], seed, work.budget)
                chains[problem].on_end = self._progress.ended
                yield from work.job(problem, chains[problem])
            self._progress.finished(unit.chains)
            left.remove(problem)
            if not left:
                rollouts = {name: chains[name].rollouts for name in work.problems}
                starved = [name for name in work.problems if chains[name].starved]
                metadata = {"setting": work.candidate.setting, "starved": starved, **engine.provenance}
                write = partial(self._store.write_rollouts, unit, rollouts, **metadata)
                digest = (yield self._tools.writer.submit(write)) if self._tools.writer else write()
                # With no digest, another worker stored the unit first, and its rollouts stand.
                yield from self._derive(unit, rollouts, digest, done) if digest else self.deriving(unit, done)

        return map(sample, unit.problems)

    def deriving(self, unit: Unit, done: Callable[[], None]) -> Job[None]:
        """Write the grades or the scores of stored rollouts."""
        source = unit if unit.sampled else unit.needs[0]
        if not self._store.has(source):
            folder = self._store.study.relative(self._store.folder)
            raise IntegrityError(f"{folder}/rollouts/{source.name} is missing, so it cannot be scored. Restore it.")
        yield from self._derive(unit, *self._store.read_rollouts(source), done)

    def _derive(
        self, unit: Unit, rollouts: Mapping[str, Sequence[Rollout]], digest: str, done: Callable[[], None]
    ) -> Job[None]:
        task = self._tools.tasks[unit.dataset]
        if not self._store.missing(unit):  # the rollouts came out again as they were
            pass
        elif unit.sampled:
            rows = yield from task.grade_rows(rollouts, pool_programs=pools_programs(unit))
            # An audit grades again from these, but never runs a program.
            golds = {name: task.problems[name].gold for name in rollouts if self._plan.checker(unit.dataset) != "code"}
            self._store.write(unit, "grades", rows, rollouts=digest, checker=code_digests()["checker"], golds=golds)
        else:
            prm, problems = self._tools.prms[unit.scorer or ""], {name: task.problems[name] for name in rollouts}
            questions = {name: problem.question for name, problem in problems.items()}
            if self._plan.simulated:
                prompts = simulated_policy(self._plan, unit.model, {unit.dataset: problems}).prompts
                questions = {name: question_of(prompt) for (_, name), (prompt, _) in prompts.items()}
            scores = yield from score_rows(self._plan, unit, prm, questions, rollouts)
            self._store.write(unit, "scores", scores, rollouts=digest, **prm.provenance)
        done()

    def _needed(self, unit: Unit, role: str) -> Tables:
        return self._evidence_of(role, tuple(need for need in unit.needs if need.role == role))

    def _tabulate(self, role: str, units: tuple[Unit, ...]) -> Tables:
        if role not in self._published:
            return Tables.of(tabulate(self._store, role, units))
        return self._published[role].of_cell(units[0].model, units[0].dataset)  # their rollouts may be elsewhere

    def _setting_in_use(self, unit: Unit) -> str | None:
        """The tuned setting of the stored units of the same search in the same cell, if there are any."""
        if not isinstance(unit.work, Search) or unit.work.candidate:
            return None
        for other in planned_units(self._lock):
            same = (other.model, other.dataset, other.role, other.arm) == (
                unit.model,
                unit.dataset,
                unit.role,
                unit.arm,
            )
            if same and self._store.has(other):
                return str(self._store.read(other, "rollouts", ["problem"]).metadata["setting"])
        return None
