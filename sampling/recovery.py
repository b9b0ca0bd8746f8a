"""An engine that is opened again after a failure, so that the chains already finished are not lost with it."""

import gc
import re
from collections import deque
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from sampling.engines.protocol import Completion, Engine, Request
from sampling.errors import EngineError, EngineLostError, RequestError, SetupError, described

_OUT_OF_MEMORY = re.compile("out ?of ?memory|MemoryError|allocate memory", re.IGNORECASE)
_NARROWING = 16  # of the requests in flight, at each further failure that the same request is present at
_PROBATION = 16  # full batches that must pass after memory ran out, before twice as many requests are tried


class RecoveringEngine:
    """An engine that reopens after a failure and asks again, with the same seeds, for whatever was in flight.

    If failures go on, it sends fewer at once, until one request fails on its own. It then raises `RequestError`
    for that one. Once failures stop, it sends more again. Any other error means that the engine cannot be used.
    """

    def __init__(self, open_engine: Callable[[], Engine], warn: Callable[[str], None]) -> None:
        self._open = open_engine
        self._warn = warn
        self._engine: Engine | None = open_engine()
        self.capacity = self._engine.capacity
        self.provenance: Mapping[str, str] = self._engine.provenance
        self._most = 2 * self.capacity  # so that the engine has a queue of its own to draw on
        self._backlog: deque[tuple[int, Request]] = deque()
        self._sent: dict[int, Request] = {}
        self._failures: dict[int, int] = {}  # how many each request was present at
        self._answers = 0  # since the last failure or widening
        self._forgiven = 0  # failures that no longer narrow the window
        self._probation = _PROBATION

    def submit(self, ticket: int, request: Request) -> None:
        self._backlog.append((ticket, request))

    def withdraw(self, tickets: Collection[int]) -> list[int]:
        """Forget those of these requests that the engine does not have yet, and return their tickets."""
        withdrawn = [ticket for ticket, _ in self._backlog if ticket in tickets]
        self._backlog = deque(entry for entry in self._backlog if entry[0] not in tickets)
        for ticket in withdrawn:
            self._failures.pop(ticket, None)
        return withdrawn

    def collect(self) -> list[tuple[int, Completion]]:
        if self._engine is None:
            gc.collect()  # the failed model must leave the GPU first
            self._engine = self._open()
            self.provenance = self._engine.provenance
        try:
            return self._exchange(self._engine)
        except RequestError as error:
            del self._sent[error.ticket]
            self._failures.pop(error.ticket, None)
            raise
        except (SetupError, EngineLostError):
            raise
        except Exception as error:
            cause = described("the engine", error)
        self._recover(cause)
        return []

    def close(self) -> None:
        engine = self._engine
        self._engine = None
        if engine:
            engine.close()

    @property
    def _window(self) -> int:
        failures = max(self._failures.values(), default=0) - self._forgiven
        narrowed: int = self._most // _NARROWING ** max(0, failures - 1)
        return max(1, narrowed)

    def _exchange(self, engine: Engine) -> list[tuple[int, Completion]]:
        window = self._window
        while self._backlog and len(self._sent) < window:
            ticket, request = self._backlog.popleft()
            self._sent[ticket] = request
            engine.submit(ticket, request)
        answers = engine.collect()
        for ticket, _ in answers:
            del self._sent[ticket]
            self._failures.pop(ticket, None)
        self._answers += len(answers)
        self._widen(window)
        return answers

    def _widen(self, window: int) -> None:
        # A window of one stays while its suspects last, or the request at fault might never fail alone.
        if 1 < window < self._most and self._answers >= window:
            self._forgiven += 1
            self._answers = 0
        elif self._most < 2 * self.capacity and self._answers >= self._probation * self._most:
            self._most = min(2 * self._most, 2 * self.capacity)
            self._probation *= 2  # so that memory which stays short costs ever fewer batches
            self._answers = 0

    def _recover(self, cause: str) -> None:
        with suppress(Exception):  # it is broken already
            self.close()
        sent = self._sent
        self._sent = {}
        self._answers = 0
        self._forgiven = 0
        if not sent:
            raise EngineError(cause)
        if len(sent) == 1 and sent.keys() <= self._failures.keys():
            self._failures.clear()
            self._most = 2 * self.capacity  # the others were not to blame
            (ticket,) = sent
            raise RequestError(cause, ticket)
        if len(sent) > 1 and _OUT_OF_MEMORY.search(cause):
            self._most = len(sent) // 2
        else:
            self._failures |= {ticket: self._failures.get(ticket, 0) + 1 for ticket in sent}
        self._backlog.extendleft(reversed(sent.items()))
        self._warn(
            f"{cause}\nOpening the engine again, for up to {self._window:,} requests at once. Finished chains stay."
        )
