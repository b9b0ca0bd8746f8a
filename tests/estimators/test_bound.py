import numpy as np
import pandas as pd
import pytest

from estimators.bound import bound_constant, dependent_bound_constant, oracle_pruning
from estimators.roots import roots_by_depth
from tests.oracles import REFERENCES, R, beta_roots


@pytest.mark.parametrize("case", R["bound"])
def test_constants_against_R(case):
    n = case["n"]
    k = case["k"]
    assert bound_constant(n, k) == pytest.approx(case["constant"], abs=1e-8)
    assert dependent_bound_constant(n, k) * case["sigma"] == pytest.approx(case["bound_dependent"], abs=1e-8)


@pytest.mark.parametrize("case", R["oracle"])
def test_oracle_gain_against_R(case):
    cell = pd.read_csv(REFERENCES / "rollouts.csv").query("model == 'm01'")
    found = oracle_pruning(roots_by_depth(cell)[case["depth"]])
    assert found.held_out.mean() == pytest.approx(case["gain_held_out"], abs=1e-9)
    assert found.same_half.mean() == pytest.approx(case["gain_same_half"], abs=1e-9)
    assert found.bound == pytest.approx(case["bound"], abs=1e-9)


@pytest.mark.parametrize("k", [1, 2, 3])
def test_unbalanced_gain_against_a_plain_loop(k):
    cell = pd.read_csv(REFERENCES / "rollouts.csv").query("model == 'm02' and depth == 256")
    expected = []
    for _, problem in cell.groupby("problem"):
        grades = [root.correct.to_numpy() for _, root in problem.groupby("root") if len(root) >= 2]
        if len(grades) > k:
            a = np.array([g[::2].mean() for g in grades])
            b = np.array([g[1::2].mean() for g in grades])
            cut = sorted(a)[-k]
            expected.append((b[a > cut].sum() + (k - (a > cut).sum()) * b[a == cut].mean()) / k - b.mean())
    assert oracle_pruning(roots_by_depth(cell)[256], k).held_out == pytest.approx(expected)


@pytest.mark.parametrize(("v", "held_out", "same_half", "bound"), [(0, 0, 0.288, 0), (0.2, 0.179, 0.358, 0.361)])
def test_only_the_same_half_sees_a_gain_in_noise(v, held_out, same_half, bound):
    found = oracle_pruning(beta_roots(np.random.default_rng(2), 50_000, 8, 8, v))
    assert found.held_out.mean() == pytest.approx(held_out, abs=0.01)
    assert found.same_half.mean() == pytest.approx(same_half, abs=0.01)
    assert found.bound**2 == pytest.approx(bound**2, abs=0.003)
