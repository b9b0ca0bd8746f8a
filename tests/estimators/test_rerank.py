import random
from fractions import Fraction
from itertools import combinations
from math import comb, nan, sqrt
from statistics import fmean

import numpy as np
import pytest
from scipy import stats

from estimators.rerank import ScoredChains, best_of, curve, weighted_at, weighted_vote


def vote_by_hand(chains):
    """Of (answer, correct, score) chains, in exact arithmetic."""
    sums = {}
    for answer, right, score in chains:
        if answer is not None:
            key = "right" if right else answer
            sums[key] = sums.get(key, 0) + Fraction(str(score))
    winners = [key for key in sums if sums[key] == max(sums.values())]
    return ("right" in winners) / max(1, len(winners))


BY_HAND = {
    "pass_rate": lambda chains: fmean(right for _, right, _ in chains),
    "majority": lambda chains: vote_by_hand([(answer, right, 1) for answer, right, _ in chains]),
    "best_of_n": lambda chains: fmean(right for _, right, score in chains if score == max(c[2] for c in chains)),
    "weighted": vote_by_hand,
    "pass_at_n": lambda chains: any(right for _, right, _ in chains),
}


def over_subsets(method, chains, n):
    return fmean(map(BY_HAND[method], combinations(zip(chains.answers, chains.correct, chains.scores, strict=True), n)))


def drawn(seed, size):
    rng = random.Random(seed)
    share = rng.choice([0, 0.3, 0.5, 0.5, 0.8])
    answers = rng.choices([None, 0, 1, 2], k=size)
    scores = rng.choices([-0.3, -0.1, 0, 0.1, 0.2, 0.3, 0.7], k=size)
    return ScoredChains(answers, [rng.random() < share for _ in range(size)], scores, seed)


@pytest.mark.parametrize(
    ("answers", "correct", "scores", "credit"),
    [
        ("abb", [1, 0, 0], [0.9, 0.4, 0.4], 1),
        ("abb", [1, 0, 0], [0.9, 0.5, 0.5], 0),
        ("acb", [1, 1, 0], [0.5, 0.5, 0.9], 1),
        ("abc", [1, 0, 0], [0, 0, 0], 1 / 3),
        ("abb", [1, 0, 0], [0.3, 0.1, 0.2], 1 / 2),
        ("ab", [1, 0], [2e-200, 1e-200], 1),
        ("aab", [1, 1, 0], [-1, -1, -1.5], 0),
        ("b", [0], [-1], 0),
        (["a", None], [1, 0], [-1, 9], 1),
        ([None], [0], [1], 0),
        ([], [], [], 0),
    ],
)
def test_weighted_vote(answers, correct, scores, credit):
    assert weighted_vote(answers, correct, scores) == credit


@pytest.mark.parametrize("seed", range(25))
def test_every_curve_against_all_subsets(seed):
    problems = [drawn(10 * seed + extra, 1 + seed % 8 + extra) for extra in range(3)]
    points = curve(problems, seed=0)
    assert [point.n for point in points] == [n for n in range(1, 2 + seed % 8) if n in (1, 2, 4, 1 + seed % 8)]
    for point in points:
        truth = {method: fmean(over_subsets(method, chains, point.n) for chains in problems) for method in BY_HAND}
        truth |= {f"{method}_gain": truth[method] - truth["majority"] for method in ("best_of_n", "weighted")}
        assert {key: getattr(point, key) for key in truth} == pytest.approx(truth, abs=1e-12)


def test_drawn_subsets_are_seeded_and_unbiased():
    rng = random.Random(1)
    chains = rng.choices("ab", k=16), [True] * 6 + [False] * 10, [round(rng.random(), 2) for _ in range(16)]
    truth = over_subsets("weighted", ScoredChains(*chains, 0), 6)  # 8,008 subsets
    found = [weighted_at(ScoredChains(*chains, seed), [6])[0] for seed in range(40)]
    assert found[0] == weighted_at(ScoredChains(*chains, 0), [2, 6, 8])[1]
    assert len(set(found)) > 10
    assert fmean(found) == pytest.approx(truth, abs=4 * sqrt(0.25 / (2000 * 40)))


def test_best_of_n_in_a_large_pool():
    only_the_best = [False] * 1999 + [True]
    assert best_of(only_the_best, range(2000), 1000) == pytest.approx(0.5)
    assert best_of(only_the_best, [1] * 2000, 1000) == pytest.approx(1 / 2000)
    assert best_of([False] * 1990 + [True] * 10, range(2000), 64) == pytest.approx(1 - comb(1990, 64) / comb(2000, 64))


def test_intervals_against_scipys_paired_bootstrap():
    problems = [drawn(seed, 4) for seed in range(300)]
    point = curve(problems, seed=0)[-1]
    for method in ("best_of_n", "weighted"):
        pairs = [[over_subsets(each, chains, 4) for chains in problems] for each in (method, "majority")]
        expected = stats.bootstrap(
            pairs, lambda a, b, axis: np.mean(a - b, axis=axis), paired=True, method="percentile", rng=0
        ).confidence_interval
        assert getattr(point, f"{method}_gain_ci") == pytest.approx(expected, abs=0.004)


def test_equal_methods_gain_exactly_nothing():
    problems = [ScoredChains("abbcdde", [True] * k + [False] * (7 - k), [1] * 7, 0) for k in range(8)]
    assert {point.weighted_gain_ci for point in curve(problems, seed=0)} == {(0, 0)}


def test_without_votes_the_gain_is_over_the_pass_rate():
    point = curve([ScoredChains([None] * 4, [True, False, False, False], [4, 3, 2, 1], 0)], seed=0, votes=False)[-1]
    assert (point.majority, point.weighted, point.best_of_n_gain, point.best_of_n_gain_ci) == (None, None, 0.75, None)


def test_refusals():
    with pytest.raises(ValueError, match="finite"):
        weighted_vote("ab", [True, False], [1, nan])
    with pytest.raises(ValueError, match="per chain"):
        weighted_vote("ab", [True, False], [1])
    with pytest.raises(ValueError, match="of 2 chains"):
        best_of([True, False], [1, 2], 3)
    with pytest.raises(ValueError, match="of 2 chains"):
        weighted_at(ScoredChains("ab", [True, False], [1, 2], 0), [3])
