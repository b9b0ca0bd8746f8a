"""Keeping a Ray cluster's GPUs supplied with actors, and replacing those that die."""

import time
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from harness.collect.actor import Assignment, Worker
from harness.collect.collector import Inputs
from harness.collect.notes import Failure, record_failures
from harness.collect.progress import ClusterProgress
from harness.collect.shards import expected_efforts
from harness.collect.stint import FATAL
from harness.collect.unit_queue import blocked_units
from harness.collect.waiting import Waiting
from harness.errors import UsageError
from harness.lock.units import Unit
from harness.plan.options import RunOptions
from harness.store.store import Store
from harness.text import note, plural
from sampling.errors import EngineError

_MOST_DEATHS = 3  # that a model is retried after, with no unit stored in between
_SECONDS_BETWEEN_LOOKS = 2


@dataclass(slots=True)
class _Model:
    """How far the collection of one model has come."""

    name: str
    gpus: int  # of each of its actors
    units: list[Unit]
    missing: list[Unit]
    all_claimed: bool = False  # a further actor would find nothing to do
    deaths: int = 0
    last_death: float = 0
    failures: list[Failure] = field(default_factory=list)

    @property
    def blocked(self) -> set[Unit]:
        return blocked_units(self.missing, {(failure.model, failure.dataset) for failure in self.failures})

    @property
    def left(self) -> list[Unit]:
        """The missing units that can still be collected."""
        blocked = self.blocked
        return [unit for unit in self.missing if unit not in blocked]


class _Idle(NamedTuple):
    actor: Any
    gpus: int


class _Busy(NamedTuple):
    actor: Any
    model: _Model
    start: Any  # a reference that is ready once Ray has placed the actor


