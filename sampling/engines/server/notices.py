"""Telling the user of a server's troubles without flooding the log."""

import time
from collections.abc import Callable
from contextlib import suppress
from math import inf

from sampling.engines.server import timing


class Notices:
    def __init__(self, url: str, warn: Callable[[str], None]) -> None:
        self._url = url
        self._warn = warn
        self._said: dict[str, float] = {}

    def about(self, trouble: object) -> str:
        return f"the server at {self._url} {trouble}"

    def say(self, topic: str, text: str) -> bool:
        """Say something of the server, unless that topic came up a moment ago. Returns whether it did."""
        if time.monotonic() - self._said.get(topic, -inf) < timing.REMINDER:
            return False
        self._said[topic] = time.monotonic()
        self.tell(text)
        return True

    def tell(self, text: str) -> None:
        with suppress(OSError):  # nobody reads the log any more, which is no fault of a request
            self._warn(self.about(text))
