"""Values from R, and generators of data whose truth is known."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from estimators.roots import Roots

REFERENCES = Path(__file__).parent / "references"
R = json.loads((REFERENCES / "reference.json").read_text())


def beta_roots(rng, problems, roots, m, v):
    """Pass rates from Beta(2, 2); root values with variance v p(1-p); binomial continuations."""
    p = np.repeat(rng.beta(2, 2, problems), roots)
    value = rng.beta(p * (1 / v - 1), (1 - p) * (1 / v - 1)) if v else p
    selecting, evaluating = rng.binomial((m + 1) // 2, value), rng.binomial(m // 2, value)
    return Roots(problems, np.repeat(np.arange(problems), roots), np.full(len(p), m), selecting + evaluating, selecting)


def dependent_cells(rng, models, effect):
    """Cells of three datasets in which models shift everything together and V adds `effect`."""

    def noise(of_model, of_cell):
        return rng.normal(0, of_model, (models, 1)) + rng.normal(0, of_cell, (models, 3))

    p = 1 / (1 + np.exp(-(np.array([1, 0, -1]) + noise(0.7, 0.3))))
    x, log_length = p * (1 - p) - 0.2, noise(0.8, 0.15) + 0.3 * np.arange(3)
    u, e = noise(0.5**0.5, 0.5**0.5), noise(0.5**0.5, 0.5**0.5)
    columns = {
        "v": np.array([0.28, 0.22, 0.18]) + 0.5 * x - 0.03 * log_length + 0.06 * u,
        "gain": np.array([0.06, 0.05, 0.03]) + 0.2 * x - 0.01 * log_length + 0.015 * (effect * u + e),
        "difficulty": p * (1 - p),
        "length": 1500 * np.exp(log_length),
    }
    names = {"model": np.repeat([f"m{i:02}" for i in range(models)], 3), "dataset": ["d0", "d1", "d2"] * models}
    return pd.DataFrame(names | {name: values.ravel() for name, values in columns.items()})


def reproduces(rate, replicates, target, target_replicates):
    return abs(rate - target) <= 3 * (target * (1 - target) * (1 / replicates + 1 / target_replicates)) ** 0.5 + 0.005
