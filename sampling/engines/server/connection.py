"""HTTP to one server. Each request is made once, and whatever goes wrong is a `Fault`."""

import json
import os
import ssl
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cache
from math import isfinite
from typing import Any

import openai

from sampling.engines.server import timing
from sampling.engines.server.faults import Definite, Fault, Unreachable, of_status
from sampling.errors import SetupError


class Connection:
    def __init__(self, url: str) -> None:
        self.url = url
        self._client = openai.AsyncOpenAI(
            base_url=url,
            api_key=os.environ.get("VLLM_API_KEY") or "none",  # left unset, the client would send OPENAI_API_KEY
            max_retries=0,
            timeout=openai.Timeout(None, connect=timing.CONNECT),
            http_client=None if url.startswith("https") else openai.DefaultAsyncHttpxClient(verify=_certificates()),
        )

    async def get(self, route: str) -> Any:
        with self._as_faults():
            return await self._client.get(route, cast_to=object, options={"timeout": timing.CONNECT})

    async def get_any(self, *routes: str) -> Any:
        """Return the first of these documents that the server has, or None. A gateway may forward only /v1."""
        for route in routes:
            with suppress(Definite, SetupError):
                if isinstance(document := await self.get(route), dict | list):
                    return document
        return None

    async def post(self, route: str, body: Mapping[str, object], take: Callable[[Any], None]) -> None:
        """Pass each event of a streamed reply to `take`, or else the whole reply."""
        with self._as_faults():
            stream = await self._client.post(
                route, cast_to=object, body=body, stream=True, stream_cls=openai.AsyncStream[object]
            )
        response = stream.response
        is_streamed = response.headers.get("content-type", "").startswith("text/event-stream")
        parts = response.aiter_bytes()
        unread = bytearray()
        try:
            while True:
                try:
                    unread += await anext(parts)
                except StopAsyncIteration:
                    break
                except Exception as error:  # of whichever HTTP library this release of the client uses
                    raise Fault("broke off a reply. See its log.") from error
                if is_streamed:
                    *lines, unread = unread.split(b"\n")
                    for line in lines:
                        if line.startswith(b"data:") and line[5:].strip() != b"[DONE]":
                            take(_document(line[5:]))
        finally:
            await response.aclose()
        if not is_streamed:
            take(_document(unread))

    async def close(self) -> None:
        await self._client.close()

    @contextmanager
    def _as_faults(self) -> Iterator[None]:
        try:
            yield
        except (openai.AuthenticationError, openai.PermissionDeniedError) as error:
            raise SetupError(
                f"the server at {self.url} refused the API key. Set VLLM_API_KEY to the key it was started with."
            ) from error
        except openai.APIStatusError as error:
            raise of_status(error.status_code, _detail(error.body), _retry_after(error.response.headers)) from error
        except ValueError as error:
            raise Fault("sent broken JSON. See its log.") from error
        except Exception as error:  # the client lets some of its HTTP library's errors through
            raise Unreachable("gives no answer.") from error


@cache
def _certificates() -> ssl.SSLContext:
    """Plain HTTP needs them only after a redirect, and reading them takes longer than many requests."""
    return ssl.create_default_context()


def _document(content: bytearray) -> Any:
    try:
        document = json.loads(content.decode(errors="replace"))  # a chain may end inside a character
    except ValueError as error:
        raise Fault("sent broken JSON. See its log.") from error
    if isinstance(document, dict) and (problem := document.get("error")):  # once a stream has begun, its status is 200
        code = problem.get("code") if isinstance(problem, dict) else None
        raise of_status(code if isinstance(code, int) else 500, _detail(problem))
    return document


def _detail(problem: object) -> str:
    if isinstance(problem, dict):
        problem = problem.get("message") or problem
    return str(problem or "no reason given").rstrip(". \n")


def _retry_after(headers: Mapping[str, str]) -> float:
    """Read the header that holds either seconds or a date."""
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return float(value) if isfinite(float(value)) else 0
    with suppress(ValueError, OverflowError):
        return parsedate_to_datetime(value).timestamp() - time.time()
    return 0
