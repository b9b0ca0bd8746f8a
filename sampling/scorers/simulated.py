"""The simulated engine's own scorer, of known quality."""

from collections.abc import Sequence
from dataclasses import dataclass

from sampling.chains import Rollout
from sampling.engines.protocol import Tokens
from sampling.engines.simulated import true_value
from sampling.seeds import derive_seed


@dataclass(frozen=True, slots=True)
class SimulatedScorer:
    """Mixes the true value after a chain's last step with uniform noise. It never sees the final answer."""

    quality: float  # 1 is the true value, 0 pure noise

    def score(self, prompt: Tokens, rollouts: Sequence[Rollout]) -> list[float]:
        return [
            self.quality * true_value(prompt + rollout.chain)
            + (1 - self.quality) * derive_seed(rollout.seed, "scorer") / 2**63
            for rollout in rollouts
        ]
