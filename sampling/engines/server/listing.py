"""What a server says that it serves."""

import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai

from sampling.engines.server.connection import CONNECT_SECONDS, api_key, explained
from sampling.errors import EngineError, SetupError


@dataclass(frozen=True, slots=True)
class ServedModel:
    url: str
    id: str  # what requests call it
    root: str  # what the server says that it loaded
    context: int | None
    version: str


def served_models(url: str) -> list[ServedModel]:
    """Ask a server what it serves. `url` may end in /v1 or not."""
    url = url.rstrip("/").removesuffix("/v1")
    if not _is_address(url):
        raise SetupError(f"{url!r} is not a server's address. Write it like http://localhost:8000.")
    with openai.OpenAI(base_url=f"{url}/v1", api_key=api_key(), max_retries=2, timeout=CONNECT_SECONDS) as client:
        try:
            listing: Any = client.get("/models", cast_to=object)
            cards = [
                (card["id"], card.get("root") or card["id"], card.get("max_model_len")) for card in listing["data"]
            ]
        except (openai.NotFoundError, KeyError, TypeError, ValueError) as error:
            raise SetupError(f"what answers at {url} is not a vLLM server. Check the address and port.") from error
        except openai.APIError as error:
            raise explained(url, error) from error
        try:
            about: Any = client.get(f"{url}/version", cast_to=object)
            version = str(about["version"])
        except (openai.APIError, KeyError, TypeError, ValueError):
            version = "unknown"  # a gateway may forward only /v1
    return [ServedModel(url=url, id=name, root=root, context=context, version=version) for name, root, context in cards]


def await_server(model: ServedModel, seconds: float) -> None:
    """Return once the server answers and still has the model, as after a restart."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if any((each.id, each.root) == (model.id, model.root) for each in served_models(model.url)):
                return
            raise EngineError(f"the server at {model.url} no longer has {model.root}. Serve it again.")
        except (EngineError, SetupError) as error:  # a gateway answers 404 while nothing is behind it
            if time.monotonic() >= deadline:
                raise EngineError(str(error)) from error
        time.sleep(1)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
