"""A PRM on a running vLLM server."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from sampling.engines.protocol import Tokens
from sampling.engines.server.blocking import BlockingClient
from sampling.engines.server.listing import ServedModel
from sampling.engines.server.patience import Patience
from sampling.errors import EngineError
from sampling.scorers.prm.heads import Head, VocabularyHead
from sampling.scorers.prm.protocol import Query

CONCURRENCY = 32

_Answer = TypeVar("_Answer")


class ServerBackend:
    def __init__(self, model: ServedModel, head: Head, patience: Patience, *, concurrency: int = CONCURRENCY) -> None:
        self.provenance = {"engine": "server", "version": model.version, "device": "unknown", "dtype": "unknown"}
        self.computed_tokens = 0
        self._model = model
        self._head = head
        self._threads = ThreadPoolExecutor(concurrency)
        self._client = BlockingClient(model, patience)

    def read(self, queries: Sequence[Query]) -> list[list[float]]:
        head = self._head
        if isinstance(head, VocabularyHead):
            body = head.settings() | {"return_tokens_as_token_ids": True}
            scores = []
            for group in head.groups(queries):
                logprobs = self._ask("/v1/completions", "prompt", head.prompts(group), body, _logprobs)
                scores += head.scores(group, logprobs)
            return scores
        body = {"task": "token_classify", "use_activation": True}
        tables = self._ask("/pooling", "input", (query.tokens for query in queries), body, _rows)
        return [head.scores(query, rows) for query, rows in zip(queries, tables, strict=True)]

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    def _ask(
        self, route: str, field: str, inputs: Iterable[Tokens], body: dict[str, object], parse: Callable[[Any], _Answer]
    ) -> list[_Answer]:
        """Send one request per input, since a server reports cached tokens only for a request's last prompt."""
        server = f"the server at {self._model.url}"

        def ask(tokens: Tokens) -> tuple[_Answer, int]:
            reply = self._client.post(
                route, {"model": self._model.id, field: tokens, "add_special_tokens": False, **body}
            )
            try:
                answer = parse(reply)
                usage = reply["usage"]
                if usage["prompt_tokens"] != len(tokens):
                    raise EngineError(f"{server} changed the PRM's input. Connect to vLLM itself, not through a proxy.")
                details = usage.get("prompt_tokens_details") or {}
                return answer, len(tokens) - (details.get("cached_tokens") or 0)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise EngineError(f"{server} gave no scores on {route}. Check that it runs the PRM.") from error

        answers = []
        for answer, computed in self._threads.map(ask, inputs):  # a failure cancels the requests still waiting
            answers.append(answer)
            self.computed_tokens += computed
        return answers


def _rows(reply: Any) -> list[list[float]]:
    return [[float(value) for value in row] for row in reply["data"][0]["data"]]


def _logprobs(reply: Any) -> dict[int, float]:
    named = reply["choices"][0]["logprobs"]["top_logprobs"][0]
    return {int(name.removeprefix("token_id:")): float(value) for name, value in named.items()}
