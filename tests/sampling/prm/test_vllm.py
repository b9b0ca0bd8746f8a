"""Real vLLM, in this process and as a server, against transformers."""

import json
import shutil
from contextlib import closing

import pytest
from safetensors.torch import load_file, save_file

from sampling.checkpoints import Checkpoint
from sampling.engines.protocol import Request, SamplingParams
from sampling.engines.server.listing import served_models
from sampling.engines.vllm_local import VllmEngine
from sampling.scorers.prm.published import TRAITS
from sampling.scorers.prm.tokenizer import PrmTokenizer
from sampling.scorers.protocol import Solution
from tests.engines import generate
from tests.sampling.prm.cases import CONTROL_TEXT, LONG, PLAIN, flat, opened
from tests.tiny_prms import FORMATS
from tests.vllm_server import vllm_server

pytestmark = pytest.mark.vllm

ON_VLLM = [format for format in FORMATS if TRAITS[format].on_vllm]
CONTEXT = 256
SETTINGS = {"context": CONTEXT, "overflow": "window"}
SOLUTIONS = [*PLAIN, CONTROL_TEXT, LONG, Solution("Fill the context.", ("7" * 2 * CONTEXT,))]


def assert_agrees(prm, checkpoint, format, solutions=SOLUTIONS):
    found = prm.score(solutions)
    expected = opened(checkpoint, format, **SETTINGS).score(solutions)
    gap = max(abs(one - other) for one, other in zip(flat(found), flat(expected), strict=True))
    print(f"{format} on {prm.provenance['engine']}: largest difference {gap:.1e}")
    assert gap < 1e-3
    assert [(one.tokens, one.overflowed) for one in found] == [(one.tokens, one.overflowed) for one in expected]


@pytest.mark.parametrize("format", ["qwen", *(pytest.param(each, marks=pytest.mark.slow) for each in ON_VLLM[1:])])
def test_in_process_while_policies_come_and_go(tiny, format):
    with closing(opened(tiny(format), format, engine="vllm", memory_share=0.1, **SETTINGS)) as prm:
        assert_agrees(prm, tiny(format), format)
        for turn in range(2 * (format == "qwen")):
            with closing(VllmEngine(tiny("math_shepherd"), dtype="float32", context=64, memory_share=0.1)) as policy:
                assert_agrees(prm, tiny(format), format, [Solution(f"Beside policy {turn}?", ("Yes.",))])
                answers = generate(policy, [Request((1, 300, 301), seed=1, max_tokens=4, params=SamplingParams())])
                assert answers[0].tokens
            assert_agrees(prm, tiny(format), format, [Solution(f"After policy {turn}?", ("Yes.",))])


def test_math_shepherd_in_16_bits_tells_100_solutions_apart(tiny, tmp_path):
    """Its two labels' logits are made as large as a trained model's, where 16 bits are coarse."""
    folder = shutil.copytree(tiny("math_shepherd").location, tmp_path / "prm")
    weights = load_file(folder / "model.safetensors")
    weights["lm_head.weight"] += 3 * weights["lm_head.weight"][0].sign()
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    solutions = [Solution("Count.", (f"The number is {number}.",)) for number in range(100)]
    settings = {"engine": "vllm", "dtype": "bfloat16", "memory_share": 0.1, **SETTINGS}
    with closing(opened(Checkpoint(str(folder)), "math_shepherd", **settings)) as prm:
        distinct = len({round(score, 5) for score in flat(prm.score(solutions))})
    print(f"{distinct} distinct scores")
    assert distinct >= 98


def test_vllm_still_lacks_the_architectures_that_are_kept_from_it(tiny):
    from vllm import ModelRegistry

    known = {
        format: tiny(format).config()["architectures"][0] in ModelRegistry.get_supported_archs() for format in FORMATS
    }
    assert known["qwen"] and known["rlhflow"]
    assert not any(known[format] for format in FORMATS if format not in ON_VLLM)


@pytest.mark.slow
@pytest.mark.parametrize("format", ON_VLLM)
def test_by_server(tiny, format):
    checkpoint = tiny(format)
    options = ["--dtype", "float32", "--gpu-memory-utilization", "0.1"]
    if format in ("math_shepherd", "rlhflow"):
        options += ["--max-model-len", str(CONTEXT + 1), "--enable-prompt-tokens-details"]
    else:
        options += ["--max-model-len", str(CONTEXT), "--runner", "pooling"]
    if format == "qwen":
        options += ["--pooler-config", json.dumps({"step_tag_id": PrmTokenizer(checkpoint).reserve("<extra_0>")})]
    with vllm_server(checkpoint.location, *options) as url:
        (served,) = served_models(url)
        with closing(opened(checkpoint, format, engine="server", served=served, **SETTINGS)) as prm:
            assert_agrees(prm, checkpoint, format)
            longer = Solution(PLAIN[0].question, (*PLAIN[0].steps, "Done."))
            assert_agrees(prm, checkpoint, format, [longer])
