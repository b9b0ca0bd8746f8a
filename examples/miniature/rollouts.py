"""Sampling a tiny policy during training, and grading it with the study's checker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import torch

from examples.miniature.networks import IGNORED, padded, policy_tokenizer
from examples.miniature.tasks import Problem
from sampling.checkers.integer import IntegerChecker

MAX_TOKENS = 20  # as in the plans, which also sample at temperature 1

tokenizer = cache(policy_tokenizer)


@dataclass(frozen=True, slots=True)
class Chain:
    prompt: list[int]
    tokens: list[int]
    correct: bool = True


def written(problem: Problem, lines: Sequence[str]) -> Chain:
    return Chain(prompt=_prompt(problem), tokens=[*_encoded("\n".join(lines) + "\n"), tokenizer().eos_token_id])


@torch.inference_mode()
def sample(model: Any, problems: Sequence[Problem]) -> list[Chain]:
    """Sample and grade one chain for each problem. All prompts have one length, so none is padded."""
    prompts = [_prompt(problem) for problem in problems]
    end = tokenizer().eos_token_id
    inputs = torch.tensor(prompts)
    rows = model.generate(
        inputs,
        attention_mask=torch.ones_like(inputs),
        do_sample=True,
        top_k=0,
        max_new_tokens=MAX_TOKENS,
        pad_token_id=end,
    )
    checker = IntegerChecker()
    decode = tokenizer().backend_tokenizer.decode
    chains = []
    for problem, prompt, row in zip(problems, prompts, rows[:, inputs.shape[1] :].tolist(), strict=True):
        tokens = row[: row.index(end) + 1] if end in row else row
        correct = end in tokens and checker.grade(problem.answer, [decode(tokens)])[0].correct
        chains.append(Chain(prompt=prompt, tokens=tokens, correct=bool(correct)))
    return chains


def log_probabilities(model: Any, chains: Sequence[Chain]) -> torch.Tensor:
    """Return the log probability of each whole chain, given its prompt."""
    targets = padded([chain.tokens for chain in chains], IGNORED)
    inputs = padded([chain.prompt + chain.tokens[:-1] for chain in chains], 0)
    logits = model(input_ids=inputs, use_cache=False, logits_to_keep=targets.shape[1]).logits
    return -torch.nn.functional.cross_entropy(logits.transpose(1, 2), targets, reduction="none").sum(1)


def _prompt(problem: Problem) -> list[int]:
    return _encoded(problem.question + "\n")


def _encoded(text: str) -> list[int]:
    return list(tokenizer().backend_tokenizer.encode(text).ids)
