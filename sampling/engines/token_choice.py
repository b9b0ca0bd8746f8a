"""From logits to a token, with vLLM's meaning and order of each setting."""

import torch
from torch import Tensor

from sampling.engines.protocol import SamplingParams

_LIKELY_NUCLEUS = 256  # sorting a whole vocabulary costs more than a small model's forward pass


def choose_tokens(logits: Tensor, uniforms: Tensor, params: SamplingParams, seen: Tensor | None) -> Tensor:
    """Choose one token per row by inverse CDF, so that a row's choice depends on its own uniform alone.

    `seen` marks the tokens in each row's prompt and output; only the repetition penalty needs it.
    """
    logits = logits.float()
    if seen is not None:
        penalty = params.repetition_penalty
        logits = torch.where(seen, torch.where(logits > 0, logits / penalty, logits * penalty), logits)
    if params.temperature == 0:
        return logits.argmax(-1)
    mass = (logits / params.temperature).softmax(-1)
    if params.min_p > 0:
        mass *= mass >= params.min_p * mass.amax(-1, keepdim=True)
    if 0 < params.top_k < mass.shape[-1]:
        mass *= mass >= mass.topk(params.top_k).values[:, -1:]
    if params.top_p < 1:
        mass *= mass >= _nucleus_floor(mass, params.top_p, min(_LIKELY_NUCLEUS, mass.shape[-1]))
    cumulative = mass.cumsum_(-1)
    target = uniforms[:, None].clamp(min=1e-30).to(cumulative.dtype) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, target)[:, 0]


def _nucleus_floor(mass: Tensor, top_p: float, candidates: int) -> Tensor:
    """Each row's smallest probability that is still inside the nucleus."""
    best = mass.topk(candidates).values
    before_last = (best.cumsum(-1) < top_p * mass.sum(-1, keepdim=True)).sum(-1, keepdim=True)
    floor = best.gather(-1, before_last.clamp(max=candidates - 1))
    wider = before_last[:, 0] == candidates
    if candidates < mass.shape[-1] and wider.any():
        floor[wider] = _nucleus_floor(mass[wider], top_p, mass.shape[-1])
    return floor
