"""A completion that is on its way, and what becomes of it when its request breaks off."""

from dataclasses import dataclass, replace
from typing import Any, Literal

from sampling.engines.protocol import Completion, Request
from sampling.engines.server.faults import Definite, Diverged, Fault
from sampling.engines.server.listing import ServedModel
from sampling.seeds import derive_seed

_MOST_REPLAYS = 2


@dataclass(slots=True)
class Source:
    model: ServedModel
    vocabulary: int  # no token id reaches it
    repeats_seeds: bool = True  # until it shows otherwise


class Draft:
    """The tokens that have come for one request. Once come, they stand.

    A fault is likelier to meet a long chain than a short one, so drawing a broken chain afresh would favour short
    ones. It is sent again with its seed, which gives what an undisturbed run would. Where that gives other tokens, as
    rounding on a GPU can, the chain instead goes on from the tokens that had come, with a seed derived from its own.
    """

    def __init__(self, source: Source, request: Request) -> None:
        self.route = source.model.dialect.route
        self._source = source
        self._request = request
        self._tokens: list[int] = []
        self._replays = 0
        self._asked = request
        self._before = 0  # tokens that earlier attempts gave
        self._start = 0  # where this attempt began
        self._at = 0
        self._is_first = True
        self._finish: Literal["stop", "length"] | None = None

    @property
    def progress(self) -> int:
        return len(self._tokens)

    @property
    def is_complete(self) -> bool:
        return self._ending() is not None

    def begin(self) -> dict[str, object]:
        request = self._request
        tokens = self._tokens
        if self._at > self._start:  # an attempt that gave nothing has cost nothing
            self._replays += 1
        self._asked = request
        self._start = 0
        if tokens and (self._replays > _MOST_REPLAYS or not self._source.repeats_seeds):
            self._start = len(tokens)
            self._asked = replace(
                request,
                prefix=(*request.prefix, *tokens),
                seed=derive_seed(request.seed, "resumed", len(tokens)),
                max_tokens=request.max_tokens - len(tokens),
            )
        self._before = len(tokens)
        self._at = self._start
        self._is_first = True
        self._finish = None
        return self._source.model.dialect.body(self._source.model.id, self._asked)

    def take(self, document: Any) -> int:
        try:
            tokens, finish = self._source.model.dialect.read(document, self._asked, is_first=self._is_first)
            self._check(tokens, finish)
        except Definite:
            del self._tokens[self._before :]
            self._at = self._start
            self._finish = None
            raise
        self._is_first = False
        known = self._tokens[self._at : self._at + len(tokens)]
        if tokens[: len(known)] != known:
            self._source.repeats_seeds = False
            raise Diverged("gave other tokens for the same seed.")
        self._tokens += tokens[len(known) :]
        self._at += len(tokens)
        if finish:
            self._finish = "stop" if finish == "stop" else "length"
        return len(tokens)

    def answer(self) -> Completion:
        ending = self._ending()
        assert ending
        return Completion(tuple(self._tokens[: self._at]), ending)

    def _ending(self) -> Literal["stop", "length"] | None:
        """How the chain ended. Its tokens can show that even if the server's word on it is lost."""
        if self._finish or self._at == self._start:
            return self._finish
        if self._tokens[self._at - 1] in self._request.params.stop_token_ids:
            return "stop"
        return "length" if self._at == self._request.max_tokens else None

    def _check(self, tokens: list[int], finish: str | None) -> None:
        count = self._at - self._start + len(tokens)
        limit = self._asked.max_tokens
        if not set(map(type, tokens)) <= {int} or min(tokens, default=0) < 0:
            raise Definite("returned something else than token ids. See its log.")
        if max(tokens, default=0) >= self._source.vocabulary:
            raise Definite("returned a token id that the model does not have. Check that it serves the right model.")
        if count > limit or (tokens and self._finish):
            raise Definite(f"went on past the end of a request for {limit} tokens. See its log.")
        if finish not in (None, "stop", "length") or (finish and not count):
            raise Fault(f"ended a request with {finish!r} after {count} tokens. See its log.")
        if finish == "length" and count < limit:
            options = self._source.model.dialect.context_options(len(self._asked.prefix) + limit)
            raise Definite(
                f"cut a request off at {count} of {limit} tokens. Restart it with `{options}` or more, and with no "
                "limit of its own on new tokens."
            )
