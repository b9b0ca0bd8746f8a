"""Leave-one-model-out with all sign flips, against refitting scikit-learn."""

from collections.abc import Iterator

import numpy as np

from benchmarks.speed.baselines.refitting import sign_flip_test
from benchmarks.speed.clock import timed
from benchmarks.speed.rows import Row, Setup, require, speedup
from estimators.lomo import leave_one_model_out
from tests.oracles import dependent_cells

_MODELS = 10  # as in the real study, whatever the size factor


def measure(_: Setup) -> Iterator[Row]:
    few, cells = (dependent_cells(np.random.default_rng(0), models, effect=1) for models in (4, _MODELS))
    leave_one_model_out(few, seed=0)
    sign_flip_test(few)
    found, ours = timed(lambda: leave_one_model_out(cells, seed=0))
    refitted, theirs = timed(lambda: sign_flip_test(cells))
    statistics = found.mse_baseline, found.mse_full, found.p_signflip
    require(np.allclose(statistics, refitted, rtol=1e-9, atol=0), f"{statistics} differs from {refitted}")
    yield speedup(
        "leave-one-model-out with all sign flips",
        "refitting scikit-learn per fold and flip",
        50,
        ours,
        theirs,
        f"{len(cells)} simulated cells of {_MODELS} models, {2**_MODELS:,} flips; {ours.wall:.3f} s against "
        f"{theirs.wall:.1f} s, the same errors and p-value",
    )
