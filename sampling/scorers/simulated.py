"""The simulated engine's own scorer, of known quality."""

from collections.abc import Sequence
from zlib import crc32

from sampling.engines.simulated import value_after
from sampling.scorers.protocol import Solution, StepScores
from sampling.seeds import derive_seed

_MIX = 0x9E3779B97F4A7C15
_MASK = 2**64 - 1


class SimulatedPrm:
    """A scorer that mixes the true value after each step with uniform noise, which the prefix fixes.

    It never reads the answer.
    """

    def __init__(self, quality: float, seed: int) -> None:
        self.provenance = {"engine": "simulated", "version": "1", "device": "cpu", "dtype": "none"}
        self.computed_tokens = 0
        self._quality = quality  # 1 is the true value, 0 pure noise
        self._seed = seed

    def score(self, solutions: Sequence[Solution]) -> list[StepScores]:
        results = [self._score(solution) for solution in solutions]
        self.computed_tokens += sum(result.tokens for result in results)
        return results

    def close(self) -> None:
        pass

    def _score(self, solution: Solution) -> StepScores:
        state = derive_seed(self._seed, solution.question)
        scores = []
        for step, value in zip(solution.steps, value_after(solution.question, solution.steps), strict=True):
            state = ((state ^ state >> 29 ^ crc32(step.encode())) * _MIX) & _MASK
            state = ((state ^ state >> 32) * _MIX) & _MASK
            scores.append(self._quality * value + (1 - self._quality) * state / 2**64)
        return StepScores(
            scores=tuple(scores), tokens=sum(min(len(step) + 1, 4) for step in solution.steps), overflowed=False
        )
