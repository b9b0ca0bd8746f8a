"""Requests whose caller waits for the reply, as a PRM's does."""

from typing import Any

import openai

from sampling.engines.server.connection import RETRIES, api_key, explained, time_allowed
from sampling.engines.server.listing import ServedModel
from sampling.engines.server.patience import Patience
from sampling.errors import EngineError, SetupError


class BlockingClient:
    """Posts to one server, from any number of threads."""

    def __init__(self, model: ServedModel, patience: Patience) -> None:
        self._model = model
        self._patience = patience
        self._client = openai.OpenAI(
            base_url=model.url, api_key=api_key(), max_retries=RETRIES, timeout=time_allowed(1)
        )

    def post(self, route: str, body: dict[str, object]) -> Any:
        try:
            return self._client.post(route, cast_to=object, body=body)
        except openai.NotFoundError as error:
            runner = "pooling" if route == "/pooling" else "generate"
            raise SetupError(
                f"the server at {self._model.url} has no {route} for {self._model.id}. "
                f"Start it on the PRM with `--runner {runner}`."
            ) from error
        except openai.APIError as error:
            raise explained(self._model.url, error) from error
        except ValueError as error:
            raise EngineError(f"the server at {self._model.url} sent broken JSON. See its log.") from error

    def close(self) -> None:
        self._client.close()
