import numpy as np
import pandas as pd
import pytest

from estimators.profile import resolution
from estimators.roots import roots_by_depth
from tests.oracles import REFERENCES, R, beta_roots, reproduces

ROLLOUTS = pd.read_csv(REFERENCES / "rollouts.csv")


def table(*problems):
    rows = [(p, 1, r, g) for p, roots in enumerate(problems) for r, grades in enumerate(roots) for g in grades]
    return roots_by_depth(pd.DataFrame(rows, columns=["problem", "depth", "root", "correct"]))[1]


@pytest.mark.parametrize("expected", R["profile"])
def test_against_R(expected):
    cell = ROLLOUTS[ROLLOUTS.model == expected["model"]]
    found = resolution(roots_by_depth(cell)[expected["depth"]], seed=0)
    for key in ("p", "sigma2", "v", "v_naive"):
        assert getattr(found, key) == pytest.approx(expected[key], abs=1e-9)
    assert found.dropped == (2 if expected["model"] == "m02" else 0)


def test_row_order_changes_nothing():
    cell = ROLLOUTS[ROLLOUTS.model == "m02"]
    shuffled = cell.sample(frac=1, random_state=0)
    assert resolution(roots_by_depth(shuffled)[256], seed=5) == resolution(roots_by_depth(cell)[256], seed=5)


@pytest.mark.parametrize(("v", "sd", "naive", "coverage"), [(0, 0.043, 0.268, 0.925), (0.2, 0.058, 0.444, 0.927)])
def test_bias_spread_and_coverage_at_checkup_size(v, sd, naive, coverage):
    rng = np.random.default_rng(1)
    found = [resolution(beta_roots(rng, 30, 4, 4, v), seed=seed) for seed in range(600)]
    assert np.mean([f.v for f in found]) == pytest.approx(v, abs=0.01)
    assert np.std([f.v for f in found]) == pytest.approx(sd, abs=0.01)
    assert np.mean([f.v_naive for f in found]) == pytest.approx(naive, abs=0.01)
    assert reproduces(np.mean([f.v_ci[0] <= v <= f.v_ci[1] for f in found]), 600, coverage, 4000)


def test_undefined_values_are_none_with_a_reason():
    constant = resolution(table([[1, 1], [1, 1]], [[0, 0], [0, 0]]), seed=0)
    assert (constant.p, constant.sigma2, constant.v, constant.v_naive) == (0.5, 0, None, None)
    assert "always" in constant.note
    single = resolution(table([[1, 1], [0, 0]], [[0, 0], [0, 0]]), seed=0)
    assert (single.v, single.v_ci) == (1, None)
    unusable = resolution(table([[1, 0]], [[1], [0]]), seed=0)
    assert (unusable.p, unusable.dropped) == (None, 2)


def test_an_ungraded_row_is_refused():
    with pytest.raises(ValueError, match="0 or 1"):
        table([[1, None], [0, 1]])
