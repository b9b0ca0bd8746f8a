"""Collecting the units that are missing, one model at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

import pandas as pd

from harness.errors import HarnessError
from harness.grading import Task
from harness.jobs import UnitWork
from harness.plan.code import code_digests
from harness.plan.schema import Plan
from harness.policies import Policy, RunOptions, prepare_policies, simulated_policy
from harness.store import Store
from harness.tabulate import tabulate
from harness.units import Unit
from sampling.chains import Rollout
from sampling.engines.protocol import Completion, Engine
from sampling.errors import EngineError, SetupError
from sampling.scheduler import Scheduler
from sampling.scorers.simulated import SimulatedScorer


class Progress(Protocol):
    def begin(self, work: Mapping[str, int]) -> None:
        """How many chains each model has to sample."""

    def start(self, model: str) -> None: ...

    def generated(self, completions: Sequence[Completion]) -> None: ...

    def finished(self, chains: int) -> None:
        """Work for which this many chains were planned is done."""


@dataclass(frozen=True, slots=True)
class Inputs:
    """Where this machine has a plan's files. A lock holds no absolute path."""

    root: Path
    plan: Plan  # as written


class Collector:
    def __init__(self, store: Store, inputs: Inputs, published: Mapping[str, pd.DataFrame], progress: Progress) -> None:
        self._store, self._inputs, self._published, self._progress = store, inputs, published, progress
        self._plan = store.lock.plan
        self._tasks: dict[str, Task] = {}
        self._evidence_of = lru_cache(maxsize=16)(self._tabulate)

    def collect(self, units: Sequence[Unit], options: RunOptions) -> None:
        missing = {unit: layers for unit in units if (layers := self._store.missing(unit))}
        with ExitStack() as resources:
            for dataset in sorted({unit.dataset for unit in missing}):
                benchmark, unsafe = self._inputs.plan.benchmark(dataset), options.unsafe_no_sandbox
                self._tasks[dataset] = Task.open(
                    self._inputs.root, self._store.lock, benchmark, unsafe_no_sandbox=unsafe
                )
                resources.callback(self._tasks[dataset].checker.close)
            self._sample_models(self._unsampled(units, missing), options)

    def _unsampled(self, units: Sequence[Unit], missing: Mapping[Unit, list[str]]) -> dict[str, list[Unit]]:
        """The units to sample, by model. Those that lack only grades or scores get them now."""
        stored_users: dict[Unit, list[Unit]] = {}
        for unit in units:
            for need in unit.needs if "rollouts" not in missing.get(unit, ()) else ():
                stored_users.setdefault(need, []).append(unit)
        unsampled: dict[str, list[Unit]] = {}
        for unit, layers in missing.items():
            if "rollouts" in layers:
                self._store.clear_for_sampling(unit, stored_users.get(unit, []))
                unsampled.setdefault(unit.model, []).append(unit)
            else:
                self._derive(unit, *self._store.read_rollouts(unit))
        return unsampled

    def _sample_models(self, unsampled: Mapping[str, list[Unit]], options: RunOptions) -> None:
        models = [self._inputs.plan.model(name) for name in unsampled]
        problems = {dataset: task.problems for dataset, task in self._tasks.items()}
        policies = prepare_policies(self._inputs.root, self._store.lock, models, problems, options)
        ready = {model: policy for model, policy in policies.items() if policy.open_engine}
        self._progress.begin({model: sum(u.chains * len(u.problems) for u in unsampled[model]) for model in ready})
        for model, policy in ready.items():
            with closing(_opened(model, policy)) as engine:
                self._progress.start(model)
                self._sample(unsampled[model], policy, engine)
        if unserved := [model.source for model in models if model.name not in ready]:
            raise HarnessError(
                f"no server has {', '.join(unserved)}. Serve that next, or name it in a further --server."
            )

    def _sample(self, units: list[Unit], policy: Policy, engine: Engine) -> None:
        scheduler, unfinished = Scheduler(engine), set(units)
        starts = self._starts(units, unfinished, policy, scheduler, engine.provenance)
        while unfinished:
            while scheduler.has_room and next(starts, False):
                pass
            self._progress.generated(scheduler.advance())

    def _starts(
        self, units: list[Unit], unfinished: set[Unit], policy: Policy, scheduler: Scheduler, origin: Mapping[str, str]
    ) -> Iterator[bool]:
        """Start one problem's job per step, taking the first unit that is ready; yield False while none is."""

        def settle(unit: Unit, rollouts: dict[str, list[Rollout]], left: set[str], problem: str) -> None:
            self._progress.finished(unit.chains)
            left.remove(problem)
            if not left:
                self._derive(unit, rollouts, self._store.write_rollouts(unit, rollouts, origin))
                unfinished.remove(unit)

        waiting = list(units)
        while waiting:
            unit = next((unit for unit in waiting if unfinished.isdisjoint(unit.needs)), None)
            if unit is None:
                yield False
                continue
            waiting.remove(unit)
            work = UnitWork(self._plan, unit, self._tasks[unit.dataset], partial(self._needed, unit))
            chains = {problem: policy.chains(unit.dataset, problem, work.seed(problem)) for problem in work.problems}
            done = partial(
                settle, unit, {problem: each.rollouts for problem, each in chains.items()}, set(unit.problems)
            )
            for problem in unit.problems:
                if problem in chains:
                    scheduler.start(work.job(problem, chains[problem]), partial(done, problem))
                else:
                    done(problem)  # screened out
                yield True

    def _needed(self, unit: Unit, role: str) -> pd.DataFrame:
        return self._evidence_of(tuple(need for need in unit.needs if need.role == role))

    def _tabulate(self, units: tuple[Unit, ...]) -> pd.DataFrame:
        first = units[0]
        if first.role in self._published and first.role in (
            "screening",
            "reference",
        ):  # their rollouts may be elsewhere
            rows = self._published[first.role]
            return rows[(rows["model"] == first.model) & (rows["dataset"] == first.dataset)]
        frame: pd.DataFrame = tabulate(self._store, units)[0].to_pandas()
        return frame

    def _derive(self, unit: Unit, rollouts: Mapping[str, Sequence[Rollout]], digest: str) -> None:
        """Write the grades and scores that are missing. The rollouts are on disk by now, whatever happens here."""
        missing, task = self._store.missing(unit), self._tasks[unit.dataset]
        if "grades" in missing:
            self._store.write(
                unit, "grades", task.grade_rows(rollouts), rollouts=digest, checker=code_digests()["checker"]
            )
        if "scores" in missing:
            problems = {unit.dataset: {problem: task.problems[problem] for problem in rollouts}}
            scorer = SimulatedScorer(self._plan.simulation.scorer_quality)
            rows = [
                (problem, rollout.place, score)
                for (_, problem), (prompt, _) in simulated_policy(self._plan, unit.model, problems).prompts.items()
                for rollout, score in zip(rollouts[problem], scorer.score(prompt, rollouts[problem]), strict=True)
            ]
            self._store.write(unit, "scores", rows, rollouts=digest)


def _opened(model: str, policy: Policy) -> Engine:
    assert policy.open_engine
    try:
        return policy.open_engine()
    except (SetupError, EngineError):
        raise
    except Exception as error:
        raise EngineError(f"cannot load {model}: {type(error).__name__}: {error}") from error
