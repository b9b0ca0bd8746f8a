"""What a process reward model asks of an engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from sampling.engines.protocol import Tokens

FormatName = Literal["qwen", "math_shepherd", "token_classification", "deepseek_vm", "rlhflow", "skywork"]
EngineName = Literal["transformers", "vllm", "server"]
Overflow = Literal["cut", "window"]


@dataclass(frozen=True, slots=True)
class Query:
    """An input and the positions at which a score is wanted, the last token among them."""

    tokens: Tokens
    positions: tuple[int, ...]


class Backend(Protocol):
    """An engine that runs the PRM on token ids. It knows nothing of steps or text."""

    computed_tokens: int

    @property
    def provenance(self) -> Mapping[str, str]:
        """Engine, version, device and dtype; never a host or a path."""

    def read(self, queries: Sequence[Query]) -> list[list[float]]:
        """For each query, the probability of "correct" at each of its positions."""

    def close(self) -> None:
        """Free the model."""
