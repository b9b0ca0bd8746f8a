import numpy as np

from estimators.resampling import bootstrap_counts, mean_interval, uniforms


def test_stream_against_published_splitmix64_outputs():
    published = [6457827717110365317, 3203168211198807973, 9817491932198370423]
    assert uniforms(1234567, 3).tolist() == [(value >> 11) / 2**53 for value in published]


def test_draws_do_not_depend_on_block_size():
    whole, pieces = (np.concatenate(list(bootstrap_counts(7, seed=3, width=width))) for width in (0, 100_000))
    assert (whole == pieces).all()
    assert (whole.sum(axis=1) == 7).all()
    assert np.allclose(whole.mean(axis=0), 1, atol=0.08)


def test_mean_interval_against_normal_theory():
    values = np.random.default_rng(0).normal(size=400)
    half = 1.96 * values.std() / 20
    assert np.allclose(mean_interval(values, seed=1), (values.mean() - half, values.mean() + half), atol=0.01)
    assert mean_interval(values[:1], seed=1) is None
