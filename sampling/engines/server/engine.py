"""A running vLLM server, through its OpenAI-compatible completions endpoint."""

import asyncio
import time
from typing import Any

import openai

from sampling.engines.protocol import Completion, Request, vllm_settings
from sampling.engines.server.connection import RETRIES, api_key, explained, time_allowed
from sampling.engines.server.listing import ServedModel, await_server
from sampling.engines.server.patience import Patience
from sampling.errors import EngineError

_POLL_SECONDS = 0.2
_SILENT_SECONDS = 60  # after which the server is asked whether it is still there


class ServerEngine:
    """An engine that sends each request to a server."""

    def __init__(self, model: ServedModel, *, concurrency: int, patience: Patience) -> None:
        await_server(model, patience.wait)
        self._wait = patience.wait
        self._timeout = patience.timeout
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
        limit = time_allowed(request.max_tokens)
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
