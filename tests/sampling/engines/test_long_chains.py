"""The simulated reasoning model against its own truth, and against real ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ks_2samp

from harness.plan.sections import LongChains
from sampling.engines.long_chains import FIRST_ANSWER, PROMPT_TOKENS, LongDecoder, LongTraits, complete, true_value
from sampling.engines.protocol import Request, SamplingParams
from sampling.engines.simulated import END, CellTraits
from sampling.scorers.protocol import Solution
from sampling.scorers.simulated import SimulatedPrm
from sampling.seeds import derive_seed
from sampling.steps import SEGMENTATIONS
from tests.shared_data import shared_file

GOLD = 17
USUAL = LongTraits(
    cell=CellTraits(pass_rate=0.75, stride=0.3**0.5, steps=4, wrong_answers=2),  # V is 0.3 at a quarter
    model="m",
    **LongChains(tokens=400).model_dump(exclude={"tokens_by_model", "times_by_benchmark"}),
)
ONE_PROBLEM = replace(USUAL, pass_rate_sd=0, length_sd_problem=0)


def continued(prefix, seed, most=100_000, stop=()):
    return prefix + complete(Request(prefix, seed, most, SamplingParams(stop=stop))).tokens


def is_right(chain):
    return chain[-2:] == (FIRST_ANSWER + GOLD, END)


@pytest.mark.parametrize("cut", [0, 13, 100, 330])
def test_the_stated_value_is_the_chance_of_success(cut):
    prefix = continued(ONE_PROBLEM.prompt(GOLD, 1), 3)[: PROMPT_TOKENS + cut]
    assert len(prefix) == PROMPT_TOKENS + cut and max(prefix[PROMPT_TOKENS:], default=0) < FIRST_ANSWER
    right = [is_right(continued(prefix, seed)) for seed in range(3000)]
    assert np.mean(right) == pytest.approx(true_value(prefix), abs=0.025)


def test_the_stated_v_is_the_variance_of_those_values_at_a_quarter():
    prompt = replace(ONE_PROBLEM, wrong_length=1, length_sd_chain=0.1).prompt(GOLD, 1)
    values = [true_value(continued(prompt, seed, 100)) for seed in range(6000)]
    assert np.var(values) / (0.75 * 0.25) == pytest.approx(0.3, abs=0.02)


def test_a_chain_that_pauses_at_every_step_is_distributed_as_an_uncut_one():
    prompt = replace(ONE_PROBLEM, wrong_length=2).prompt(GOLD, 1)
    whole = [continued(prompt, seed) for seed in range(2000)]
    paused = []
    for seed in range(2000):
        chain = prompt
        while chain[-1] != END:
            chain = continued(chain, derive_seed(seed, len(chain)), stop=("\n",))
        paused.append(chain)
    assert np.mean(list(map(is_right, paused))) == pytest.approx(0.75, abs=0.03)
    for right in (True, False):
        lengths = [[len(chain) for chain in chains if is_right(chain) == right] for chains in (whole, paused)]
        assert ks_2samp(*lengths).pvalue > 0.001


def test_a_chain_of_30000_tokens_has_its_steps_and_overflows_a_scorer():
    prompt = replace(ONE_PROBLEM, tokens=30_000, length_sd_chain=0.05, wrong_length=1).prompt(GOLD, 1)
    chain = continued(prompt, 0)[PROMPT_TOKENS:]
    text = LongDecoder().decode(chain)
    assert 25_000 < len(chain) < 35_000
    assert {SEGMENTATIONS[rule].count(text) for rule in SEGMENTATIONS} == {(len(chain) - 2) // 44}
    [read] = SimulatedPrm(1, 0, context=4096).score([Solution.of(" ".join(map(str, prompt)), text, "blank_line")])
    assert (len(read.scores), read.overflowed) == (4096 // 44, True)
    assert complete(Request(prompt, 0, 20_000, SamplingParams())).finish == "length"


def features(chains):
    """Of one cell's table of `problem`, `correct` and `tokens`."""
    chains = chains.assign(log=np.log(chains.tokens))
    problems = chains.groupby("problem")
    p = problems.correct.mean()
    by_outcome = chains.groupby(["problem", "correct"]).log.mean().unstack().dropna()
    return {
        "p(1-p)": (p * (1 - p)).mean(),
        "moderate": p.between(0.1, 0.9).mean(),
        "SD within": problems.log.var().mean() ** 0.5,
        "SD between": problems.log.mean().std(),
        "wrong over right, one problem": np.exp((by_outcome[0] - by_outcome[1]).mean()),
        "wrong over right, pooled": chains.tokens[chains.correct == 0].mean()
        / chains.tokens[chains.correct == 1].mean(),
    }


def test_the_default_world_lies_among_the_middle_half_of_real_cells():
    real = pd.read_csv(shared_file("large_models/pools.csv.gz")).query("dataset != 'math500' and tokens > 0")
    real = pd.DataFrame([features(cell) for _, cell in real.groupby(["source", "model", "dataset"])])
    rows = []
    for problem in range(600):
        prompt = USUAL.prompt(GOLD, derive_seed("problem", problem))
        chains = [continued(prompt, derive_seed(problem, chain)) for chain in range(80)]
        rows += [(problem, int(is_right(chain)), len(chain) - PROMPT_TOKENS) for chain in chains]
    simulated = pd.Series(features(pd.DataFrame(rows, columns=["problem", "correct", "tokens"])))
    table = pd.DataFrame({"simulated": simulated, "low": real.quantile(0.25), "high": real.quantile(0.75)})
    print(table.assign(mean=real.mean()))
    assert table.simulated.between(table.low, table.high).all(), table
