"""What every scorer of stored chains promises."""

from collections.abc import Sequence
from typing import Protocol

from sampling.chains import Rollout
from sampling.engines.protocol import Tokens


class Scorer(Protocol):
    def score(self, prompt: Tokens, rollouts: Sequence[Rollout]) -> list[float]:
        """One score per rollout; higher is better."""
