"""Tiny Qwen2 models and their tokenizers."""

import json
import string
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers

from examples.miniature.tasks import ANSWER, NUMBERS, TASKS

IGNORED = -100  # a label that torch's losses skip
_HEAD_SIZE = 32  # the least that vLLM's CPU attention takes
_OPERATIONS = [f"{task.sign}{operand}" for task in TASKS.values() for operand in task.operands]


def policy_tokenizer() -> Any:
    """Build the policies' tokenizer, in which an operation is one token and so is a line.

    That keeps each step at the same distance from its operation.
    """
    return _tokenizer([*(f"{word} " for word in [*_OPERATIONS, "from"]), *(f"{n}\n" for n in NUMBERS), ANSWER])


def prm_tokenizer() -> Any:
    """Build the PRMs' tokenizer. Their separator must be a token of its own, so operations and lines take two."""
    return _tokenizer([*_OPERATIONS, "from", "10", ANSWER])


def _tokenizer(words: Sequence[str]) -> Any:
    alphabet = ["<|endoftext|>", *string.digits, "\u0120", "\u010a"]  # a space and a newline in byte-level BPE
    tokenizer = transformers.Qwen2Tokenizer(vocab={token: index for index, token in enumerate(alphabet)}, merges=[])
    tokenizer.add_tokens(list(words))
    return tokenizer


def qwen2_config(tokenizer: Any, width: int, layers: int) -> Any:
    return transformers.Qwen2Config(
        vocab_size=len(tokenizer),
        eos_token_id=tokenizer.eos_token_id,
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=layers,
        num_attention_heads=width // _HEAD_SIZE,
        num_key_value_heads=width // _HEAD_SIZE,
        max_position_embeddings=128,
        rope_parameters={"rope_type": "default", "rope_theta": 100.0},  # more of a head then tells near positions apart
        initializer_range=0.06,
        tie_word_embeddings=False,
    )


def padded(rows: Sequence[Sequence[int]], filler: int) -> torch.Tensor:
    longest = max(map(len, rows))
    return torch.tensor([list(row) + [filler] * (longest - len(row)) for row in rows])


def descend(optimizer: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimizer.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1.0)
    optimizer.step()


def adam(parameters: Any, rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(parameters, rate, betas=(0.9, 0.98), fused=True)


def save(model: Any, tokenizer: Any, folder: Path, record: Mapping[str, object]) -> None:
    """Write a model's folder. It appears only when it is whole, so an interrupted training can carry on."""
    partial = folder.with_suffix(".partial")
    model.save_pretrained(partial)
    tokenizer.save_pretrained(partial)
    (partial / "training.json").write_text(json.dumps(record) + "\n")
    partial.rename(folder)
    print(f"{folder.name}: {json.dumps(record)}", flush=True)
