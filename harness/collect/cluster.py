"""`harness run --ray`: keeping a cluster's GPUs supplied with actors. The actors divide a model's units by claims."""

import logging
import os
import signal
import socket
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from math import inf
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

from harness.collect.claims import Claims, at_work
from harness.collect.collector import FATAL, Collector, Inputs
from harness.collect.notes import Failure, record_failures
from harness.collect.progress import ClusterProgress, RunProgress
from harness.collect.shards import expected_efforts
from harness.errors import HarnessError, UsageError
from harness.lock.ledger.ledger import Ledger
from harness.lock.units import Unit, planned_units
from harness.plan.options import LOCAL_RAY, RunOptions
from harness.store.evidence.evidence import published_evidence
from harness.store.store import Store
from harness.store.upgrading import admit_worker
from harness.text import note, plural
from sampling.errors import EngineError

_MOST_DEATHS = 3  # that a model is retried after, with no unit stored in between
_SECONDS_BETWEEN_LOOKS = 2
_SECONDS_TO_CONNECT = 10
_OBJECT_STORE_BYTES = 100_000_000  # rollouts never pass through it


@dataclass(frozen=True, slots=True)
class _Assignment:
    store: Store
    inputs: Inputs
    options: RunOptions
    units: frozenset[str]


class Worker:
    """Runs as a Ray actor."""

    def collect(self, work: _Assignment) -> list[Failure] | Exception:
        """An error is returned, since Ray would wrap a raised one in a traceback."""
        study, lock = work.store.study, work.store.lock
        try:
            if not at_work(study, lock.name):
                raise UsageError(
                    f"a Ray node does not see {study.root} or the locks in it. Every node must mount it at that "
                    "path, on a file system whose locks hold across nodes. Without such locks, use --shard."
                )
            admit_worker(Ledger.read(study), lock)
            units = [unit for unit in planned_units(lock) if unit.name in work.units]
            with Claims.among_workers(study, lock.name) as claims, closing(RunProgress(quiet=True)) as progress:
                collector = Collector(work.store, work.inputs, published_evidence(study, lock), progress, claims)
                return collector.collect(units, work.options)
        except (*FATAL, HarnessError, EngineError) as error:
            return error


@dataclass(slots=True)
class _Model:
    name: str
    gpus: int
    units: list[Unit]
    missing: list[Unit]
    all_claimed: bool = False  # a further actor would find nothing to do
    deaths: int = 0
    died: float = 0
    failures: list[Failure] = field(default_factory=list)

    @property
    def left(self) -> list[Unit]:
        """Less the cells that failed, and what needs a unit of theirs."""
        failed = {failure.dataset for failure in self.failures}
        stuck = {unit for unit in self.missing if unit.dataset in failed}
        for unit in self.missing:
            if not stuck.isdisjoint(unit.needs):
                stuck.add(unit)
        return [unit for unit in self.missing if unit not in stuck]


def collect_on_ray(store: Store, inputs: Inputs, units: Sequence[Unit], options: RunOptions) -> list[Failure]:
    if not (lacking := store.make_room(units)):
        return []
    with _connected(options.ray or LOCAL_RAY) as ray:
        return _Dispatcher(ray, store, inputs, options, units, list(lacking)).run()


def gpus_of_actor(tensor_parallel: int, options: RunOptions) -> int:
    """--prm-device counts among the actor's own GPUs."""
    policy = 0 if options.servers else tensor_parallel
    return policy if options.prm_device is None else max(policy, options.prm_device + 1)


