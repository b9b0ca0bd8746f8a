"""Collecting the units that are missing, one model at a time. A cell that fails is noted, and the others go on."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from harness.collect.backends import backend_of
from harness.collect.claims import Claims
from harness.collect.grading import Task
from harness.collect.notes import Failure, record_failures
from harness.collect.policies import Policy
from harness.collect.setups import Setups
from harness.collect.stint import Stint
from harness.collect.unit_jobs import Progress, Tools, UnitJobs
from harness.collect.unit_queue import UnitQueue
from harness.errors import IntegrityError
from harness.lock.units import Unit
from harness.plan.options import RunOptions
from harness.plan.schema import Plan
from harness.store.evidence.evidence import Evidence
from harness.store.journal import Journal
from harness.store.store import Store
from sampling.engines.protocol import Engine
from sampling.errors import EngineError, SetupError


@dataclass(frozen=True, slots=True)
class Inputs:
    """Where this machine has a plan's files. A lock holds no absolute path."""

    root: Path
    plan: Plan  # as written


class Collector:
    """Opens the checkers, PRMs and policies that some units need, and gives each model its turn."""

    def __init__(
        self, store: Store, inputs: Inputs, published: Evidence, progress: Progress, claims: Claims | None = None
    ) -> None:
        self._store = store
        self._inputs = inputs
        self._published = published
        self._progress = progress
        self._lock = store.lock
        self._claims = claims or Claims()
        self._among_workers = claims is not None
        self._backend = backend_of(store.lock)

    def collect(self, units: Sequence[Unit], options: RunOptions) -> list[Failure]:
        """Collect those of `units` that are missing, and return the failures.

        Checkers, PRMs and every model's prompts are made ready before anything is sampled.
        """
        lacking = self._store.make_room(units)
        by_model: dict[str, list[Unit]] = defaultdict(list)
        work: dict[str, int] = defaultdict(int)  # chains to sample, by model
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
            setups = self._setups(policies, options)
            self._progress.begin({model: work[model] for model in work if model not in unserved})
            jobs = UnitJobs(self._store, self._published, tools, self._progress)
            for model, queue in queues.items():
                if model not in unserved and queue.has_prospects():
                    policy = policies.get(model)
                    if policy:
                        policy = replace(policy, open_engine=partial(_opened, model, policy, setups))
                    failures += Stint(self._store, queue, jobs, self._progress).run(model, policy, grader)
        for model in unserved:
            source = self._inputs.plan.model(model).source
            error = f"no server has {source}. Serve that next, or name it in a further --server."
            failures += record_failures(self._store, by_model[model], error)
        return failures

    def _open(
        self, resources: ExitStack, lacking: dict[Unit, list[str]], options: RunOptions
    ) -> tuple[Tools, Executor | None]:
        """Open what the units need besides a policy, and the thread that grades, if there is to be one."""
        root = self._inputs.root
        written = self._inputs.plan
        tasks = {}
        prms = {}
        for dataset in sorted({unit.dataset for unit in lacking}):
            task = Task.open(root, self._store, written.benchmark(dataset), unsafe_no_sandbox=options.unsafe_no_sandbox)
            tasks[dataset] = task
            resources.callback(task.checker.close)
        for name in sorted({unit.scorer for unit, layers in lacking.items() if unit.scorer and layers != ["grades"]}):
            try:
                prm = self._backend.scorer(root, written, name, options)
            except (SetupError, EngineError) as error:
                raise type(error)(f"the PRM {name} cannot be used, so nothing was sampled: {error}") from error
            prms[name] = resources.enter_context(closing(prm))
        journal = resources.enter_context(closing(Journal(self._store)))
        if not self._backend.runs_real_models:  # there is no waiting for threads to fill
            return Tools(tasks=tasks, prms=prms, journal=journal, writer=None), None
        grader = ThreadPoolExecutor(1)
        resources.callback(grader.shutdown, cancel_futures=True)
        writer = resources.enter_context(ThreadPoolExecutor(1))  # every write is awaited
        return Tools(tasks=tasks, prms=prms, journal=journal, writer=writer), grader

    def _setups(self, policies: dict[str, Policy], options: RunOptions) -> Setups | None:
        """Check that each real model can be sampled as it was before."""
        if not self._backend.runs_real_models:
            return None
        setups = Setups(self._store, options, among_workers=self._among_workers)
        if not self._among_workers:
            setups.forget_notes()
        for model, policy in policies.items():
            if policy.open_engine:
                setups.require_usable(model, policy)
        return setups

    def _policies(self, models: Sequence[str], tools: Tools, options: RunOptions) -> dict[str, Policy]:
        problems = {dataset: task.problems for dataset, task in tools.tasks.items()}
        local = sum(prm.provenance["engine"] != "server" for prm in tools.prms.values())
        specs = [self._inputs.plan.model(name) for name in models]
        return self._backend.policies(self._inputs.root, specs, problems, options, local)


def _opened(model: str, policy: Policy, setups: Setups | None) -> Engine:
    """Open a policy's engine. Any unforeseen error becomes an EngineError, which costs only this model."""
    assert policy.open_engine
    try:
        return setups.open(model, policy) if setups else policy.open_engine()
    except (SetupError, EngineError, IntegrityError):
        raise
    except Exception as error:
        raise EngineError(f"cannot load {model}: {type(error).__name__}: {error}") from error
