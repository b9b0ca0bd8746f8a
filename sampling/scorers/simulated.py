"""The simulated engine's own scorers, of known quality."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal
from zlib import crc32

from sampling.engines.simulated import value_after
from sampling.scorers.protocol import Solution, StepScores
from sampling.seeds import derive_seed

Behaviour = Literal["informed", "blind", "constant", "short"]
_MIX = 0x9E3779B97F4A7C15
_MASK = 2**64 - 1
_SHORT_STEP_TOKENS = 4


@dataclass(slots=True)
class SimulatedPrm:
    """A scorer whose worth is known. It never reads the answer.

    An informed one mixes the true value after each step with uniform noise, which the prefix fixes. A blind one gives
    the noise alone, a constant one gives every step the same score, and a short one scores each step below the last.
    """

    quality: float  # of an informed one: 1 is the true value, 0 pure noise
    seed: int
    behaviour: Behaviour = "informed"
    context: int | None = None  # in tokens of a long chain; None for short chains, which it reads whole
    computed_tokens: int = 0

    @property
    def provenance(self) -> dict[str, str]:
        return {"engine": "simulated", "version": "1", "device": "cpu", "dtype": "none"}

    def score(self, solutions: Sequence[Solution]) -> list[StepScores]:
        results = [self._score(solution) for solution in solutions]
        self.computed_tokens += sum(result.tokens for result in results)
        return results

    def close(self) -> None:
        pass

    def _score(self, solution: Solution) -> StepScores:
        sizes = (len(step) + 1 for step in solution.steps)
        if self.context is None:
            ends = list(accumulate(min(size, _SHORT_STEP_TOKENS) for size in sizes))
        else:
            ends = [end for end in accumulate(sizes) if end <= self.context]
        return StepScores(
            scores=tuple(self._scores(solution.question, solution.steps[: len(ends)])),
            tokens=ends[-1] if ends else 0,
            overflowed=len(ends) < len(solution.steps),
        )

    def _scores(self, question: str, steps: Sequence[str]) -> Iterator[float]:
        quality = self.quality if self.behaviour == "informed" else 0
        state = derive_seed(self.seed, question)
        for number, (step, value) in enumerate(zip(steps, value_after(question, steps), strict=True), 1):
            if self.behaviour == "constant":
                yield 0.5
            elif self.behaviour == "short":
                yield 100 / (100 + number)
            else:
                state = ((state ^ state >> 29 ^ crc32(step.encode())) * _MIX) & _MASK
                state = ((state ^ state >> 32) * _MIX) & _MASK
                yield quality * value + (1 - quality) * state / 2**64
