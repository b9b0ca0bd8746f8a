"""What one Ray actor does. The actors of a model divide its units among themselves by claims."""

from contextlib import closing
from dataclasses import dataclass

from harness.collect.claims import Claims, at_work
from harness.collect.collector import Collector, Inputs
from harness.collect.notes import Failure
from harness.collect.progress import RunProgress
from harness.collect.stint import FATAL
from harness.errors import HarnessError, UsageError
from harness.lock.ledger.ledger import Ledger
from harness.lock.planner import planned_units
from harness.plan.options import RunOptions
from harness.store.evidence.evidence import Evidence, published_evidence
from harness.store.store import Store
from harness.store.upgrading import admit_worker
from sampling.errors import EngineError


@dataclass(frozen=True, slots=True)
class Assignment:
    """The units of one model, by name, and all that an actor needs to collect them."""

    store: Store
    inputs: Inputs
    options: RunOptions
    units: frozenset[str]


class Worker:
    """A Ray actor, which takes assignments of one run, one after another."""

    def __init__(self) -> None:
        self._published: Evidence | None = None  # read once: nothing is published while units are collected

    def start(self) -> None:
        """Return at once, which tells the driver that this actor has been given its GPUs."""

    def collect(self, work: Assignment) -> list[Failure] | Exception:
        """Collect an assignment. An error is returned, since Ray would wrap a raised one in a traceback."""
        try:
            return self._collect(work)
        except (*FATAL, HarnessError, EngineError) as error:
            return error

    def _collect(self, work: Assignment) -> list[Failure]:
        study = work.store.study
        lock = work.store.lock
        if not at_work(study, lock.name):
            raise UsageError(
                f"a Ray node does not see {study.root} or the locks in it. Every node must mount it at that "
                "path, on a file system whose locks hold across nodes. Without such locks, use --shard."
            )
        admit_worker(Ledger.read(study), lock)
        if self._published is None:
            self._published = published_evidence(study, lock)
        units = [unit for unit in planned_units(lock) if unit.name in work.units]
        with Claims.among_workers(study, lock.name) as claims, closing(RunProgress(quiet=True)) as progress:
            return Collector(work.store, work.inputs, self._published, progress, claims).collect(units, work.options)
