from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logit

from estimators.generators import standard_pair
from estimators.pairs_rule import PairsRule
from estimators.population import VarianceComponents, problem_sd
from estimators.power import (
    Assumptions,
    PairsDesign,
    PredictionDesign,
    TightnessDesign,
    pairs_power,
    prediction_power,
    tightness_power,
)
from estimators.prediction_rule import PredictionRule
from tests.oracles import reproduces

STATED = VarianceComponents(-1.4, 0.6, 0.3, 0.6, tau=1.4, mu_mean=0, mu_sd=0.5, sd_problem=0.3)
ALIKE = replace(STATED, sd_model=0, sd_dataset=0, sd_cell=0, mu_sd=0)
ASSUMED = Assumptions((0, 0.5), 0.01, 0.01)
DESIGN = PredictionDesign(8, 3, 30, 400)


def power_a(design=DESIGN, components=STATED, assumed=ASSUMED, rule=None, replicates=30, seed=0):
    rule = rule or PredictionRule()
    return prediction_power(design, components, assumed, rule, seed=seed, replicates=replicates, draws=200)


def passes(power):
    return power.verdicts["PASS"].rate


def test_a_passes_under_an_effect_and_rarely_without():
    null, effect = power_a(replicates=100)
    assert passes(null) <= 0.05
    assert passes(effect) > 0.8
    assert sum(found.rate for found in null.verdicts.values()) == pytest.approx(1)
    assert effect.verdicts["PASS"].error == pytest.approx(np.std(np.arange(100) < round(100 * passes(effect))) / 10)


@pytest.mark.parametrize(
    "handicap",
    [
        {"design": replace(DESIGN, outcome_problems=2)},
        {"design": replace(DESIGN, predictor_problems=3, roots=2, continuations=2)},
        {"design": replace(DESIGN, models=6, outcomes=2)},  # Holm doubles the sign flip's least p, 1/32
        {"components": ALIKE},
        {"assumed": replace(ASSUMED, sd_cell_gain=0.3)},
        {"assumed": replace(ASSUMED, sd_model_gain=0.3)},
        {"rule": PredictionRule(min_error_reduction=0.95)},
    ],
)
def test_a_loses_power_under_each_handicap(handicap):
    assert passes(power_a(replicates=20, **handicap)[1]) < 0.4


def test_a_pooled_prms_average_out_sampling_noise():
    noisy = replace(DESIGN, outcome_problems=10)
    rule = PredictionRule(min_error_reduction=0, kill_tests=("signflip",))
    (_, one), (null, many) = (power_a(replace(noisy, prms=prms), rule=rule, replicates=40) for prms in (1, 8))
    assert passes(many) > passes(one) + 0.2
    assert passes(null) <= 0.1


def test_untestable_designs_and_extreme_components_get_a_verdict():
    for design in (replace(DESIGN, models=3), PredictionDesign(1, 1, 1, 1)):
        assert power_a(design, replicates=3)[1].verdicts["NOT_TESTABLE"].rate == 1
    always_right = replace(STATED, mu_mean=40)
    options = {"seed": 0, "replicates": 3}
    for powers in (
        power_a(components=always_right, replicates=3),
        pairs_power(PairsDesign(2, 50), always_right, ASSUMED, PairsRule(), **options),
        tightness_power(TightnessDesign(5, 20, datasets=3), always_right, ASSUMED, **options),
    ):
        assert [power.verdicts["NOT_TESTABLE"].rate for power in powers] == [1, 1]


def test_the_seed_alone_fixes_a_result():
    assumed = replace(ASSUMED, betas=(0, 0.15))
    found = power_a(assumed=assumed, replicates=12)
    assert power_a(assumed=replace(ASSUMED, betas=(0.15, 0)), replicates=12) == found[::-1]
    assert power_a(assumed=assumed, replicates=12, seed=1) != found


def test_b_matches_the_calibration_targets_under_their_settings():
    components = replace(ALIKE, nu=logit(0.29), tau=np.hypot(1.3, 0.5))
    null, effect = pairs_power(PairsDesign(3, 200), components, ASSUMED, PairsRule(), seed=0, replicates=100, draws=200)
    assert reproduces(passes(null), 100, 0.027, 1500)
    assert reproduces(passes(effect), 100, 0.76, 1500)


def test_b_has_too_few_problems_to_match_when_rl_is_far_stronger():
    for shift, untestable in (0, 0), (5, 1):
        assumed = replace(ASSUMED, deltas=(0,), rl_shift=shift)
        (found,) = pairs_power(PairsDesign(3, 100), ALIKE, assumed, PairsRule(), seed=0, replicates=10, draws=200)
        assert found.verdicts["NOT_TESTABLE"].rate == untestable
    assert found.verdicts["PASS"].interval == pytest.approx((0, 1.96**2 / (10 + 1.96**2)), abs=1e-4)


def test_a_pair_has_the_v_asked_for():
    sums = standard_pair(np.random.default_rng(0), "b", delta=-0.05, spread=0, problems=20_000, v=0.4).problems.sum()
    assert (sums.between_sft / sums.total_sft, sums.between_rl / sums.total_rl) == pytest.approx((0.4, 0.35), abs=0.01)


def test_c_matches_the_calibration_targets_under_their_settings():
    components = replace(ALIKE, nu=logit(0.1), tau=1.1)  # close to Beta(2, 2)
    assumed = replace(ASSUMED, v_scales=(0, 0.5, 1))
    powers = tightness_power(TightnessDesign(18, 100), components, assumed, seed=0, replicates=20, draws=200)
    for power, verdict, target in zip(powers, ("NOT_TESTABLE", "INCONCLUSIVE", "PASS"), (1, 1, 0.982), strict=True):
        assert reproduces(power.verdicts[verdict].rate, 20, target, 1000)


def test_each_replicate_takes_one_whole_posterior_draw():
    posterior = replace(ALIKE, nu=np.array([-9.0, 0.0]), tau=np.array([1.0, 1.1]))
    rng = np.random.default_rng(0)
    assert {(draw.nu, draw.tau) for draw in map(posterior.one_draw, [rng] * 30)} == {(-9, 1), (0, 1.1)}
    _, found = tightness_power(TightnessDesign(5, 100), posterior, ASSUMED, seed=0, replicates=60, draws=200)
    assert reproduces(passes(found), 60, 0.5, np.inf)


def test_problem_sd_pools_within_cells():
    assert problem_sd([[0, 2], [10, 13, 16, None], [99]]) == pytest.approx(((2 + 18) / 3) ** 0.5)
    assert problem_sd([[1], []]) is None


@pytest.mark.parametrize(
    ("original", "change", "message"),
    [
        (STATED, {"tau": -1}, "tau is an SD"),
        (STATED, {"nu": np.nan}, "nu must be a finite"),
        (STATED, {"nu": np.zeros(2), "tau": np.ones(3)}, "same length"),
        (ASSUMED, {"betas": (0.5,)}, "include 0"),
        (ASSUMED, {"pair_spread": -1}, "not negative"),
        (DESIGN, {"roots": 1}, "roots must be at least 2"),
        (DESIGN, {"models": 0}, "models must be at least 1"),
    ],
)
def test_impossible_inputs_are_refused(original, change, message):
    with pytest.raises(ValueError, match=message):
        replace(original, **change)
