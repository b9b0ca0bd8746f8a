"""Growing chains for one problem, and the record of every token that this took."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple, TypeAlias, TypeVar

from sampling.depths import Goal
from sampling.engines.protocol import Completion, Decoder, Request, SamplingParams, Tokens
from sampling.seeds import derive_seed
from sampling.steps import Steps
from sampling.stops import before_stop, has_stop, shortest_prefix, through_stop

T = TypeVar("T")
# A job yields the requests that it needs next and is sent their completions, so many jobs can share one engine.
Job: TypeAlias = Generator[list[Request], list[Completion], T]
Kind = Literal["chain", "trunk", "continuation", "node", "probe"]


@dataclass(slots=True)
class Rollout:
    """A stretch of a chain, and its place among the problem's rollouts."""

    place: str
    kind: Kind
    seed: int
    parent: str | None
    start: int  # how many tokens of `chain` come from the parent
    chain: Tokens  # everything after the prompt
    generated: int = 0  # by the engine, which can run a little past a boundary that only the text shows
    finish: Literal["stop", "length", "cut"] = "cut"  # "length" ran out of tokens; "cut" paused and can go on
    text: str | None = None  # of the whole chain, as it is graded; None while it is cut
    cuts: tuple[int, ...] = ()  # a trunk's offset at each depth of its tree
    score: float | None = None  # the score that steered a search
    chosen: bool = False  # a search's final answer


class Branch(NamedTuple):
    """A rollout to sample: from `start` tokens of `parent` (all, if None) until it has reached every goal or ends."""

    place: str
    parent: Rollout | None = None
    start: int | None = None
    goals: Sequence[Goal] = ()  # with none, it goes on to its end


@dataclass(slots=True)
class Chains:
    """One problem under one policy. Seeds hash `seed` with a rollout's place."""

    prompt: Tokens
    seed: int
    limit: int  # on a whole chain, so that a continuation ends where an uncut chain would
    params: SamplingParams
    decoder: Decoder
    opening: str = ""  # the start of the response that the prompt already holds, such as "<think>\n"
    rollouts: list[Rollout] = field(default_factory=list)

    @property
    def spent(self) -> int:
        return sum(rollout.generated for rollout in self.rollouts)

    def grow(self, kind: Kind, branches: Sequence[Branch]) -> Job[list[Rollout]]:
        grown = [self._sprout(kind, branch) for branch in branches]
        pending = [(rollout, branch.goals) for rollout, branch in zip(grown, branches, strict=True)]
        while pending:  # a step count takes one round for each pause
            requests = [self._request(rollout, goals) for rollout, goals in pending]
            completions = yield requests
            answered = zip(pending, completions, strict=True)
            pending = [growing for growing, completion in answered if self._extend(*growing, completion)]
        self.rollouts += grown
        return grown

    def offset(self, chain: Tokens, goal: Goal) -> int:
        """Where a chain reaches a goal, or its length if it ends first."""
        return min(goal, len(chain)) if isinstance(goal, int) else shortest_prefix(chain, goal.reached_in, self.decoder)

    def _sprout(self, kind: Kind, branch: Branch) -> Rollout:
        parent = branch.parent
        stem = parent.chain[: branch.start] if parent else ()
        seed = derive_seed(self.seed, branch.place)
        return Rollout(branch.place, kind, seed, parent.place if parent else None, len(stem), stem)

    def _request(self, rollout: Rollout, goals: Sequence[Goal]) -> Request:
        length, params = len(rollout.chain), self.params
        until = max((goal for goal in goals if isinstance(goal, int)), default=0) if goals else 0
        if until <= length:
            until = self.limit
            if steps := next((goal for goal in goals if isinstance(goal, Steps)), None):
                params = _pausing(params, steps.segmentation.pause)
        seed = derive_seed(rollout.seed, length) if rollout.generated else rollout.seed
        return Request(self.prompt + rollout.chain, seed, min(until, self.limit) - length, params)

    def _extend(self, rollout: Rollout, goals: Sequence[Goal], completion: Completion) -> bool:
        """Add a completion, and say whether the rollout must go on."""
        rollout.generated += len(completion.tokens)
        chain, stops = rollout.chain + completion.tokens, self.params.stop
        text, ended = self.decoder.decode(chain), chain[-1] in self.params.stop_token_ids
        # An engine misses a stop string that straddles a cut, where an uncut chain would have ended.
        if stops and has_stop(text, stops):
            chain, ended = through_stop(chain, stops, self.decoder), True
            text = self.decoder.decode(chain)
        reached = bool(goals) and all(len(chain) >= g if isinstance(g, int) else g.reached_in(text) for g in goals)
        if reached and (cut := max(rollout.start + 1, *(self.offset(chain, goal) for goal in goals))) < len(chain):
            chain, ended = chain[:cut], False
        rollout.chain = chain
        if ended or len(chain) == self.limit:
            rollout.finish, rollout.text = "stop" if ended else "length", self.opening + before_stop(text, stops)
        return rollout.finish == "cut" and not reached


@cache
def _pausing(params: SamplingParams, pause: str) -> SamplingParams:
    return replace(params, stop=(*params.stop, pause))
