"""Keeping one engine busy with the requests of many jobs."""

from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice

from sampling.engines.protocol import Completion, Engine
from sampling.errors import EngineError, SetupError
from sampling.jobs import Job, Scoring

_LOAD_OF_WORK_ASIDE = 8  # counted as so many requests, so that generation cannot run far ahead of grading
_CAPACITY_WITHOUT_ENGINE = 256


@dataclass(slots=True)
class _Waiting:
    job: Job[object]
    size: int
    completions: dict[int, Completion]


class Scheduler:
    """Without a `worker`, work that a job puts aside is done at once. Without an engine, no job may ask for one."""

    def __init__(self, engine: Engine | None, worker: Executor | None = None) -> None:
        self._engine, self._worker = engine, worker
        self._tickets = count()
        self._in_flight: dict[int, tuple[_Waiting, int]] = {}
        self._scoring: list[tuple[Job[object], Scoring]] = []
        self._unscored = 0
        self._aside: dict[Future[object], Job[object]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._in_flight or self._scoring or self._aside)

    @property
    def has_room(self) -> bool:
        load = len(self._in_flight) + self._unscored + _LOAD_OF_WORK_ASIDE * len(self._aside)
        return load < (self._engine.capacity if self._engine else _CAPACITY_WITHOUT_ENGINE)

    def start(self, job: Job[object]) -> None:
        self._resume(job, None)

    def advance(self) -> list[Completion]:
        """Wait for some work, resume each job that has all it asked for, and return what was generated."""
        completions = []
        if self._scoring and self._unscored >= len(self._in_flight):  # the batch grows while the engine has enough
            self._score()
        elif self._in_flight:
            completions = self._collect()
        else:
            wait(self._aside, return_when=FIRST_COMPLETED)
        for future in [future for future in self._aside if future.done()]:
            self._resume(self._aside.pop(future), future.result())
        return completions

    def _collect(self) -> list[Completion]:
        assert self._engine
        with _failure_of("the engine"):
            answers = self._engine.collect()
        for ticket, completion in answers:
            waiting, index = self._in_flight.pop(ticket)
            waiting.completions[index] = completion
            if len(waiting.completions) == waiting.size:
                self._resume(waiting.job, [waiting.completions[i] for i in range(waiting.size)])
        return [completion for _, completion in answers]

    def _score(self) -> None:
        queue, self._scoring, self._unscored = self._scoring, [], 0
        for prm in {id(asked.prm): asked.prm for _, asked in queue}.values():
            batch = [(job, asked.solutions) for job, asked in queue if asked.prm is prm]
            with _failure_of("the PRM"):
                results = iter(prm.score([solution for _, solutions in batch for solution in solutions]))
            for job, solutions in batch:
                self._resume(job, list(islice(results, len(solutions))))

    def _resume(self, job: Job[object], result: object) -> None:
        try:
            need = job.send(result)
            while callable(need) and not self._worker:
                need = job.send(need())
        except StopIteration:
            return
        if isinstance(need, Scoring):
            self._scoring.append((job, need))
            self._unscored += len(need.solutions)
        elif isinstance(need, list):
            assert self._engine
            waiting = _Waiting(job, len(need), {})
            for index, request in enumerate(need):
                ticket = next(self._tickets)
                self._in_flight[ticket] = waiting, index
                self._engine.submit(ticket, request)
        else:
            assert self._worker
            self._aside[self._worker.submit(need)] = job


@contextmanager
def _failure_of(what: str) -> Iterator[None]:
    try:
        yield
    except (EngineError, SetupError):
        raise
    except Exception as error:
        raise EngineError(f"{what} failed with {type(error).__name__}: {error}") from error
