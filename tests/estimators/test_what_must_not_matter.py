"""Changes to the data that must leave a result as it is."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from estimators.generators import lopsided_pair, standard_roots
from estimators.pairs_rule import PairsRule, judge_pairs
from estimators.picking import length_terms, lifts, pick_weights
from estimators.profile import resolution
from estimators.rerank import ScoredChains, curve
from estimators.roots import Roots, roots_by_depth
from estimators.tightness_rule import cell_tightness, on_informative_problems

seeds = st.integers(0, 2**32)
MONOTONE = [np.exp, np.tanh, lambda scores: 3 * scores - 7, lambda scores: scores**3]


def with_saturated(roots, rng, count):
    """The same cell with problems that are always or never solved, dealt in among its own."""
    places = np.sort(rng.choice(roots.problems + count, roots.problems, replace=False))
    added = np.repeat(np.setdiff1d(np.arange(roots.problems + count), places), 8)
    right = np.repeat(rng.integers(2, size=count), 8)
    return Roots(
        problems=roots.problems + count,
        problem=np.r_[places[roots.problem], added],
        n=np.r_[roots.n, np.full(len(added), 8)],
        correct=np.r_[roots.correct, 8 * right],
        correct_selecting=np.r_[roots.correct_selecting, 4 * right],
    )


def pools(rng, problems, size=8):
    """Wrong chains run longer, some give no answer, and scores tie."""
    found = []
    for _ in range(problems):
        offered = rng.random(size) < 0.8
        correct = offered & (rng.random(size) < rng.beta(0.5, 0.5))
        answers = [
            (0 if right else 1 + rng.integers(2)) if given else None
            for given, right in zip(offered, correct, strict=True)
        ]
        lengths = rng.lognormal(8 + 0.5 * ~correct, 0.33)
        found.append(
            ScoredChains(answers, correct.tolist(), rng.normal(size=size).round(1).tolist(), 0, lengths, offered)
        )
    return found


@given(seeds, st.integers(1, 300))
def test_saturated_problems_change_neither_v_nor_c(seed, count):
    rng = np.random.default_rng(seed)
    roots = standard_roots(rng, 20, 0.2, 8, 8)
    padded = with_saturated(roots, rng, count)
    assert resolution(padded, seed=0, draws=2).v == pytest.approx(resolution(roots, seed=0, draws=2).v)
    plain, more = (cell_tightness(on_informative_problems(each), seed=0, draws=200) for each in (roots, padded))
    assert more == plain


@given(seeds, st.integers(1, 300))
def test_saturated_problems_and_the_order_of_problems_do_not_change_b(seed, count):
    rng = np.random.default_rng(seed)
    pair = lopsided_pair(rng, "b", 150, delta=-0.1, shift=0.7, mean_v=lambda p: 0.3 + 0 * p)
    saturated = pd.DataFrame(0.0, index=rng.uniform(0, 150, count), columns=pair.problems.columns)
    saturated["pass_rate_sft"] = saturated["pass_rate_rl"] = rng.integers(2, size=count)
    padded = replace(pair, problems=pd.concat([pair.problems, saturated]).sample(frac=1, random_state=rng))
    assert judge_pairs([padded], PairsRule(), seed=1, draws=200) == judge_pairs([pair], PairsRule(), seed=1, draws=200)


@given(seeds)
def test_the_order_of_problems_changes_neither_v_nor_c_nor_their_intervals(seed):
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(np.indices((12, 4, 4)).reshape(3, -1).T, columns=["problem", "root", "continuation"])
    rows = rows.assign(depth=1, correct=rng.random(len(rows)) < np.repeat(rng.random(48), 4))
    shuffled = pd.concat([rows[rows.problem == problem] for problem in rng.permutation(12)])
    one, other = (roots_by_depth(each)[1] for each in (rows, shuffled))
    assert resolution(one, seed=0, draws=200) == resolution(other, seed=0, draws=200)
    assert cell_tightness(one, seed=0, draws=200) == cell_tightness(other, seed=0, draws=200)


@given(seeds, st.sampled_from(MONOTONE))
def test_a_monotone_change_of_scores_and_the_order_of_problems_change_no_gain_of_best_of_n(seed, change):
    def figures(problems):
        points = curve(problems, seed=0, votes=False)
        return [
            [p.best_of_n, p.best_of_n_gain, p.best_of_n_lifts.lift, p.best_of_n_lifts.beyond_length] for p in points
        ]

    problems = pools(np.random.default_rng(seed), 4)
    changed = [replace(chains, scores=change(np.array(chains.scores))) for chains in reversed(problems)]
    assert np.array(figures(changed)) == pytest.approx(np.array(figures(problems)), abs=1e-9)


@given(seeds)
def test_a_constant_score_gains_nothing_and_the_shortest_nothing_beyond_length(seed):
    problems = pools(np.random.default_rng(seed), 4)
    for point in curve([replace(chains, scores=[0.5] * 8) for chains in problems], seed=0, votes=False):
        assert (point.best_of_n_gain, point.best_of_n_lifts.beyond_length) == (0, 0)
    for point in curve([replace(chains, scores=1 / chains.lengths) for chains in problems], seed=0, votes=False):
        assert (point.best_of_n_lifts.lift, point.best_of_n_lifts.beyond_length) == (
            point.best_of_n_lifts.lift_shortest,
            0,
        )


@pytest.mark.parametrize("share", [0, 0.3, 0.7])
def test_any_mixture_of_noise_and_the_shortest_lifts_nothing_beyond_length(share):
    rng = np.random.default_rng(0)
    terms = [
        length_terms(
            -chains.lengths if rng.random() < share else chains.scores,
            chains.lengths,
            chains.correct,
            4,
            chains.offered,
        )
        for chains in pools(rng, 3000)
    ]
    found = lifts(np.array(terms), seed=0, draws=200)
    assert found.lift == pytest.approx(share * found.lift_shortest, abs=0.012)
    assert found.lift_shortest > 0.08
    assert found.beyond_length == pytest.approx(0, abs=0.01)


@given(seeds, st.integers(1, 6))
def test_the_weights_of_a_pick_against_all_subsets(seed, n):
    [chains] = pools(np.random.default_rng(seed), 1, size=6)
    ranks = [
        (bool(offered), score * offered) for offered, score in zip(chains.offered, np.round(chains.scores), strict=True)
    ]
    expected = np.zeros(6)
    for subset in combinations(range(6), n):
        best = [index for index in subset if ranks[index] == max(ranks[each] for each in subset)]
        expected[best] += 1 / len(best)
    assert pick_weights(np.round(chains.scores), n, chains.offered) == pytest.approx(expected / expected.sum())
