"""An engine that is opened again after a failure, so that the chains already finished are not lost with it."""

import gc
import re
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress

from sampling.engines.protocol import Completion, Engine, Request
from sampling.errors import EngineError, RequestError, SetupError, described

_OUT_OF_MEMORY = re.compile("out ?of ?memory|MemoryError|allocate memory", re.IGNORECASE)
_NARROWING = 16  # of the requests in flight, at each further failure that the same request is present at


class RecoveringEngine:
    """An engine that reopens after a failure and asks again, with the same seeds, for whatever was in flight.

    If failures go on, it sends fewer at once, until one request fails on its own. It then forgets all requests and
    raises `RequestError`. Any other error means that the engine cannot be opened.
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

    def submit(self, ticket: int, request: Request) -> None:
        self._backlog.append((ticket, request))

    def collect(self) -> list[tuple[int, Completion]]:
        if self._engine is None:
            gc.collect()  # the failed model must leave the GPU first
            self._engine = self._open()
            self.provenance = self._engine.provenance
        try:
            return self._exchange(self._engine)
        except SetupError:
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
        narrowed: int = self._most // _NARROWING ** (max(self._failures.values(), default=1) - 1)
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
        return answers

    def _recover(self, cause: str) -> None:
        with suppress(Exception):  # it is broken already
            self.close()
        sent = self._sent
        self._sent = {}
        if not sent:
            raise EngineError(cause)
        if len(sent) == 1 and sent.keys() <= self._failures.keys():
            self._backlog.clear()
            self._failures.clear()
            self._most = 2 * self.capacity  # the others were not to blame
            (ticket,) = sent
            raise RequestError(cause, ticket)
        if len(sent) > 1 and _OUT_OF_MEMORY.search(cause):
            self._most = len(sent) // 2  # for good: the next batch of this size would not fit either
        else:
            self._failures |= {ticket: self._failures.get(ticket, 0) + 1 for ticket in sent}
        self._backlog.extendleft(reversed(sent.items()))
        self._warn(
            f"{cause}\nOpening the engine again, for up to {self._window:,} requests at once. Finished chains stay."
        )
