"""Telling a request that hangs from one that is long, queued or preempted."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from sampling.engines.server import timing
from sampling.engines.server.vllm import TOKENS_PER_EVENT

_SLOWER = 4  # than its peers, since each token costs more as a chain grows
_PROMPT_TOKENS_PER_TOKEN = 10  # even a processor reads so many in the time that it writes one
_PEERS = 64


@dataclass(slots=True, eq=False)
class Attempt:
    """A request in flight."""

    prompt_tokens: int
    max_tokens: int
    asks_for_stream: bool
    sent: float = field(default_factory=time.monotonic)
    first_heard: float | None = None
    heard: float | None = None
    tokens: int = 0
    silence: float = 0  # counted in ticks, so that the time for which this process is stopped is left out
    is_doubted: bool = False  # the server has been away since it was last heard


class Pace:
    """What the requests to one server have shown of its speed.

    Silence alone proves nothing, since a server whose memory is full keeps requests waiting for as long as it must.
    But it serves them in order of arrival, so a silent request that a later one overtakes is in no queue.
    """

    def __init__(self) -> None:
        self.heard = time.monotonic()  # of any request
        self.newest_served = 0.0  # when the latest request was sent that the server has begun to answer
        self._attempts: set[Attempt] = set()
        self._peers: deque[tuple[float, int]] = deque(maxlen=_PEERS)  # seconds and tokens
        self._streams = False  # a gateway may hold a stream back until it ends

    @contextmanager
    def following(self, attempt: Attempt) -> Iterator[None]:
        self._attempts.add(attempt)
        try:
            yield
        finally:
            self._attempts.remove(attempt)
        self._peers.append((time.monotonic() - attempt.sent, max(1, attempt.tokens)))

    def hear(self, attempt: Attempt, tokens: int) -> None:
        now = time.monotonic()
        self.heard = attempt.heard = now
        self.newest_served = max(self.newest_served, attempt.sent)
        attempt.tokens += tokens
        attempt.silence = 0
        attempt.is_doubted = False
        if attempt.first_heard is None:
            attempt.first_heard = now
        elif now - attempt.first_heard > max(timing.TICK / 4, attempt.first_heard - attempt.sent):
            self._streams = True

    def doubt_all(self) -> None:
        for attempt in self._attempts:
            attempt.is_doubted = True

    def is_overdue(self, attempt: Attempt, leeway: float = 1) -> bool:
        """Tell whether an attempt has been silent for far longer than its next sign of life should take."""
        if attempt.silence < leeway * timing.SILENCE:
            return False
        tokens: float = TOKENS_PER_EVENT if self._streams or attempt.tokens else attempt.max_tokens
        if not attempt.tokens:
            tokens += attempt.prompt_tokens / _PROMPT_TOKENS_PER_TOKEN
        return attempt.is_doubted or attempt.silence > leeway * tokens * self._seconds_per_token()

    def is_overtaken(self, attempt: Attempt) -> bool:
        return self.newest_served > (attempt.heard or attempt.sent) + timing.SILENCE / 2

    def is_quiet(self) -> bool:
        return time.monotonic() - self.heard > timing.SILENCE

    def is_silence_natural(self) -> bool:
        """Tell whether some request in flight cannot have been heard from yet."""
        return any(not (attempt.asks_for_stream or self.is_overdue(attempt)) for attempt in self._attempts)

    def _seconds_per_token(self) -> float:
        if not self._peers:
            return timing.TICK
        seconds, tokens = map(sum, zip(*self._peers, strict=True))
        return float(_SLOWER * seconds / tokens)
