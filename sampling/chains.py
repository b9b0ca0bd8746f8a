"""Growing chains for one problem, and the record of every token that this took."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

from sampling.depths import Goal
from sampling.engines.protocol import Completion, Decoder, Request, SamplingParams, Tokens
from sampling.jobs import Job
from sampling.seeds import derive_seed
from sampling.steps import Steps
from sampling.stops import before_stop, has_stop, shortest_prefix, through_stop

Kind = Literal["chain", "trunk", "continuation", "node", "probe", "selecting", "held_out"]
UNCHARGED = ("selecting", "held_out")  # the oracle's probes
NO_BUDGET = 2**62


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
    # "length" reached the limit on a chain, and "cut" can go on. Only releases before 0.3.0 stored "budget".
    finish: Literal["stop", "length", "budget", "cut"] = "cut"
    text: str | None = None  # of the whole chain, as it is graded; None while it is cut
    cuts: tuple[int, ...] = ()  # a trunk's offset at each depth of its tree
    roots: tuple[str, ...] = ()  # and its text up to each, for scorers
    score: float | None = None  # the score that steered a search
    scorer_tokens: int = 0  # the length of the whole chain as a PRM read it
    overflowed: bool = False  # the PRM's context
    chosen: bool = False  # a search's answer comes from these


class Branch(NamedTuple):
    """A rollout to sample: from `start` tokens of `parent` (all, if None) until it has reached every goal or ends."""

    place: str
    parent: Rollout | None = None
    start: int | None = None
    goals: Sequence[Goal] = ()  # with none, it goes on to its end


@dataclass(slots=True)
class Chains:
    """The chains of one problem under one policy, and the tokens that they have taken.

    Each rollout's seed is a hash of `seed` and the rollout's place.
    """

    prompt: Tokens
    seed: int
    limit: int  # on a whole chain, so that a continuation ends where an uncut chain would
    params: SamplingParams
    decoder: Decoder
    opening: str = ""  # the start of the response that the prompt already holds, such as "<think>\n"
    question: str = ""  # as a scorer sees it
    budget: int = NO_BUDGET  # once the charged tokens reach it, a search starts no further round
    spent: int = 0
    starved: bool = False  # the budget has kept a round from starting
    on_end: Callable[[Rollout], None] = lambda _: None  # for progress
    rollouts: list[Rollout] = field(default_factory=list)

    def grow(self, kind: Kind, branches: Sequence[Branch]) -> Job[list[Rollout]]:
        """Sample branches side by side, each to its goal or its end. A budget never cuts one short."""
        sprouts = [(self._sprout(kind, branch), branch.goals) for branch in branches]
        pending = sprouts
        while pending:  # a step count takes one round for each pause
            completions = yield [self._request(rollout, goals) for rollout, goals in pending]
            if kind not in UNCHARGED:
                self.spent += sum(len(completion.tokens) for completion in completions)
            unfinished = []
            for (rollout, goals), completion in zip(pending, completions, strict=True):
                if self._extend(rollout, goals, completion):
                    unfinished.append((rollout, goals))
            pending = unfinished

        grown = [rollout for rollout, _ in sprouts]
        self.rollouts += grown
        return grown

    def text(self, chain: Tokens) -> str:
        return self.opening + before_stop(self.decoder.decode(chain), self.params.stop)

    def offset(self, chain: Tokens, goal: Goal) -> int:
        """Count the tokens after which a chain reaches a goal, or all of its tokens if it ends first."""
        return min(goal, len(chain)) if isinstance(goal, int) else shortest_prefix(chain, goal.reached_in, self.decoder)

    def _sprout(self, kind: Kind, branch: Branch) -> Rollout:
        parent = branch.parent
        stem = parent.chain[: branch.start] if parent else ()
        seed = derive_seed(self.seed, branch.place)
        return Rollout(
            place=branch.place,
            kind=kind,
            seed=seed,
            parent=parent.place if parent else None,
            start=len(stem),
            chain=stem,
        )

    def _request(self, rollout: Rollout, goals: Sequence[Goal]) -> Request:
        length = len(rollout.chain)
        params = self.params
        until = max((goal for goal in goals if isinstance(goal, int)), default=0) if goals else 0
        if until <= length:
            until = self.limit
            if steps := next((goal for goal in goals if isinstance(goal, Steps)), None):
                params = _pausing(params, steps.segmentation.pause)
            elif goals:  # two stages fell on one token, and a node needs at least one of its own
                until = length + 1
        seed = derive_seed(rollout.seed, length) if rollout.generated else rollout.seed
        max_tokens = min(until, self.limit) - length
        return Request(prefix=self.prompt + rollout.chain, seed=seed, max_tokens=max_tokens, params=params)

    def _extend(self, rollout: Rollout, goals: Sequence[Goal], completion: Completion) -> bool:
        """Add a completion, and say whether the rollout must go on."""
        rollout.generated += len(completion.tokens)
        chain = rollout.chain + completion.tokens
        stops = self.params.stop
        text = self.decoder.decode(chain)
        ended = chain[-1] in self.params.stop_token_ids
        # An engine misses a stop string that straddles a cut, where an uncut chain would have ended.
        if stops and has_stop(text, stops):
            chain = through_stop(chain, stops, self.decoder)
            ended = True
            text = self.decoder.decode(chain)
        reached = bool(goals) and all(
            len(chain) >= goal if isinstance(goal, int) else goal.reached_in(text) for goal in goals
        )
        if reached:
            cut = max(rollout.start + 1, *(self.offset(chain, goal) for goal in goals))
            if cut < len(chain):
                chain = chain[:cut]
                ended = False
        rollout.chain = chain
        if ended or len(chain) == self.limit:
            rollout.finish = "stop" if ended else "length"
            rollout.text = self.opening + before_stop(text, stops)
            self.on_end(rollout)
        return rollout.finish == "cut" and not reached


@cache
def _pausing(params: SamplingParams, pause: str) -> SamplingParams:
    return replace(params, stop=(*params.stop, pause))
