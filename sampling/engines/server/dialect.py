"""What differs between kinds of server."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sampling.engines.protocol import Request
from sampling.engines.server.connection import Connection


@dataclass(frozen=True, slots=True)
class Facts:
    root: str  # what the server says that it loaded
    context: int | None  # for a prompt and its chain together
    version: str
    slots: int | None = None  # how many requests it works on at once, if it says


class Piece(NamedTuple):
    """One event of a streamed reply, or a whole reply."""

    tokens: list[int]
    finish: str | None  # "stop", "length", or the server's own word for a failure; None while more is to come


class Dialect(ABC):
    name: str
    route: str

    @abstractmethod
    async def facts(self, connection: Connection, card: Mapping[str, Any]) -> Facts:
        """Find out about a model that /v1/models lists."""

    @abstractmethod
    def body(self, model: str, request: Request) -> dict[str, object]:
        """Spell out every sampling setting. Raises SetupError for one that the server would apply otherwise."""

    @abstractmethod
    def read(self, document: Any, request: Request, *, is_first: bool) -> Piece:
        """Read a piece, and raise a `Fault` unless it shows that the request was honoured.

        The check is needed because a server silently accepts fields that it does not know.
        """

    @abstractmethod
    def context_options(self, tokens: int) -> str:
        """The options that start the server with room for so many tokens."""

    async def seeds_at_work(self, connection: Connection) -> list[object]:
        """The seeds of the requests that the server is working on, where it tells."""
        return []
