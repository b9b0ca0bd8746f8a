import numpy as np
import pytest
from scipy.stats import spearmanr

from estimators.curves import checkup_curves
from estimators.profile import variance_components
from estimators.roots import Roots


def grades(rng, v, problems=60, roots=8, m=8):
    p = rng.beta(2, 2, (problems, 1, 1))
    return rng.random((problems, roots, m)) < rng.beta(p * (1 / v - 1), (1 - p) * (1 / v - 1), (problems, roots, 1))


def v_of(cell):
    problems, roots, m = cell.shape
    correct = cell.sum(axis=2).ravel()
    problem = np.repeat(np.arange(problems), roots)
    parts = variance_components(Roots(problems, problem, np.full(len(correct), m), correct, correct))
    return parts.between.sum() / parts.total.sum()


def curves(cells, gains=None, **options):
    return {(p.problems, p.roots, p.continuations): p for p in checkup_curves(cells, gains, seed=0, **options)}


LEVELS = np.linspace(0.05, 0.5, 10)
CELLS = [grades(np.random.default_rng(seed), v) for seed, v in enumerate(LEVELS)]
GAINS = LEVELS + np.random.default_rng(0).normal(0, 0.1, 10)


def test_against_subsampling_one_at_a_time():
    rng = np.random.default_rng(1)
    rows = []
    estimates = []

    def small(cell):
        return v_of(rng.permuted(np.stack([rng.permutation(tree)[:4] for tree in cell]), axis=2)[:, :, :2])

    for _ in range(200):
        order = rng.permutation(60)
        first, second = ([small(cell[part]) for cell in CELLS] for part in (order[:20], order[20:40]))
        rest = np.array([v_of(cell[order[20:]]) for cell in CELLS])
        estimates.append(first)
        rows.append([np.mean((first - rest) ** 2) ** 0.5, *(spearmanr(first, x)[0] for x in (second, rest, GAINS))])
    found = curves(CELLS, GAINS)[20, 4, 2]
    rmse, *correlations = np.quantile(rows, [0.5, 0.05, 0.95], axis=0).T
    assert (found.rmse.median, found.rmse.low, found.rmse.high) == pytest.approx(rmse, abs=0.015)
    assert found.sd.median == pytest.approx(np.median(np.std(estimates, axis=0, ddof=1)), abs=0.008)
    medians = [spread.median for spread in (found.spearman_disjoint, found.spearman_full, found.spearman_gain)]
    assert medians == pytest.approx([median for median, _, _ in correlations], abs=0.07)


def test_the_whole_tree_is_the_full_estimate_and_is_labelled_optimistic():
    found = curves(CELLS, GAINS, subsamples=5)
    whole = found[None, 8, 8]
    assert (whole.sd.high, whole.rmse.high, whole.spearman_full.low) == pytest.approx((0, 0, 1))
    assert whole.spearman_gain.median == pytest.approx(spearmanr([v_of(cell) for cell in CELLS], GAINS)[0])
    assert {size[0] for size, point in found.items() if point.optimistic} == {60, None}
    assert {size[0] for size, point in found.items() if point.spearman_disjoint.note} == {60, None}
    assert found == curves(CELLS, GAINS, subsamples=5)


def test_cells_that_differ_only_by_noise_do_not_look_stable():
    rng = np.random.default_rng(2)
    found = curves([grades(rng, 0.2, 120, 4, 4) for _ in range(200)], subsamples=30)[60, 4, 4]
    assert (found.spearman_disjoint.median, found.spearman_full.median) == pytest.approx((0, 0), abs=0.15)


def test_each_size_uses_the_cells_that_have_it():
    found = curves([cell[:25, :5, :3] for cell in CELLS[:3]] + [cell[:20, :2, :2] for cell in CELLS[3:5]])
    assert set(found) == {(problems, roots, 2) for problems in (10, 20, None) for roots in (2, 4)}
    assert (found[10, 2, 2].spearman_full.cells, found[10, 4, 2].sd.cells) == (5, 3)
    assert "4 cells" in found[10, 4, 2].spearman_full.note
    assert "realised gain" in found[10, 2, 2].spearman_gain.note
    assert (found[20, 2, 2].optimistic, found[20, 2, 2].rmse.cells) == (False, 3)


def test_degenerate_cells_are_left_out_or_get_a_reason():
    right = np.ones((60, 8, 8))
    assert curves([*CELLS, right], [*GAINS, None], subsamples=9) == curves(CELLS, GAINS, subsamples=9)
    assert "always right" in curves([right] * 4, subsamples=9)[10, 2, 2].sd.note
    assert "tie" in curves(CELLS, [0.0] * 10, subsamples=9)[10, 2, 2].spearman_gain.note
    assert curves([]) == curves([right[:0], right[:, :1], right[:, :, :1]]) == {}


def test_bad_input_is_refused():
    with pytest.raises(ValueError, match="0 or 1"):
        curves([np.full((10, 2, 2), np.nan)])
    with pytest.raises(ValueError, match="one gain for each"):
        curves(CELLS, [0.1])
