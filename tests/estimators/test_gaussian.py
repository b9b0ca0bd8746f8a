from math import asin, pi, sqrt

import pytest

from estimators.gaussian import latent_curve
from tests.oracles import R


@pytest.mark.parametrize("case", R["gaussian"])
def test_against_R(case):
    (found,) = latent_curve(case["p"], case["n"], [case["auroc"]]).points
    assert (found.r, found.gain) == pytest.approx((case["r"], case["gain"]), abs=1e-7)


@pytest.mark.parametrize("p", [0.001, 0.2, 0.5, 0.97])
def test_against_theory(p):
    for point in latent_curve(p, 2, [0, 1e-6, 0.3, 0.5, 0.8, 0.999, 1 - 1e-9, 1]).points:
        assert point.gain == pytest.approx(p * (1 - p) * (2 * point.auroc - 1), abs=1e-9)
    for n in (1, 8, 256):
        gains = [point.gain for point in latent_curve(p, n, [0, 0.5, 1]).points]
        assert gains == pytest.approx([p**n - p, 0, 1 - (1 - p) ** n - p], abs=1e-9)


def test_the_arcsine_law_at_one_half():
    points = latent_curve(0.5, 4).points
    assert [0.5 + 2 / pi * asin(point.r / sqrt(2)) for point in points] == pytest.approx([x.auroc for x in points])


@pytest.mark.parametrize("p", [0, 1])
def test_a_constant_outcome_has_no_curve(p):
    found = latent_curve(p, 4)
    assert found.points == ()
    assert "undefined" in found.note


def test_an_impossible_auroc_is_refused():
    with pytest.raises(ValueError, match="from 0 to 1"):
        latent_curve(0.5, 4, [73.5])
