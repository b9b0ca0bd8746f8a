from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_1samp

from estimators.generators import standard_pair
from estimators.pairs_rule import Pair, PairsRule, contrast, judge_pairs


def pair(name, difference, base=None, problems=12, **columns):
    """V is 0.3 for SFT and 0.3 + difference for RL in every resample."""
    values = {"between_sft": 0.06, "total_sft": 0.2, "between_rl": 0.03 + difference / 10, "total_rl": 0.1}
    values |= {"pass_rate_sft": 0.5, "pass_rate_rl": 0.5}
    return Pair(base or name, name, pd.DataFrame(values | columns, index=range(problems)))


def judge(*pairs, **rule):
    return judge_pairs(pairs, PairsRule(**rule), seed=0)


def unmatched(*pairs):
    return contrast(pairs, PairsRule(), "all", seed=0)


def drawn(*deltas):
    rng = np.random.default_rng(0)
    return [standard_pair(rng, f"b{base}", delta=delta, spread=0) for base, delta in enumerate(deltas)]


@pytest.mark.parametrize(
    ("pairs", "verdict", "reason"),
    [
        ([pair("a", -0.1), pair("b", -0.11)], "PASS", "reaches alpha"),
        ([pair("a", -0.1), pair("b", 0.1)], "FAIL", "contains 0"),
        ([pair("a", 0), pair("b", 0)], "FAIL", "contains 0"),
        ([pair("a", -0.01), pair("b", -0.2)], "INCONCLUSIVE", "misses alpha"),
        ([pair("a", -0.1)], "INCONCLUSIVE", "2 bases"),
        ([pair("a", -0.1), pair("b", -0.11, base="a")], "INCONCLUSIVE", "2 bases"),
        ([pair("a", -0.1), pair("b", -0.1)], "INCONCLUSIVE", "exactly the same"),
        ([pair("a", 0.1), pair("b", 0.11)], "INCONCLUSIVE", "reversed"),
        ([pair("a", -0.1), pair("b", -0.11), pair("c", 0.5, problems=9)], "PASS", "c is left out"),
        ([], "NOT_TESTABLE", "no pair"),
        ([pair("a", -0.1, problems=0)], "NOT_TESTABLE", "has 0"),
        ([pair("a", -0.1, problems=9)], "NOT_TESTABLE", "needs 10 matched problems and has 9"),
        ([pair("a", -0.1, pass_rate_rl=None)], "NOT_TESTABLE", "no screening"),
        ([pair("a", -0.1, between_rl=0, total_rl=0)], "NOT_TESTABLE", "undefined"),
    ],
)
def test_verdict_table(pairs, verdict, reason):
    found = judge(*pairs)
    assert (found.verdict, found.reversed) == (verdict, reason == "reversed")
    assert reason in " ".join(found.reasons)


@pytest.mark.parametrize(
    ("sft", "rl", "matched"),
    [
        (0.1, 0.1, 12),
        (0.9, 0.9, 12),
        (0.09, 0.1, 0),
        (0.9, 0.91, 0),
        (0.5, 0.63, 0),
        (0.63, 0.5, 0),
    ],
)
def test_matching_includes_its_limits(sft, rl, matched):
    given = pair("a", -0.1, pass_rate_sft=sft, pass_rate_rl=rl)
    assert (judge(given).deciding.pairs[0].matched, unmatched(given).pairs[0].matched) == (matched, 12)


def test_matching_drops_the_largest_differences_until_the_means_meet():
    rl = [0.9, 0.8, 0.7, *[0.5] * 8, 0.6, 0.3, 0.3]  # the differences sum to 0.6, and to -0.1 without the first two
    [found] = judge(pair("a", -0.1, problems=14, pass_rate_rl=rl)).deciding.pairs
    assert (found.matched, found.pass_rate_rl) == (12, pytest.approx(np.mean(rl[2:])))


def one_by_one(problems):
    kept = problems.query("0.1 <= pass_rate_sft <= 0.9 and 0.1 <= pass_rate_rl <= 0.9")
    differences = kept.pass_rate_rl - kept.pass_rate_sft
    differences *= np.sign(differences.sum())
    while differences.sum() > 0:
        differences = differences.drop(differences.idxmax())
    return kept.loc[differences.index]


def without_ties(given):
    jitter = np.random.default_rng(0).uniform(0, 1e-3, len(given.problems))
    return replace(given, problems=given.problems.assign(pass_rate_rl=given.problems.pass_rate_rl + jitter))


def test_estimates_against_pandas_and_scipy():
    pairs = list(map(without_ties, drawn(-0.1, -0.05, -0.15, 0)))
    pairs[3] = replace(pairs[3], base="b2")
    found = judge(*pairs)
    differences = []
    for given, summary in zip(pairs, found.deciding.pairs, strict=True):
        kept = one_by_one(given.problems)
        mean = kept.mean()
        v_sft = mean.between_sft / mean.total_sft
        v_rl = mean.between_rl / mean.total_rl
        assert (summary.matched, summary.v_sft, summary.v_rl) == pytest.approx((len(kept), v_sft, v_rl))
        assert (summary.pass_rate_sft, summary.pass_rate_rl) == pytest.approx((mean.pass_rate_sft, mean.pass_rate_rl))
        differences.append(v_rl - v_sft)
    by_base = [*differences[:2], np.mean(differences[2:])]
    assert found.deciding.delta == pytest.approx(np.mean(by_base))
    assert found.deciding.p == pytest.approx(ttest_1samp(by_base, 0, alternative="less").pvalue)
    assert unmatched(*pairs) != found.deciding
    assert judge(*(replace(given, problems=given.problems[::-1]) for given in reversed(pairs))) == found


def test_a_problem_listed_twice_is_refused():
    once = pair("a", -0.1, problems=5)
    with pytest.raises(ValueError, match="a lists a problem twice"):
        judge(replace(once, problems=pd.concat([once.problems] * 2)))


def test_interval_against_a_plain_two_stage_bootstrap():
    pairs = drawn(-0.1, -0.09, -0.11)
    rng = np.random.default_rng(1)
    deltas = []
    values = [given.problems[["between_rl", "total_rl", "between_sft", "total_sft"]].to_numpy() for given in pairs]
    for _ in range(4000):
        sums = [rows[rng.integers(200, size=200)].sum(axis=0) for rows in values]
        deltas.append(rng.choice([a / b - c / d for a, b, c, d in sums], 3).mean())
    assert unmatched(*pairs).interval == pytest.approx(np.quantile(deltas, [0.025, 0.975]), abs=0.003)


def test_null_rows_and_resamples_with_undefined_v_are_left_out():
    one_informative = pair("a", 0, between_rl=[0.01] + [0] * 10 + [None], total_rl=[0.1] + [0] * 11)
    found = judge(one_informative).deciding
    assert found.pairs[0].matched == 11
    assert found.interval == pytest.approx((-0.2, -0.2))
