import numpy as np
import pandas as pd
import pytest
from scipy.stats import multivariate_normal
from statsmodels.formula.api import mixedlm, ols

from benchmarks.calibration import crossed_problems
from estimators.mixed import consistency_check
from tests.oracles import REFERENCES, R

PROBLEMS = pd.read_csv(REFERENCES / "mixed.csv")
FORMULA = "h ~ difficulty + pass_rate + np.log(length) + v"


def test_against_R():
    found = consistency_check(PROBLEMS)
    expected = R["mixed"]
    for key in ("rows", "loglik_reduced", "loglik_full", "lrt", "p", "partial_r2", "coef_v"):
        assert getattr(found, key) == pytest.approx(expected[key], abs=1e-6), key
    assert found.variances == pytest.approx({k.lower(): v for k, v in expected["variances_full"].items()}, rel=1e-3)
    assert (found.reading, found.note) == ("consistent", None)


def test_an_association_the_wrong_way_is_named():
    found = consistency_check(PROBLEMS.assign(v=-PROBLEMS.v))
    assert found.lrt == pytest.approx(R["mixed"]["lrt"])
    assert "less headroom" in found.note


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("shape", "factors"),
    [
        ((5, 3, 6), ["model", "dataset", "model:dataset", "dataset:problem"]),
        ((2, 2, 8), ["model", "dataset", "model:dataset", "dataset:problem"]),
        ((6, 1, 10), ["model", "dataset:problem"]),
        ((1, 4, 15), ["dataset"]),
    ],
)
def test_the_likelihood_is_a_real_one_and_no_lower_than_statsmodels(shape, factors):
    table = crossed_problems(np.random.default_rng(0), *shape).sample(frac=0.85, random_state=0)
    found = consistency_check(table)
    assert list(found.variances) == [*factors, "residual"]

    levels = {f"f{i}": table.groupby(name.split(":")).ngroup().to_numpy() for i, name in enumerate(factors)}
    intercepts = {name: f"0 + C({name})" for name in levels}
    model = mixedlm(FORMULA, table.assign(**levels, one=1), groups="one", re_formula="0", vc_formula=intercepts)
    assert found.loglik_full >= model.fit(reml=False).llf - 1e-6

    same_level = [level[:, None] == level for level in levels.values()] + [np.eye(len(table))]
    covariance = sum(variance * same for variance, same in zip(found.variances.values(), same_level, strict=True))
    weighted = np.linalg.solve(covariance, model.exog).T
    coefficients = np.linalg.solve(weighted @ model.exog, weighted @ model.endog)
    assert found.coef_v == pytest.approx(coefficients[-1])
    assert found.loglik_full == pytest.approx(
        multivariate_normal(model.exog @ coefficients, covariance).logpdf(table.h)
    )


def test_one_cell_is_least_squares():
    cell = PROBLEMS.query("model == 'm01' and dataset == 'd1'")
    found = consistency_check(cell)
    expected = ols(FORMULA, cell).fit()
    assert (found.loglik_full, found.coef_v) == pytest.approx((expected.llf, expected.params["v"]))


def test_the_real_size_recovers_the_truth():
    table = crossed_problems(np.random.default_rng(1), 6, 5, 100)
    found = consistency_check(table.assign(h=table.h + 0.3 * table.v))
    assert found.coef_v == pytest.approx(0.3, abs=0.05)
    assert (found.variances["dataset:problem"], found.variances["residual"]) == pytest.approx((0.25, 1), abs=0.08)
    assert consistency_check(table).reading == "inconsistent"


def test_order_units_null_rows_and_constant_covariates():
    expected = consistency_check(PROBLEMS)
    assert consistency_check(PROBLEMS.sample(frac=1, random_state=0)) == expected
    assert consistency_check(PROBLEMS.assign(h=PROBLEMS.h * 1e4 + 50)).lrt == pytest.approx(expected.lrt, abs=1e-5)
    padded = consistency_check(pd.concat([PROBLEMS, PROBLEMS[:2].assign(v=None), PROBLEMS[:1].assign(length=0)]))
    assert (padded.dropped, padded.lrt) == (3, expected.lrt)
    constant = consistency_check(PROBLEMS.assign(length=64))
    assert constant.lrt == pytest.approx(consistency_check(PROBLEMS.assign(length=np.exp(PROBLEMS.pass_rate))).lrt)


@pytest.mark.parametrize(
    ("table", "note"),
    [
        (PROBLEMS[:0], "no problem"),
        (PROBLEMS[:1], "H does not vary"),
        (PROBLEMS[:5], "exactly"),
        (PROBLEMS.assign(h=0), "H does not vary"),
        (PROBLEMS.assign(v=0.1), "V does not vary"),
        (PROBLEMS.assign(v=PROBLEMS.difficulty), "V does not vary"),
        (PROBLEMS.assign(h=PROBLEMS.v), "exactly"),
        (PROBLEMS.assign(h=PROBLEMS.groupby("problem").ngroup()), "exactly"),
    ],
)
def test_degenerate_data_gets_a_reason(table, note):
    found = consistency_check(table)
    assert (found.lrt, found.reading) == (None, None)
    assert note in found.note


def test_sparse_tables_of_few_values_never_raise():
    rng = np.random.default_rng(2)
    fitted = 0
    for _ in range(60):
        table = crossed_problems(rng, *rng.integers(1, 5, 3)).sample(frac=0.8, random_state=rng).round({"h": 0, "v": 0})
        found = consistency_check(table)
        assert found.lrt is None or found.loglik_full >= found.loglik_reduced - 1e-6
        fitted += found.lrt is not None
    assert 10 < fitted < 60
