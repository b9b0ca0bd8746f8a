from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import hypergeom

from estimators.vote import Pool, at_budget, blind_pick, majority, pass_at
from tests.oracles import R


def pool(answers, truth="a"):
    return Pool.of(answers, [answer == truth for answer in answers])


@pytest.mark.parametrize("case", R["vote"])
def test_against_R(case):
    assert majority(pool(case["answers"]), case["n"]) == pytest.approx(case["majority"], abs=1e-9)
    assert pass_at(pool(case["answers"]), case["n"]) == pytest.approx(case["pass_at_n"], abs=1e-9)


@given(st.lists(st.sampled_from([*"aabcdefg", None]), min_size=1, max_size=10))
def test_majority_against_enumeration(answers):
    def credit(subset):
        votes = Counter(answer for answer in subset if answer)
        leaders = [answer for answer in votes if votes[answer] == max(votes.values())]
        return ("a" in leaders) / len(leaders) if leaders else 0

    for n in range(1, len(answers) + 1):
        assert majority(pool(answers), n) == pytest.approx(np.mean([credit(s) for s in combinations(answers, n)]))


def test_a_large_two_way_vote_against_the_hypergeometric():
    assert majority(Pool(1200, 610, (590,)), 101) == pytest.approx(hypergeom.sf(50, 1200, 610, 101))


def test_budgets_interpolate_and_never_extrapolate():
    votes = pool(list("aaabc"))
    assert at_budget(majority, votes, 2.25) == pytest.approx(0.75 * majority(votes, 2) + 0.25 * majority(votes, 3))
    assert at_budget(majority, votes, 0.3) == pytest.approx(0.6)
    assert at_budget(majority, votes, 50) == majority(votes, 5)


@pytest.mark.parametrize("n", range(1, 7))
def test_a_blind_pick_against_all_subsets(n):
    chains = [True, True, False, None, None, None]  # None gave no program
    picks = [[each for each in subset if each is not None] or [False] for subset in combinations(chains, n)]
    assert blind_pick(Pool(6, 2, ()), 3, n) == pytest.approx(sum(sum(each) / len(each) for each in picks) / len(picks))
