"""Collecting the units that are missing, one model at a time. A cell that fails is noted, and the others go on."""

import os
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from inspect import GEN_RUNNING, getgeneratorstate
from pathlib import Path

from harness.collect.claims import Claims
from harness.collect.grading import Task
from harness.collect.notes import Failure, clear_failure, record_failures
from harness.collect.policies import Policy, prepare_policies
from harness.collect.unit_jobs import Progress, Tools, UnitJobs
from harness.collect.unit_queue import UnitQueue
from harness.errors import HarnessError, IntegrityError, UsageError
from harness.lock.pins.scorers import open_scorer
from harness.lock.units import Unit
from harness.plan.options import RunOptions
from harness.plan.schema import Plan
from harness.store.evidence.evidence import Evidence
from harness.store.store import Store
from harness.store.throughput import Meter
from harness.text import note
from sampling.engines.protocol import Engine
from sampling.errors import EngineError, RequestError, SetupError, described
from sampling.jobs import Job
from sampling.recovery import RecoveringEngine
from sampling.scheduler import Scheduler

# No other cell would fare better after these: on a full disk, each would sample and then lose its tokens.
FATAL = OSError, SetupError, UsageError, IntegrityError
_IDLE_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Inputs:
    """Where this machine has a plan's files. A lock holds no absolute path."""

    root: Path
    plan: Plan  # as written


class Collector:
    def __init__(
        self, store: Store, inputs: Inputs, published: Evidence, progress: Progress, claims: Claims | None = None
    ) -> None:
        self._store, self._inputs, self._published, self._progress = store, inputs, published, progress
        self._lock, self._plan, self._claims = store.lock, store.lock.plan, claims or Claims()

    def collect(self, units: Sequence[Unit], options: RunOptions) -> list[Failure]:
        """Checkers, PRMs and every model's prompts are made ready before anything is sampled."""
        lacking = self._store.make_room(units)
        by_model, work = defaultdict[str, list[Unit]](list), defaultdict[str, int](int)
        for unit, layers in lacking.items():
            by_model[unit.model].append(unit)
            if "rollouts" in layers:
                work[unit.model] += unit.chains * len(unit.problems)
        queues = {model: UnitQueue(self._store, own, self._claims) for model, own in by_model.items()}
        if not any(queue.has_prospects() for queue in queues.values()):
            return []
        failures: list[Failure] = []
        with ExitStack() as resources:
            tools, grader = self._open(resources, lacking, options)
            policies = self._policies(list(work), tools, options)
            unserved = [model for model in work if not policies[model].open_engine]
            self._progress.begin({model: work[model] for model in work if model not in unserved})
            jobs = UnitJobs(self._store, self._published, tools, self._progress)
            for model, queue in queues.items():
                if model not in unserved and queue.has_prospects():
                    failures += _Stint(self._store, queue, jobs, self._progress).run(model, policies.get(model), grader)
        for model in unserved:
            source = self._inputs.plan.model(model).source
            error = f"no server has {source}. Serve that next, or name it in a further --server."
            failures += record_failures(self._store, by_model[model], error)
        return failures

    def _open(
        self, resources: ExitStack, lacking: dict[Unit, list[str]], options: RunOptions
    ) -> tuple[Tools, Executor | None]:
        root, written, tasks, prms = self._inputs.root, self._inputs.plan, {}, {}
        for dataset in sorted({unit.dataset for unit in lacking}):
            task = Task.open(root, self._lock, written.benchmark(dataset), unsafe_no_sandbox=options.unsafe_no_sandbox)
            tasks[dataset] = task
            resources.callback(task.checker.close)
        for name in sorted({unit.scorer for unit, layers in lacking.items() if unit.scorer and layers != ["grades"]}):
            try:
                prm = open_scorer(root, written, name, self._lock.pins.scorers[name], options)
            except (SetupError, EngineError) as error:
                raise type(error)(f"the PRM {name} cannot be used, so nothing was sampled: {error}") from error
            prms[name] = resources.enter_context(closing(prm))
        if self._plan.simulated:  # which leaves no time to overlap with
            return Tools(tasks, prms, None), None
        grader = ThreadPoolExecutor(1)
        resources.callback(grader.shutdown, cancel_futures=True)
        return Tools(tasks, prms, resources.enter_context(ThreadPoolExecutor(1))), grader  # every write is awaited

    def _policies(self, models: Sequence[str], tools: Tools, options: RunOptions) -> dict[str, Policy]:
        problems = {dataset: task.problems for dataset, task in tools.tasks.items()}
        local = sum(prm.provenance["engine"] != "server" for prm in tools.prms.values())
        specs = [self._inputs.plan.model(name) for name in models]
        return prepare_policies(self._inputs.root, self._lock, specs, problems, options, local)


