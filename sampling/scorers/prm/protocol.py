"""What every process reward model promises, and what it asks of an engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from sampling.engines.protocol import Tokens

FormatName = Literal["qwen", "math_shepherd", "token_classification"]
EngineName = Literal["transformers", "vllm", "server"]
Overflow = Literal["carry", "window", "zero"]


@dataclass(frozen=True, slots=True)
class Solution:
    question: str
    steps: tuple[str, ...]

    def __post_init__(self) -> None:
        for number, step in enumerate(self.steps, 1):
            if not step or step != step.strip():
                raise ValueError(f"step {number} must be non-empty, stripped text, got {step[:40]!r}")


@dataclass(frozen=True, slots=True)
class StepScores:
    scores: tuple[float, ...]  # one probability of "correct" for each step
    tokens: int  # the length of the solution's inputs, whether or not they had to be computed
    overflowed: bool  # the solution is longer than the context, so the overflow rule gave some scores


class Prm(Protocol):
    @property
    def provenance(self) -> Mapping[str, str]:
        """Engine, version, device and dtype; never a host or a path."""

    @property
    def computed_tokens(self) -> int:
        """Input tokens that the model has really processed since it was opened."""

    def score(self, solutions: Sequence[Solution]) -> list[StepScores]:
        """One result per solution, in order. Raise on failure; never pad."""

    def close(self) -> None:
        """Free the model."""


@dataclass(frozen=True, slots=True)
class Query:
    """An input and the positions at which a score is wanted, the last token among them."""

    tokens: Tokens
    positions: tuple[int, ...]


class Backend(Protocol):
    """Runs the model. It knows nothing of steps or text."""

    computed_tokens: int

    @property
    def provenance(self) -> Mapping[str, str]:
        """As for `Prm`."""

    def read(self, queries: Sequence[Query]) -> list[list[float]]:
        """For each query, the probability of "correct" at each of its positions."""

    def close(self) -> None:
        """Free the model."""
