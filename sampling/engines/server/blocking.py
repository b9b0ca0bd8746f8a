"""Requests whose caller waits for the reply, as a PRM's does."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from sampling.engines.server.background import Background
from sampling.engines.server.client import Client
from sampling.engines.server.faults import Fault, NoRoute
from sampling.engines.server.listing import VLLM, ServedModel
from sampling.engines.server.patience import Patience
from sampling.errors import EngineError, SetupError

_MOST_AT_ONCE = 256  # the caller's threads are the bound that counts


@dataclass(slots=True)
class _Post:
    route: str
    body: Mapping[str, object]
    reply: Any = None
    progress: int = 0
    is_complete: bool = False

    def begin(self) -> Mapping[str, object]:
        return self.body

    def take(self, document: Any) -> int:
        self.reply = document
        self.is_complete = True
        return 1

    def answer(self) -> Any:
        return self.reply


class BlockingClient:
    """Posts to one server, from any number of threads."""

    def __init__(self, model: ServedModel, patience: Patience) -> None:
        if model.dialect is not VLLM:
            raise SetupError(f"the server at {model.url} is {model.dialect.name}, and only vLLM can serve a PRM.")
        self._model = model
        self._client = Client(model, _MOST_AT_ONCE, patience)
        self._background = Background(self._client.connection.close)
        self._answered: _Post | None = None  # the first, which serves as the trial

    def post(self, route: str, body: dict[str, object]) -> Any:
        post = _Post(route, body)
        try:
            reply = self._background.run(partial(self._client.ask, post, partial(self._trial, post)))
        except NoRoute as fault:
            runner = "pooling" if route == "/pooling" else "generate"
            raise SetupError(
                f"the server at {self._model.url} has no {route} for {self._model.id}. "
                f"Start it on the PRM with `--runner {runner}`."
            ) from fault
        except Fault as fault:
            raise EngineError(self._client.notices.about(fault)) from fault
        self._answered = self._answered or post
        return reply

    def close(self) -> None:
        self._background.close()

    def _trial(self, failed: _Post) -> _Post:
        post = self._answered or failed
        return _Post(post.route, post.body)