class _Dispatcher:
    def __init__(
        self, ray: Any, store: Store, inputs: Inputs, options: RunOptions, units: Sequence[Unit], missing: list[Unit]
    ) -> None:
        self._ray, self._store, self._inputs, self._options = ray, store, inputs, options
        self._efforts, self._total = expected_efforts(store.lock, units), len(units)
        has_gpus = bool(ray.cluster_resources().get("GPU"))
        if not (has_gpus or options.servers or store.lock.plan.simulated):
            note(
                "warning: Ray has no GPU, so this run loads a model for each CPU. If GPU nodes are due, start it later."
            )
        self._models = [
            _Model(
                spec.name,
                gpus_of_actor(spec.tensor_parallel, options) * has_gpus,
                [unit for unit in units if unit.model == spec.name],
                [unit for unit in missing if unit.model == spec.name],
            )
            for spec in store.lock.plan.models
        ]
        self._busy: dict[Any, tuple[Any, _Model]] = {}  # by the reference to its result
        self._idle: list[tuple[Any, int]] = []  # with its GPUs

    def run(self) -> list[Failure]:
        largest = max(node["Resources"].get("GPU", 0) for node in self._ray.nodes() if node["Alive"])
        if model := next((model for model in self._models if model.missing and model.gpus > largest), None):
            raise UsageError(
                f"{model.name} needs {plural(model.gpus, 'GPU')} on one node, and no Ray node has over {largest:g}. "
                "Nothing was sampled. Add a larger node, or amend its `tensor_parallel`."
            )
        progress = ClusterProgress()
        while any(model.left for model in self._models):
            self._staff()
            if self._busy:
                for result in self._ray.wait(list(self._busy), timeout=_SECONDS_BETWEEN_LOOKS)[0]:
                    self._receive(result)
            else:
                time.sleep(_SECONDS_BETWEEN_LOOKS)  # for a node to come back
            for _, model in self._busy.values():
                self._look(model)
            done = self._total - sum(len(model.missing) for model in self._models)
            progress.show(done, self._total, Counter(model.name for _, model in self._busy.values()))
        # The last actors are writing their speeds. One that never got its GPUs is not waited for.
        self._ray.wait(list(self._busy), num_returns=len(self._busy), timeout=5 * _SECONDS_BETWEEN_LOOKS)
        return [failure for model in self._models if model.missing for failure in model.failures]

    def _staff(self) -> None:
        """Each model gets one actor, the widest and longest first. Spare GPUs go where an actor has most left."""
        room = Counter(self._ray.cluster_resources())
        for _, model in self._busy.values():
            room.subtract({"CPU": 1, "GPU": model.gpus})
        effort = {model.name: sum(map(self._efforts.__getitem__, model.left)) for model in self._models}
        while room["CPU"] >= 1:
            staff = Counter(model.name for _, model in self._busy.values())
            wanting = [
                model
                for model in self._models
                if staff[model.name] < min(len(model.left), 1 if self._options.servers else inf)
                and not (model.all_claimed and staff[model.name])
                if model.gpus <= room["GPU"]
            ]
            if not wanting:
                break
            if unstarted := [model for model in wanting if not staff[model.name]]:
                model = max(unstarted, key=lambda each: (each.gpus, effort[each.name]))
            else:
                model = max(wanting, key=lambda each: effort[each.name] / (staff[each.name] + 1))
            self._assign(model)
            room.subtract({"CPU": 1, "GPU": model.gpus})
        while self._idle:
            self._ray.kill(self._idle.pop()[0])

    def _assign(self, model: _Model) -> None:
        if spare := next((each for each in self._idle if each[1] == model.gpus), None):
            self._idle.remove(spare)
        actor = spare[0] if spare else self._ray.remote(Worker).options(num_cpus=1, num_gpus=model.gpus).remote()
        given_up = set(model.missing) - set(model.left)
        names = frozenset(unit.name for unit in model.units if unit not in given_up)
        work = _Assignment(replace(self._store), self._inputs, self._options, names)
        self._busy[actor.collect.remote(work)] = actor, model

    def _receive(self, result: Any) -> None:
        actor, model = self._busy.pop(result)
        self._look(model)
        try:
            outcome = self._ray.get(result)
        except self._ray.exceptions.RayError as error:
            outcome = EngineError(f"its Ray actor died: {str(error).strip().splitlines()[-1]}")
        if isinstance(outcome, FATAL):
            raise outcome
        model.all_claimed = outcome == []
        if outcome == []:
            self._idle.append((actor, model.gpus))
            return
        self._ray.kill(actor)  # a failed engine may still hold memory
        if isinstance(outcome, list):
            model.failures += outcome
        elif model.deaths < _MOST_DEATHS:
            if time.monotonic() > model.died + _SECONDS_BETWEEN_LOOKS:  # a lost node's actors count once
                model.deaths, model.died = model.deaths + 1, time.monotonic()
            note(f"{model.name}: {outcome}\nIts units go to another actor.")
        else:
            model.failures += record_failures(self._store, model.left, str(outcome))

    def _look(self, model: _Model) -> None:
        missing = [unit for unit in model.missing if self._store.missing(unit)]
        if len(missing) < len(model.missing):
            model.missing, model.deaths = missing, 0


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    if not find_spec("ray"):
        raise UsageError(
            '--ray needs ray, which this install lacks. In a clone of guidance-headroom, run: pip install ".[ray]"'
        )
    settings: dict[str, object] = {}
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == LOCAL_RAY:
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # whatever its name, it keeps Ray on loopback
        os.environ.setdefault("RAY_enable_worker_prestart", "0")  # it would start one for every core
        settings = {"include_dashboard": False, "object_store_memory": _OBJECT_STORE_BYTES}
    import ray

    on_sigterm, hook = signal.getsignal(signal.SIGTERM), sys.excepthook
    try:
        if address not in (LOCAL_RAY, "auto"):  # Ray itself would keep trying for a quarter of an hour
            head = urlsplit(f"//{address}")
            socket.create_connection((head.hostname, head.port or 0), _SECONDS_TO_CONNECT).close()
        # Ray puts the current folder on its workers' path, where a user's own sampling.py would hide ours.
        with chdir(Path(__file__).parents[2]), without_api_server():
            ray.init(address, logging_level=logging.ERROR, **settings)
    except SystemExit as error:  # from Ray's own handler of SIGTERM
        raise KeyboardInterrupt from error
    except Exception as error:  # Ray raises the bare class too
        if address == LOCAL_RAY:
            raise HarnessError(f"Ray did not start: {error}\nIts logs are under /tmp/ray.") from error
        raise UsageError(f"cannot reach Ray at {address}: {error}\nStart it, or give its head as HOST:PORT.") from error
    signal.signal(signal.SIGTERM, on_sigterm)
    sys.excepthook = hook
    try:
        yield ray
    finally:
        ray.shutdown()  # which ends this run's actors


def without_api_server() -> Any:
    """Ray starts it even with no dashboard, and it queries cloud metadata services even with usage reporting off."""
    return patch("ray._private.node.Node.start_api_server", create=True)
