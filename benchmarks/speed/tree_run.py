"""A rollout tree collected as `harness run` collects it, with a record of what the engine was asked."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Any
from unittest.mock import patch

from benchmarks.speed.clock import Seconds, now
from benchmarks.speed.rows import require
from benchmarks.speed.studies import PLAN, write_plan
from benchmarks.speed.warm_up import warm_up
from harness.collect.progress import RunProgress
from harness.lock.ledger.ledger import Ledger
from harness.lock.locking import lock_plan
from harness.lock.matching import require_lock
from harness.plan.options import RunOptions
from harness.plan.study import Study
from harness.run import run_plan
from harness.store.store import Store
from sampling.engines.catalogue import LocalEngine
from sampling.engines.protocol import Completion, Engine, Request

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SHAPE = "R = m = 4 at 3 depths"


@dataclass(frozen=True, slots=True)
class TreeRun:
    model: LocalEngine
    provenance: dict[str, str]
    exchanges: list[tuple[Request, Completion]]  # in the order in which they were sent
    seconds: Seconds  # from the engine being ready to the last file stored

    @property
    def tokens(self) -> int:
        return sum(len(completion.tokens) for _, completion in self.exchanges)

    def subset(self, count: int) -> list[tuple[Request, Completion]]:
        """Draw one exchange from each of `count` bands of length, which keeps the whole run's mix of long and short."""
        ordered = sorted(self.exchanges, key=lambda exchange: len(exchange[1].tokens))
        rng = Random(0)
        count = min(count, len(ordered))
        return [ordered[int((band + rng.random()) * len(ordered) / count)] for band in range(count)]


@dataclass
class _Recorder:
    engine: Engine
    requests: dict[int, Request] = field(default_factory=dict)
    completions: dict[int, Completion] = field(default_factory=dict)

    def submit(self, ticket: int, request: Request) -> None:
        self.requests[ticket] = request
        self.engine.submit(ticket, request)

    def collect(self) -> Sequence[tuple[int, Completion]]:
        done = self.engine.collect()
        self.completions.update(done)
        return done

    def __getattr__(self, name: str) -> Any:
        return getattr(self.engine, name)


def run_tree(folder: Path, engine: str, problems: int) -> TreeRun:
    write_plan(folder, _plan(engine, problems))
    study = Study(folder)
    open_engine = LocalEngine.__call__
    write = Store.write
    lock_plan(study, PLAN, RunOptions())
    opened: list[tuple[LocalEngine, dict[str, str], _Recorder, Seconds]] = []
    stored: list[Seconds] = []

    def open_recorded(model: LocalEngine) -> _Recorder:
        recorder = _Recorder(open_engine(model))
        warm_up(recorder.engine)
        opened.append((model, dict(recorder.engine.provenance), recorder, now()))
        return recorder

    def write_timed(*arguments: Any, **named: Any) -> str:
        digest = write(*arguments, **named)
        stored.append(now())
        return digest

    with (
        patch.object(LocalEngine, "__call__", open_recorded),
        patch.object(Store, "write", write_timed),
        closing(RunProgress()) as progress,
    ):
        run_plan(study, *require_lock(Ledger.read(study), PLAN), None, RunOptions(), progress)
    [(model, provenance, recorder, ready)] = opened
    require(len(stored) == len(list(study.runs(PLAN).rglob("*.parquet"))), "a file was stored outside the timing")
    exchanges = [(request, recorder.completions[ticket]) for ticket, request in recorder.requests.items()]
    return TreeRun(model, provenance, exchanges, max(stored) - ready)


def _plan(engine: str, problems: int) -> dict[str, Any]:
    """The quickstart's task and depths, with one tree and nothing else to sample."""
    return {
        "seed": 1,
        "engine": engine,
        "models": [{"source": MODEL, "prompt": "few_shot"}],
        "benchmarks": [{"source": "arithmetic", "steps": 3}],
        "sampling": {"temperature": 0.7, "max_tokens": 64},
        "problems": {"oracle": problems},
        "oracle": {"roots": 4, "continuations": 4, "depths": [4, 18, 27]},
        "criteria": {"c": {"depth": 18}},
    }