class Dispatcher:
    """Assigns models to actors until each unit is stored or its cell has failed."""

    def __init__(
        self,
        ray: Any,
        store: Store,
        inputs: Inputs,
        options: RunOptions,
        *,
        units: Sequence[Unit],
        missing: Sequence[Unit],
        gpus_by_model: Mapping[str, int],
    ) -> None:
        self._ray = ray
        self._store = store
        self._inputs = inputs
        self._options = options
        self._efforts = expected_efforts(store.lock, units)
        self._total = len(units)
        self._models = [
            _Model(
                name=name,
                gpus=gpus,
                units=[unit for unit in units if unit.model == name],
                missing=[unit for unit in missing if unit.model == name],
            )
            for name, gpus in gpus_by_model.items()
        ]
        self._busy: dict[Any, _Busy] = {}  # by the reference to its result
        self._idle: list[_Idle] = []

    def run(self) -> list[Failure]:
        try:
            self._collect()
        finally:  # at once: the plan's lock is about to be released, and Ray ends a driver's actors only in time
            for actor in [busy.actor for busy in self._busy.values()] + [idle.actor for idle in self._idle]:
                self._ray.kill(actor)
        return [failure for model in self._models if model.missing for failure in model.failures]

    def _collect(self) -> None:
        progress = ClusterProgress()
        waiting = Waiting(self._options.wait, self._supply)
        has_seen_gpus = False
        while any(model.left for model in self._models):
            if not has_seen_gpus and self._ray.cluster_resources().get("GPU"):
                self._require_large_enough_node()
                has_seen_gpus = True
            self._staff()
            if self._busy:
                ready, _ = self._ray.wait(list(self._busy), timeout=_SECONDS_BETWEEN_LOOKS)
            else:
                ready = []
                time.sleep(_SECONDS_BETWEEN_LOOKS)  # for a node to come
            working = Counter(self._busy[result].model.name for result in self._started())
            waiting.check(self._needs(working), working=bool(working))
            for result in ready:
                self._receive(result)
            for busy in self._busy.values():
                self._update_missing(busy.model)
            self._withdraw_needless_actors()
            done = self._total - sum(len(model.missing) for model in self._models)
            progress.show(done, self._total, Counter(self._busy[result].model.name for result in self._started()))
        # The last actors are writing their speeds.
        self._ray.wait(list(self._busy), num_returns=len(self._busy), timeout=5 * _SECONDS_BETWEEN_LOOKS)

    def _require_large_enough_node(self) -> None:
        largest = max(node["Resources"].get("GPU", 0) for node in self._ray.nodes() if node["Alive"])
        for model in self._models:
            if model.missing and model.gpus > largest:
                raise UsageError(
                    f"{model.name} needs {plural(model.gpus, 'GPU')} on one node, and no Ray node has over "
                    f"{largest:g}. Nothing was sampled. Add a larger node, or amend its `tensor_parallel`."
                )

    def _started(self) -> list[Any]:
        """List the results of those busy actors that Ray has placed. The others wait for GPUs."""
        starts = [busy.start for busy in self._busy.values()]
        ready, _ = self._ray.wait(starts, num_returns=len(starts), timeout=0)
        return [result for result, busy in self._busy.items() if busy.start in ready]

    def _needs(self, working: Collection[str]) -> dict[str, str]:
        """Say what each model waits for, unless it only waits its turn behind this run's own actors."""
        asked = self._actors_by_model()
        return {
            model.name: f"{plural(model.gpus, 'GPU')} and a CPU on one node" if model.gpus else "a CPU"
            for model in self._models
            if model.name not in working and (model.name in asked or not asked) and model.left
        }

    def _supply(self) -> str:
        total = self._ray.cluster_resources()
        free = self._ray.available_resources()
        gpus, cpus = (f"{free.get(kind, 0):g} of {total.get(kind, 0):g} {kind}s" for kind in ("GPU", "CPU"))
        return f"The cluster has {gpus} and {cpus} free."

    def _withdraw_needless_actors(self) -> None:
        """End the actors that still wait for GPUs though their model is done, since each counts as taking room."""
        for result in self._busy.keys() - self._started():
            if not self._busy[result].model.left:
                self._ray.kill(self._busy.pop(result).actor)

    def _actors_by_model(self) -> Counter[str]:
        return Counter(busy.model.name for busy in self._busy.values())

    def _staff(self) -> None:
        """Start actors while the cluster has room, and end those that are left idle.

        Each model gets one actor, the widest and longest first. Spare GPUs go where an actor has most left to do.
        """
        room = Counter(self._ray.cluster_resources())
        for busy in self._busy.values():
            room.subtract({"CPU": 1, "GPU": busy.model.gpus})
        effort = {model.name: sum(self._efforts[unit] for unit in model.left) for model in self._models}
        while room["CPU"] >= 1:
            staff = self._actors_by_model()
            fitting = [model for model in self._models if model.gpus <= room["GPU"]]
            wanting = [model for model in fitting if self._wants_actor(model, staff[model.name])]
            if not wanting:
                break
            if unstarted := [model for model in wanting if not staff[model.name]]:
                model = max(unstarted, key=lambda each: (each.gpus, effort[each.name]))
            else:
                model = max(wanting, key=lambda each: effort[each.name] / (staff[each.name] + 1))
            self._assign(model)
            room.subtract({"CPU": 1, "GPU": model.gpus})
        while self._idle:
            self._ray.kill(self._idle.pop().actor)

    def _wants_actor(self, model: _Model, actors: int) -> bool:
        if actors and (model.all_claimed or self._options.servers):
            return False
        return actors < len(model.left)

    def _assign(self, model: _Model) -> None:
        actor = self._actor_with(model.gpus)
        blocked = model.blocked
        names = frozenset(unit.name for unit in model.units if unit not in blocked)
        store = replace(self._store)  # a copy without its caches, which need not travel
        work = Assignment(store=store, inputs=self._inputs, options=self._options, units=names)
        start = actor.start.remote()
        self._busy[actor.collect.remote(work)] = _Busy(actor, model, start)

    def _actor_with(self, gpus: int) -> Any:
        for idle in self._idle:
            if idle.gpus == gpus:
                self._idle.remove(idle)
                return idle.actor
        return self._ray.remote(Worker).options(num_cpus=1, num_gpus=gpus).remote()

    def _receive(self, result: Any) -> None:
        actor, model, _ = self._busy.pop(result)
        self._update_missing(model)
        try:
            outcome = self._ray.get(result)
        except self._ray.exceptions.RayError as error:
            outcome = EngineError(f"its Ray actor died: {str(error).strip().splitlines()[-1]}")
        if isinstance(outcome, FATAL):
            raise outcome
        model.all_claimed = outcome == []
        if outcome == []:
            self._idle.append(_Idle(actor, model.gpus))
            return
        self._ray.kill(actor)  # a failed engine may still hold memory
        if isinstance(outcome, list):
            model.failures += outcome
        elif model.deaths < _MOST_DEATHS:
            if time.monotonic() > model.last_death + _SECONDS_BETWEEN_LOOKS:  # a lost node's actors count once
                model.deaths += 1
                model.last_death = time.monotonic()
            note(f"{model.name}: {outcome}\nIts units go to another actor.")
        else:
            model.failures += record_failures(self._store, model.left, str(outcome))

    def _update_missing(self, model: _Model) -> None:
        missing = [unit for unit in model.missing if self._store.missing(unit)]
        if len(missing) < len(model.missing):
            model.missing = missing
            model.deaths = 0
