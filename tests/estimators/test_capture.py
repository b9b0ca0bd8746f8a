import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kendalltau

from estimators.capture import auroc, kendall_tau_b
from tests.oracles import R


@pytest.mark.parametrize("case", R["kendall"])
def test_against_R(case):
    scores, correct, n = (np.broadcast_to(case[key], len(case["score"])) for key in ("score", "correct", "n"))
    assert kendall_tau_b(scores, correct / n) == pytest.approx(case["tau_b"], abs=1e-9)
    assert auroc(scores, correct, n) == pytest.approx(case["auroc"], abs=1e-9)


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=8))
def test_ties_against_scipy(roots):
    scores, rates = np.array(roots, dtype=float).T
    expected = kendalltau(scores, rates).statistic
    assert kendall_tau_b(scores, rates) == (None if np.isnan(expected) else pytest.approx(expected))