class _Stint:
    """One model's time in memory."""

    def __init__(self, store: Store, queue: UnitQueue, jobs: UnitJobs, progress: Progress) -> None:
        self._store, self._queue, self._jobs, self._progress = store, queue, jobs, progress
        self._started: dict[Unit, list[Job[None]]] = {}
        self._failures: list[Failure] = []

    def run(self, model: str, policy: Policy | None, grader: Executor | None) -> list[Failure]:
        """With no policy there are only stored rollouts to grade or score."""
        plan, engine, meter = self._store.lock.plan, None, None
        try:
            with ExitStack() as resources:
                if policy:
                    engine = RecoveringEngine(partial(_opened, model, policy), lambda text: note(f"{model}: {text}"))
                    resources.callback(engine.close)
                    self._progress.start(model)
                if policy and not plan.simulated:
                    meter = Meter(self._store.folder, model, plan.model(model).tensor_parallel)
                    resources.callback(meter.close)
                self._work(Scheduler(engine, grader), self._ready_jobs(policy, engine), meter)
        except EngineError as error:
            self._fail(self._queue.unfinished, self._queue.unfinished, error)
        return self._failures

    def _work(self, scheduler: Scheduler, jobs: Iterator[Job[None] | None], meter: Meter | None) -> None:
        while self._queue.running or self._queue.has_prospects():
            while scheduler.has_room and (job := next(jobs)):
                scheduler.start(job)
            if not scheduler.busy:
                time.sleep(_IDLE_SECONDS * self._queue.has_prospects())
            elif completions := scheduler.advance():
                self._progress.generated(completions)
                if meter:
                    meter.add(sum(len(completion.tokens) for completion in completions))

    def _ready_jobs(self, policy: Policy | None, engine: Engine | None) -> Iterator[Job[None] | None]:
        """None while no unit is ready."""
        while True:
            if (unit := self._queue.take()) is None:
                yield None
                continue
            clear_failure(self._store, unit)
            done, self._started[unit] = partial(self._finish, unit), []
            if policy and engine and unit.sampled and not self._store.has(unit):
                jobs = self._jobs.sampling(unit, policy, engine, done)
            else:
                jobs = iter([self._jobs.deriving(unit, done)])
            while unit in self._started and (job := next(jobs, None)):
                self._started[unit].append(guarded := self._guarded(unit, job))
                yield guarded

    def _guarded(self, unit: Unit, job: Job[None]) -> Job[None]:
        try:
            yield from job
        except FATAL:
            raise
        except Exception as error:
            if os.environ.get("HARNESS_DEBUG"):
                raise
            # A cell's other units go on to their end, unless its requests are what breaks the engine.
            of_cell = [other for other in self._started if other.dataset == unit.dataset]
            self._fail([unit], of_cell if isinstance(error, RequestError) else [unit], error)

    def _finish(self, unit: Unit) -> None:
        del self._started[unit]
        self._queue.finish(unit)

    def _fail(self, blamed: Sequence[Unit], dropped: Sequence[Unit], error: Exception) -> None:
        cause = str(error) if isinstance(error, HarnessError) else described("collecting", error)
        for failure in record_failures(self._store, blamed, cause):
            self._failures.append(failure)
            note(f"{failure.model} on {failure.dataset} is set aside: {cause}")
        for job in [job for unit in dropped for job in self._started.pop(unit, ())]:
            if getgeneratorstate(job) != GEN_RUNNING:
                job.close()
        if borrowers := self._queue.give_up(dropped):
            cause = f"it borrows the tuning of {blamed[0].dataset}, which failed"
            self._failures += record_failures(self._store, borrowers, cause)


def _opened(model: str, policy: Policy) -> Engine:
    assert policy.open_engine
    try:
        return policy.open_engine()
    except (SetupError, EngineError):
        raise
    except Exception as error:
        raise EngineError(f"cannot load {model}: {type(error).__name__}: {error}") from error
