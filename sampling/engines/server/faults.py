"""The ways in which one attempt at a request can fail. Each message goes on from "the server at URL"."""


class Fault(Exception):
    """A failure that may well pass, such as a lost connection or a 500."""

    tries = 16  # over two minutes, on a server that answers other requests, before this one is given up

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unreachable(Fault):
    """No reply began."""


class Busy(Fault):
    """The server asks for fewer requests. That never counts against one."""


class Crowded(Fault):
    """The chains in flight do not fit in the server's memory together."""


class Hung(Fault):
    """The request is open, but nothing comes."""

    tries = 8


class Diverged(Fault):
    """Sent again with its seed, a request gave other tokens than before."""


class Definite(Fault):
    """The server refused the request, or answered another one. It is likely to do so again."""

    tries = 3


class NoRoute(Definite):
    """The server has no such endpoint."""


def of_status(status: int, detail: str, retry_after: float = 0) -> Fault:
    message = f"answered {status}: {detail[:300]}. See its log."
    if status == 429:
        return Busy(message, retry_after)
    if status in (404, 405, 501):
        return NoRoute(message)
    if "Context size has been exceeded" in detail:  # llama.cpp, whose slots by default share one context
        return Crowded("has no room for so many long chains at once. Give it a larger --ctx-size.")
    if status < 500 and status not in (408, 409):
        return Definite(message)
    return Fault(message, retry_after)
