"""Growing chains for one problem, and the record of every token that this took."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from sampling.engines.protocol import Completion, Decoder, Request, SamplingParams, Tokens
from sampling.seeds import derive_seed
from sampling.stops import before_stop, has_stop, through_stop

T = TypeVar("T")
# A job yields the requests that it needs next and is sent their completions, so many jobs can share one engine.
Job: TypeAlias = Generator[list[Request], list[Completion], T]
Kind = Literal["chain", "trunk", "continuation", "node", "probe"]


@dataclass(slots=True)
class Rollout:
    """One request's tokens and their place among the problem's rollouts."""

    place: str
    kind: Kind
    seed: int
    parent: str | None
    start: int  # how many tokens of `chain` come from the parent
    chain: Tokens  # everything after the prompt
    finish: Literal["stop", "length", "cut"]  # "length" hit the token limit; "cut" paused at a depth and can go on
    text: str | None  # of the whole chain, up to a stop string; None while it is cut
    cuts: tuple[int, ...] = ()  # a trunk's offset at each depth of its tree
    score: float | None = None  # the score that steered a search
    chosen: bool = False  # a search's final answer

    @property
    def spent(self) -> int:
        return len(self.chain) - self.start


class Branch(NamedTuple):
    """A rollout to sample: from `start` tokens of `parent` (all, if None) until a depth (the end, if None)."""

    place: str
    parent: Rollout | None = None
    start: int | None = None
    until: int | None = None


@dataclass(slots=True)
class Chains:
    """One problem under one policy. Seeds hash `seed` with a rollout's place."""

    prompt: Tokens
    seed: int
    limit: int  # on a whole chain, so that a continuation ends where an uncut chain would
    params: SamplingParams
    decoder: Decoder
    rollouts: list[Rollout] = field(default_factory=list)

    def grow(self, kind: Kind, branches: Sequence[Branch]) -> Job[list[Rollout]]:
        if not branches:
            return []
        stems = [branch.parent.chain[: branch.start] if branch.parent else () for branch in branches]
        requests = [
            Request(
                self.prompt + stem,
                derive_seed(self.seed, branch.place),
                min(branch.until or self.limit, self.limit) - len(stem),
                self.params,
            )
            for branch, stem in zip(branches, stems, strict=True)
        ]
        completions = yield requests
        grown = list(map(self._record, [kind] * len(branches), branches, stems, requests, completions))
        self.rollouts += grown
        return grown

    def _record(self, kind: Kind, branch: Branch, stem: Tokens, request: Request, completion: Completion) -> Rollout:
        chain, stops = stem + completion.tokens, self.params.stop
        parent = branch.parent.place if branch.parent else None
        rollout = Rollout(branch.place, kind, request.seed, parent, len(stem), chain, completion.finish, None)
        text = self.decoder.decode(chain)
        # An engine misses a stop string that straddles the cut, where an uncut chain would have ended.
        if stops and has_stop(text, stops):
            rollout.chain, rollout.finish = through_stop(chain, stops, self.decoder), "stop"
            text = before_stop(text, stops)
        if rollout.finish == "length" and len(chain) < self.limit:
            rollout.finish = "cut"
        else:
            rollout.text = text
        return rollout
