"""How many requests a server is sent at once."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sampling.engines.server import timing


class Gate:
    """Lets requests through in turn. It narrows when the server is in trouble, and then doubles with each tick.

    It widens by the clock and not by answers, since a long chain answers only after many minutes.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self._turn = asyncio.Lock()
        self._inside = 0
        self._is_shut = False
        self._narrowed = most
        self._opens = 0.0
        self._asked_until = 0.0  # by a Retry-After
        self._refusals = 0  # waves of them since the last answer

    async def __aenter__(self) -> None:
        async with self._turn:
            while self._inside >= self._width():
                await asyncio.sleep(timing.TICK / 50)
            self._inside += 1

    async def __aexit__(self, *_: object) -> None:
        self._inside -= 1

    @contextmanager
    def shut(self) -> Iterator[None]:
        self._is_shut = True
        try:
            yield
        finally:
            self._is_shut = False

    def back_off(self, retry_after: float) -> None:
        """Pause, and then start from as many requests as the server has taken."""
        now = time.monotonic()
        if now >= self._opens:  # or it belongs to the wave that began this pause
            self._refusals += 1
            self._opens = now + timing.pause(self._refusals)
        self._asked_until = max(self._asked_until, now + retry_after)
        self._opens = max(self._opens, self._asked_until)
        self._narrowed = max(1, self._inside)

    def answered(self) -> None:
        """End a pause, unless the server asked for it."""
        self._refusals = 0
        self._opens = min(self._opens, max(time.monotonic(), self._asked_until))

    def _width(self) -> int:
        ticks = (time.monotonic() - self._opens) / timing.TICK
        if self._is_shut or ticks < 0:
            return 0
        return min(self.most, int(self._narrowed * 2 ** min(ticks, 16)))
