import numpy as np
import pytest

from sampling.engines.protocol import Request, SamplingParams
from sampling.engines.simulated import CellTraits, SimulatedDecoder, SimulatedEngine, true_value
from tests.engines import generate

TRAITS = CellTraits(pass_rate=0.4, stride=0.4, steps=4, wrong_answers=2)
PROMPT = TRAITS.prompt(17, 2**62)


def chains(prefix, count):
    requests = [Request(prefix, seed, 99, SamplingParams()) for seed in range(count)]
    return [prefix + done.tokens for done in generate(SimulatedEngine(), requests)]


@pytest.mark.parametrize("cut", [0, 2, 3, 4, 9, 15, 16])
def test_the_stated_value_is_the_chance_of_success(cut):
    prefix = chains(PROMPT, 1)[0][: len(PROMPT) + cut]
    texts = [SimulatedDecoder().decode(chain[len(PROMPT) :]) for chain in chains(prefix, 4000)]
    assert np.mean([text.endswith("Answer: 17") for text in texts]) == pytest.approx(true_value(prefix), abs=0.025)


@pytest.mark.parametrize("depth", [2, 3, 6, 7, 30])
def test_the_stated_v_is_the_variance_of_those_values(depth):
    values = [true_value(chain[: len(PROMPT) + depth]) for chain in chains(PROMPT, 6000)]
    assert np.var(values) / (0.4 * 0.6) == pytest.approx(TRAITS.true_v(depth), abs=0.015)
