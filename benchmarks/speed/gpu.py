"""The transformers engine on a 1.5B Qwen2 with random weights, against the GPU's memory-bandwidth limit."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from random import Random

import torch
import transformers

from benchmarks.speed.clock import timed
from benchmarks.speed.limits import bytes_a_second
from benchmarks.speed.rows import Row, Setup, require
from benchmarks.speed.warm_up import warm_up
from sampling.checkpoints import Checkpoint
from sampling.engines.protocol import Engine, Request, SamplingParams
from sampling.engines.transformers_local import TransformersEngine

_WORK = "the transformers engine on a 1.5B Qwen2 with random weights"
_AGAINST = "the memory-bandwidth limit"
_QWEN2_1_5B = {
    "hidden_size": 1536,
    "intermediate_size": 8960,
    "num_hidden_layers": 28,
    "num_attention_heads": 12,
    "num_key_value_heads": 2,
    "vocab_size": 151_936,
}
_ROOTS = _CONTINUATIONS = 8


class _NoText:
    def decode(self, tokens: Sequence[int]) -> str:
        return ""


def measure(setup: Setup) -> Iterator[Row]:
    if torch.cuda.is_available():
        yield against_bandwidth(setup.scratch, _QWEN2_1_5B, "bfloat16", setup.scaled(256))
    else:
        yield Row(work=_WORK, against=_AGAINST, measured="not measured", detail="there is no GPU")


def against_bandwidth(folder: Path, shape: Mapping[str, int], dtype: str, length: int) -> Row:
    """Time one problem's continuations. The prompt, each root and each continuation have `length` tokens."""
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    weights, cached_token = _save_random_model(folder, shape, dtype, device)
    rng = Random(0)
    prompt, *roots = (tuple(rng.choices(range(shape["vocab_size"]), k=length)) for _ in range(1 + _ROOTS))
    params = SamplingParams(temperature=0.7)
    requests = [Request(prompt + root, seed, length, params) for seed, root in enumerate(roots * _CONTINUATIONS)]
    with closing(TransformersEngine(Checkpoint(str(folder)), _NoText(), dtype=dtype)) as engine:
        warm_up(engine)
        tokens, seconds = timed(lambda: _generated(engine, requests))
    require(tokens == len(requests) * length, "a continuation ended early")

    # At best a step reads the weights once, and each distinct token's keys and values once.
    distinct = (1 + _ROOTS) * length + len(requests) * length / 2
    bandwidth = bytes_a_second(device)
    rate = tokens / seconds.wall
    limit = len(requests) * bandwidth / (weights + cached_token * distinct)
    detail = (
        f"{engine.provenance['device']}, {dtype}; {len(requests)} continuations of {length} tokens; {rate:,.0f} tokens "
        f"a second, where {bandwidth / 1e9:,.0f} GB/s allows {limit:,.0f}"
    )
    return Row(work=_WORK, against=_AGAINST, measured=f"{rate / limit:.1%}", detail=detail)


def _save_random_model(folder: Path, shape: Mapping[str, int], dtype: str, device: torch.device) -> tuple[int, int]:
    """Save a model with random weights. Return the bytes of its weights, and of one token's keys and values."""
    torch.manual_seed(0)
    config = transformers.Qwen2Config(**shape, tie_word_embeddings=True)
    with device:
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=getattr(torch, dtype))
    model.save_pretrained(folder)
    width = config.num_key_value_heads * config.hidden_size // config.num_attention_heads
    return sum(each.nbytes for each in model.parameters()), 2 * config.num_hidden_layers * width * model.dtype.itemsize


def _generated(engine: Engine, requests: Sequence[Request]) -> int:
    for ticket, request in enumerate(requests):
        engine.submit(ticket, request)
    lengths: list[int] = []
    while len(lengths) < len(requests):
        lengths += [len(completion.tokens) for _, completion in engine.collect()]
    return sum(lengths)
