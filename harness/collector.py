"""Collecting the units that are missing, one model at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import pandas as pd

from harness.errors import HarnessError
from harness.evidence import Evidence
from harness.jobs import job_maker, problem_seed
from harness.plan.code import code_digests
from harness.plan.pinning import pinned_problems
from harness.plan.source import PlanSource
from harness.policies import EngineOptions, Policy, prepare_policies, simulated_policy
from harness.store import Store
from harness.tabulate import tabulate
from harness.units import Unit
from sampling.chains import Rollout
from sampling.checkers.integer import IntegerChecker
from sampling.checkers.protocol import Grade
from sampling.engines.protocol import Completion, Engine
from sampling.errors import EngineError, SetupError
from sampling.scheduler import Scheduler
from sampling.scorers.simulated import SimulatedScorer

_TRUNCATED = Grade(False, None, "hit the token limit")


class Progress(Protocol):
    def begin(self, work: Mapping[str, int]) -> None:
        """How many chains each model has to sample."""

    def start(self, model: str) -> None: ...

    def generated(self, completions: Sequence[Completion]) -> None: ...

    def finished(self, chains: int) -> None:
        """A problem for which this many chains were planned is done."""


@dataclass(slots=True)
class _OpenUnit:
    unit: Unit
    rollouts: dict[str, list[Rollout]]
    left: int


class Collector:
    def __init__(self, store: Store, source: PlanSource, published: Evidence, progress: Progress) -> None:
        self._store, self._source, self._published, self._progress = store, source, published, progress
        self._plan, self._checker = store.lock.plan, IntegerChecker()
        self._problems = {b.name: pinned_problems(store.lock, b.name) for b in self._plan.benchmarks}

    def collect(self, units: Sequence[Unit], options: EngineOptions) -> None:
        missing = {unit: layers for unit in units if (layers := self._store.missing(unit))}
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
        models = [self._source.plan.model(name) for name in unsampled]
        policies = prepare_policies(self._store.study, self._store.lock, models, self._problems, options)
        self._progress.begin(
            {
                model: sum(unit.chains * len(unit.problems) for unit in waiting)
                for model, waiting in unsampled.items()
                if policies[model].open_engine
            }
        )
        for model, policy in policies.items():
            if policy.open_engine:
                with closing(_opened(model, policy)) as engine:
                    self._progress.start(model)
                    self._sample(unsampled[model], policy, engine)
        if unserved := [model.source for model in models if not policies[model.name].open_engine]:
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

        def finish(opened: _OpenUnit) -> None:
            self._progress.finished(opened.unit.chains)
            opened.left -= 1
            if not opened.left:
                self._derive(
                    opened.unit, opened.rollouts, self._store.write_rollouts(opened.unit, opened.rollouts, origin)
                )
                unfinished.remove(opened.unit)

        waiting = list(units)
        while waiting:
            unit = next((unit for unit in waiting if unfinished.isdisjoint(unit.needs)), None)
            if unit is None:
                yield False
                continue
            waiting.remove(unit)
            make_job = job_maker(self._plan, unit, self._checker, partial(self._needed, unit))
            opened = _OpenUnit(unit, {}, len(unit.problems))
            for problem in unit.problems:
                chains = policy.chains(unit.dataset, problem, problem_seed(self._plan, unit, problem))
                opened.rollouts[problem] = chains.rollouts
                scheduler.start(make_job(problem, chains), partial(finish, opened))
                yield True

    def _needed(self, unit: Unit, role: str) -> pd.DataFrame:
        if role == "reference" and role in self._published.outcomes:  # its rollouts may be on another machine
            rows = self._published.outcomes[role]
            return rows[(rows["model"] == unit.model) & (rows["dataset"] == unit.dataset)]
        frame: pd.DataFrame = tabulate(self._store, [need for need in unit.needs if need.role == role])[0].to_pandas()
        return frame

    def _derive(self, unit: Unit, rollouts: Mapping[str, Sequence[Rollout]], digest: str) -> None:
        """Write the grades and scores that are missing. The rollouts are on disk by now, whatever happens here."""
        missing = self._store.missing(unit)
        if "grades" in missing:
            rows = [row for problem in unit.problems for row in self._grades(unit, problem, rollouts[problem])]
            self._store.write(unit, "grades", rows, rollouts=digest, checker=code_digests()["checker"])
        if "scores" in missing:
            problems = {unit.dataset: {problem: self._problems[unit.dataset][problem] for problem in unit.problems}}
            scorer = SimulatedScorer(self._plan.simulation.scorer_quality)
            rows = [
                (problem, rollout.place, score)
                for (_, problem), prompt in simulated_policy(self._plan, unit.model, problems).prompts.items()
                for rollout, score in zip(rollouts[problem], scorer.score(prompt, rollouts[problem]), strict=True)
            ]
            self._store.write(unit, "scores", rows, rollouts=digest)

    def _grades(self, unit: Unit, problem: str, rollouts: Sequence[Rollout]) -> Iterator[tuple[object, ...]]:
        ended = [rollout for rollout in rollouts if rollout.finish != "cut"]
        gold = self._problems[unit.dataset][problem].gold
        checked = iter(self._checker.grade(gold, [rollout.text or "" for rollout in ended if rollout.finish == "stop"]))
        grades = [next(checked) if rollout.finish == "stop" else _TRUNCATED for rollout in ended]
        for rollout, grade, vote in zip(ended, grades, self._checker.pool([g.answer for g in grades]), strict=True):
            yield problem, rollout.place, grade.correct, grade.answer, vote, grade.reason


def _opened(model: str, policy: Policy) -> Engine:
    assert policy.open_engine
    try:
        return policy.open_engine()
    except (SetupError, EngineError):
        raise
    except Exception as error:
        raise EngineError(f"cannot load {model}: {type(error).__name__}: {error}") from error
