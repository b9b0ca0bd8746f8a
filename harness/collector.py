"""Collecting the units that are missing, one model at a time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

from harness.errors import HarnessError, IntegrityError
from harness.evidence import Evidence, Tables
from harness.grading import Task
from harness.jobs import UnitWork, problem_seed, score_rows
from harness.options import RunOptions
from harness.plan.code import code_digests
from harness.plan.schema import Plan
from harness.policies import Policy, prepare_policies, simulated_policy
from harness.scorers import open_scorer
from harness.store import Store
from harness.tabulate import tabulate
from harness.throughput import Meter
from harness.units import Unit
from sampling.chains import Chains, Rollout
from sampling.engines.protocol import Completion, Engine
from sampling.engines.simulated import question_of
from sampling.errors import EngineError, SetupError
from sampling.jobs import Job
from sampling.scheduler import Scheduler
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
class Inputs:
    """Where this machine has a plan's files. A lock holds no absolute path."""

    root: Path
    plan: Plan  # as written


class Collector:
    def __init__(self, store: Store, inputs: Inputs, published: Evidence, progress: Progress) -> None:
        self._store, self._inputs, self._published, self._progress = store, inputs, published, progress
        self._lock, self._plan = store.lock, store.lock.plan
        self._tasks: dict[str, Task] = {}
        self._prms: dict[str, Prm] = {}
        self._worker: ThreadPoolExecutor | None = None
        self._evidence_of = lru_cache(maxsize=16)(self._tabulate)

    def collect(self, units: Sequence[Unit], options: RunOptions) -> None:
        """Checkers, PRMs and every model's prompts are made ready before anything is sampled."""
        self._clear_lost(units)
        missing = [unit for unit in units if self._store.missing(unit)]
        unsampled = {unit for unit in missing if "rollouts" in self._store.missing(unit)}
        work: dict[str, int] = defaultdict(int)
        for unit in filter(unsampled.__contains__, missing):
            work[unit.model] += unit.chains * len(unit.problems)
        with ExitStack() as resources:
            self._open(resources, missing, unsampled, options)
            policies = self._policies(list(work), options)
            self._progress.begin({model: work[model] for model in work if policies[model].open_engine})
            for model in dict.fromkeys(unit.model for unit in missing):
                own = [unit for unit in missing if unit.model == model]
                if model not in work:
                    self._work_through(own, None, None, None)
                elif policies[model].open_engine:
                    with closing(_opened(model, policies[model])) as engine:
                        self._progress.start(model)
                        runs, gpus = self._store.study.runs(self._lock.name), self._plan.model(model).tensor_parallel
                        with closing(Meter(runs, model, gpus)) as meter:
                            self._work_through(own, policies[model], engine, None if self._plan.simulated else meter)
        if unserved := [self._inputs.plan.model(name).source for name in work if not policies[name].open_engine]:
            raise HarnessError(
                f"no server has {', '.join(unserved)}. Serve that next, or name it in a further --server."
            )

    def _clear_lost(self, units: Sequence[Unit]) -> None:
        lost = {unit: list[Unit]() for unit in units if "rollouts" in self._store.missing(unit)}
        for unit in units:
            if unit not in lost and self._store.missing(unit) != ["scores"]:
                for need in filter(lost.__contains__, unit.needs):
                    lost[need].append(unit)
        for unit, stored_users in lost.items():
            self._store.clear_for_sampling(unit, stored_users)

    def _open(self, resources: ExitStack, missing: Sequence[Unit], unsampled: set[Unit], options: RunOptions) -> None:
        root, written = self._inputs.root, self._inputs.plan
        for dataset in sorted({unit.dataset for unit in missing}):
            task = Task.open(root, self._lock, written.benchmark(dataset), unsafe_no_sandbox=options.unsafe_no_sandbox)
            self._tasks[dataset] = task
            resources.callback(task.checker.close)
        for name in sorted({u.scorer for u in missing if u.scorer and (u in unsampled or not u.sampled)}):
            try:
                prm = open_scorer(root, written, name, self._lock.pins.scorers[name], options)
            except (SetupError, EngineError) as error:
                raise type(error)(f"the PRM {name} cannot be used, so nothing was sampled: {error}") from error
            self._prms[name] = resources.enter_context(closing(prm))
        if not self._plan.simulated:  # which leaves no time to overlap with
            self._worker = ThreadPoolExecutor(1)
            resources.callback(self._worker.shutdown, cancel_futures=True)

    def _policies(self, models: Sequence[str], options: RunOptions) -> dict[str, Policy]:
        problems = {dataset: task.problems for dataset, task in self._tasks.items()}
        local = sum(prm.provenance["engine"] != "server" for prm in self._prms.values())
        specs = [self._inputs.plan.model(name) for name in models]
        return prepare_policies(self._inputs.root, self._lock, specs, problems, options, local)

    def _work_through(
        self, units: list[Unit], policy: Policy | None, engine: Engine | None, meter: Meter | None
    ) -> None:
        scheduler, unfinished = Scheduler(engine, self._worker), set(units)
        jobs = self._ready_jobs(units, unfinished, policy, engine.provenance if engine else {})
        while unfinished:
            while scheduler.has_room and (job := next(jobs, None)):
                scheduler.start(job)
            if completions := scheduler.advance():
                self._progress.generated(completions)
                if meter:
                    meter.add(sum(len(completion.tokens) for completion in completions))

    def _ready_jobs(
        self, units: list[Unit], unfinished: set[Unit], policy: Policy | None, origin: Mapping[str, str]
    ) -> Iterator[Job[None] | None]:
        """The jobs of the first unit that has all it needs, and so on; None while no unit has."""
        waiting = list(units)
        while waiting:
            unit = next((unit for unit in waiting if unfinished.isdisjoint(unit.needs)), None)
            if unit is None:
                yield None
                continue
            waiting.remove(unit)
            if policy and "rollouts" in self._store.missing(unit):
                yield from self._sampling_jobs(unit, policy, origin, unfinished)
            else:
                yield self._derive(unit, *self._stored_rollouts(unit), unfinished)

    def _sampling_jobs(
        self, unit: Unit, policy: Policy, origin: Mapping[str, str], unfinished: set[Unit]
    ) -> Iterator[Job[None]]:
        """One for each problem. The last to end stores the unit, before anything else can go wrong."""
        task, left = self._tasks[unit.dataset], set(unit.problems)
        work = UnitWork(self._lock, unit, task, self._prms, partial(self._needed, unit))
        chains: dict[str, Chains] = {
            problem: policy.chains(unit.dataset, task.problems[problem], seed, work.budget)
            for problem in work.problems
            for seed in [problem_seed(self._plan, unit, problem)]
        }

        def sample(problem: str) -> Job[None]:
            if problem in chains:  # else it was screened out
                chains[problem].on_end = self._progress.ended
                yield from work.job(problem, chains[problem])
            self._progress.finished(unit.chains)
            left.remove(problem)
            if not left:
                rollouts = {name: each.rollouts for name, each in chains.items()}
                starved = [name for name, each in chains.items() if each.starved]
                setting = work.candidate.setting
                digest = self._store.write_rollouts(unit, rollouts, setting=setting, starved=starved, **origin)
                yield from self._derive(unit, rollouts, digest, unfinished)

        return map(sample, unit.problems)

    def _derive(
        self, unit: Unit, rollouts: Mapping[str, Sequence[Rollout]], digest: str, unfinished: set[Unit]
    ) -> Job[None]:
        """Write the grades or the scores of stored rollouts."""
        task = self._tasks[unit.dataset]
        if not self._store.missing(unit):  # the rollouts came out again as they were
            pass
        elif unit.sampled:
            rows = yield from task.grade_rows(rollouts, pool_programs=unit.role == "predictor")  # for answer entropy
            # An audit grades again from these, but never runs a program.
            golds = {name: task.problems[name].gold for name in rollouts if self._plan.checker(unit.dataset) != "code"}
            self._store.write(unit, "grades", rows, rollouts=digest, checker=code_digests()["checker"], golds=golds)
        else:
            prm, problems = self._prms[unit.scorer or ""], {name: task.problems[name] for name in rollouts}
            questions = {name: problem.question for name, problem in problems.items()}
            if self._plan.simulated:
                prompts = simulated_policy(self._plan, unit.model, {unit.dataset: problems}).prompts
                questions = {name: question_of(prompt) for (_, name), (prompt, _) in prompts.items()}
            rows = yield from score_rows(self._plan, unit, prm, questions, rollouts)
            self._store.write(unit, "scores", rows, rollouts=digest, **prm.provenance)
        unfinished.remove(unit)

    def _stored_rollouts(self, unit: Unit) -> tuple[dict[str, list[Rollout]], str]:
        source = unit if unit.sampled else unit.needs[0]
        if "rollouts" in self._store.missing(source):
            folder = self._store.study.relative(self._store.study.runs(self._lock.name))
            raise IntegrityError(f"{folder}/rollouts/{source.name} is missing, so it cannot be scored. Restore it.")
        return self._store.read_rollouts(source)

    def _needed(self, unit: Unit, role: str) -> Tables:
        return self._evidence_of(role, tuple(need for need in unit.needs if need.role == role))

    def _tabulate(self, role: str, units: tuple[Unit, ...]) -> Tables:
        if role not in self._published:
            return Tables.of(tabulate(self._store, role, units))
        model, dataset = units[0].model, units[0].dataset  # their rollouts may be elsewhere
        return Tables(
            *(t[(t["model"] == model) & (t["dataset"] == dataset)] if len(t) else t for t in self._published[role])
        )


def _opened(model: str, policy: Policy) -> Engine:
    assert policy.open_engine
    try:
        return policy.open_engine()
    except (SetupError, EngineError):
        raise
    except Exception as error:
        raise EngineError(f"cannot load {model}: {type(error).__name__}: {error}") from error
