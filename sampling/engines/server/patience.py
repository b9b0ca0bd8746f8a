"""How long to bear with a server that is away or slow."""

from collections.abc import Callable
from dataclasses import dataclass

WAIT_SECONDS = 1800  # a large model takes many minutes to load again


def _tell_nobody(text: str) -> None:
    pass


@dataclass(frozen=True, slots=True, kw_only=True)
class Patience:
    wait: float = 0  # seconds that the server may be away
    timeout: float | None = None  # seconds that a request may be silent; None goes by the pace of its peers
    warn: Callable[[str], None] = _tell_nobody  # tells the user what is being waited for
