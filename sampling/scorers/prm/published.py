"""The published PRMs: the names by which they are known, and what suits each format where a plan does not say."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Literal

from sampling.checkpoints import Checkpoint
from sampling.scorers.prm.protocol import FormatName


@dataclass(frozen=True, slots=True)
class Traits:
    name_part: str = ""  # of its published checkpoints, in lower case
    context: int = 4096  # what it was trained on; its config may allow far more
    aggregation: Literal["last", "min"] = "min"
    on_vllm: bool = True  # whether vLLM has its architecture
    usual_tokenizer: Checkpoint | None = None  # for a checkpoint that is published without one


_R1_DISTILL = Checkpoint("deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B", "ad9f0ae0864d7fbcd1cd905e3c6c5b069cc8b562")

TRAITS: dict[FormatName, Traits] = {
    "qwen": Traits("qwen2.5-math-prm"),
    "math_shepherd": Traits("math-shepherd"),
    "token_classification": Traits(),
    # A value is the chance of success given all the text so far, so the last one supersedes the others.
    "deepseek_vm": Traits("deepseek-vm", 16_384, "last", on_vllm=False, usual_tokenizer=_R1_DISTILL),
    "rlhflow": Traits("llama3.1-8b-prm", 8192),
    "skywork": Traits("skywork-o1-open-prm", on_vllm=False),
}


def format_by_name(source: str) -> FormatName | None:
    name = PurePath(source).name.lower()
    return next((format for format, each in TRAITS.items() if each.name_part and each.name_part in name), None)


def tokenizer_source(checkpoint: Checkpoint, format: FormatName) -> Checkpoint:
    """Return the checkpoint that holds a PRM's tokenizer: its own, unless it has none and its authors name another."""
    usual = TRAITS[format].usual_tokenizer
    return usual if usual and not checkpoint.config("tokenizer_config.json") else checkpoint
