"""A running vLLM server, through its OpenAI-compatible completions endpoint."""

import asyncio
import os
import time
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import openai

from sampling.engines.protocol import Completion, Request, vllm_settings
from sampling.errors import EngineError, SetupError

RETRIES = 6  # the client backs off for about 20 seconds in all, on lost connections, 408, 409, 429 and 5xx
_CONNECT_SECONDS = 10
_QUEUE_SECONDS = 300
_SECONDS_PER_TOKEN = 1
_POLL_SECONDS = 0.2
_SILENT_SECONDS = 60  # after which the server is asked whether it is still there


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
    with openai.OpenAI(base_url=f"{url}/v1", api_key=api_key(), max_retries=2, timeout=_CONNECT_SECONDS) as client:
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


class ServerEngine:
    """An engine that sends each request to a vLLM server.

    `wait` is how long the server may be away, and `timeout` how long one answer may take, both in seconds.
    """

    def __init__(self, model: ServedModel, *, concurrency: int, wait: float = 0, timeout: float | None = None) -> None:
        await_server(model, wait)
        self._wait = wait
        self._timeout = timeout
        self._heard = time.monotonic()
        self.capacity = concurrency
        self.provenance = {"engine": "server", "version": model.version, "device": "unknown", "dtype": "unknown"}
        self._model = model
        self._runner = asyncio.Runner()
        self._slots = asyncio.Semaphore(concurrency)
        self._client = openai.AsyncOpenAI(base_url=f"{model.url}/v1", api_key=api_key(), max_retries=RETRIES)
        self._tickets: dict[asyncio.Task[Completion], int] = {}

    def submit(self, ticket: int, request: Request) -> None:
        self._tickets[self._runner.get_loop().create_task(self._complete(request))] = ticket

    def collect(self) -> list[tuple[int, Completion]]:
        waiting = asyncio.wait(self._tickets, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        done, _ = self._runner.run(waiting)
        if done or time.monotonic() - self._heard > _SILENT_SECONDS:
            if not done:  # a long chain is silent for an hour, and so is a connection to a node that has died
                await_server(self._model, self._wait)
            self._heard = time.monotonic()
        answered = [task for task in done if task.exception() is None]
        # Answers go out before a failure is raised, since they may finish a unit.
        return [(self._tickets.pop(task), task.result()) for task in answered or done]

    def close(self) -> None:
        async def shut_down() -> None:
            for task in self._tickets:
                task.cancel()
            await asyncio.gather(*self._tickets, return_exceptions=True)
            await self._client.close()

        self._runner.run(shut_down())
        self._runner.close()

    async def _complete(self, request: Request) -> Completion:
        body = {"model": self._model.id, "prompt": list(request.prefix), "add_special_tokens": False}
        body |= {"return_token_ids": True, **vllm_settings(request)}
        limit = patience(request.max_tokens)
        seconds = self._timeout or limit.read
        try:
            async with self._slots, asyncio.timeout(seconds):  # for all of the client's attempts together
                options: openai.RequestOptions = {"timeout": openai.Timeout(None, connect=limit.connect)}
                reply = await self._client.post("/completions", cast_to=object, body=body, options=options)
        except TimeoutError as error:
            raise EngineError(
                f"the server at {self._model.url} gave no answer in {seconds:g} s. See its log, or raise --timeout."
            ) from error
        except openai.APIError as error:
            raise explained(self._model.url, error) from error
        return self._checked(request, reply)

    def _checked(self, request: Request, reply: Any) -> Completion:
        """Turn a reply into a completion, if it shows that the request was honoured.

        The check is needed because a server silently accepts fields that it does not know.
        """
        server = f"the server at {self._model.url}"
        try:
            choice = reply["choices"][0]
            tokens = tuple(choice["token_ids"])
            prompt = choice["prompt_token_ids"]
            finish = choice["finish_reason"]
        except (KeyError, IndexError, TypeError) as error:
            raise EngineError(f"{server} returned no token ids. Use a vLLM that knows `return_token_ids`.") from error
        if prompt != list(request.prefix):
            raise EngineError(f"{server} changed the prompt's token ids. Connect to vLLM itself, not through a proxy.")
        if finish not in ("stop", "length") or not 0 < len(tokens) <= request.max_tokens:
            raise EngineError(f"{server} ended a request with {finish!r} after {len(tokens)} tokens. See its log.")
        if finish == "length" and len(tokens) < request.max_tokens:
            raise EngineError(
                f"{server} cut a request off at {len(tokens)} of {request.max_tokens} tokens. Restart it with "
                "`--generation-config vllm` and a larger `--max-model-len`."
            )
        return Completion(tokens, finish)


def _is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def patience(new_tokens: int) -> openai.Timeout:
    return openai.Timeout(_QUEUE_SECONDS + _SECONDS_PER_TOKEN * new_tokens, connect=_CONNECT_SECONDS)


def api_key() -> str:
    return os.environ.get("VLLM_API_KEY") or "none"  # left unset, the client would send OPENAI_API_KEY


def explained(url: str, error: openai.APIError) -> Exception:
    if isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError):
        return SetupError(f"the server at {url} refused the API key. Set VLLM_API_KEY to the key it was started with.")
    if isinstance(error, openai.APIStatusError):
        return EngineError(f"the server at {url} answered {error.status_code}: {error.message[:300]}. See its log.")
    return EngineError(f"no answer from the server at {url}. Start it, or correct --server.")
