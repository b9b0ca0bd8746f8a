"""Keeping one engine busy with the requests of many jobs."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

from sampling.chains import Job
from sampling.engines.protocol import Completion, Engine
from sampling.errors import EngineError, SetupError


@dataclass(slots=True)
class _Waiting:
    job: Job[object]
    on_done: Callable[[], None]
    size: int
    completions: dict[int, Completion]


class Scheduler:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tickets = count()
        self._in_flight: dict[int, tuple[_Waiting, int]] = {}

    @property
    def busy(self) -> bool:
        return bool(self._in_flight)

    @property
    def has_room(self) -> bool:
        return len(self._in_flight) < self._engine.capacity

    def start(self, job: Job[object], on_done: Callable[[], None]) -> None:
        self._resume(job, on_done, None)

    def advance(self) -> list[Completion]:
        """Wait for the engine, resume each job whose requests are all answered, and return what was generated."""
        try:
            answers = self._engine.collect() if self._in_flight else []
        except (EngineError, SetupError):
            raise
        except Exception as error:
            raise EngineError(f"the engine failed with {type(error).__name__}: {error}") from error
        for ticket, completion in answers:
            waiting, index = self._in_flight.pop(ticket)
            waiting.completions[index] = completion
            if len(waiting.completions) == waiting.size:
                self._resume(waiting.job, waiting.on_done, [waiting.completions[i] for i in range(waiting.size)])
        return [completion for _, completion in answers]

    def _resume(self, job: Job[object], on_done: Callable[[], None], completions: list[Completion] | None) -> None:
        try:
            requests = next(job) if completions is None else job.send(completions)
        except StopIteration:
            requests = []
        if not requests:
            on_done()
        waiting = _Waiting(job, on_done, len(requests), {})
        for index, request in enumerate(requests):
            ticket = next(self._tickets)
            self._in_flight[ticket] = waiting, index
            self._engine.submit(ticket, request)
