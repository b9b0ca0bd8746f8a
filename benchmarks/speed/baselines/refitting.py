"""The sign-flip test of leave-one-model-out, with scikit-learn fitted anew for each fold and flip."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

from estimators.resampling import Floats


def sign_flip_test(cells: pd.DataFrame) -> tuple[float, float, float]:
    """The held-out mean squared errors without and with V, and the p-value."""
    datasets = pd.get_dummies(cells["dataset"], drop_first=True)
    base = np.column_stack([datasets, cells["difficulty"], np.log(cells["length"])]).astype(float)
    (model, names) = pd.factorize(cells["model"])
    gain = cells["gain"].to_numpy()
    v = cells["v"].to_numpy()

    def held_out_error(columns: Floats) -> float:
        predicted = np.empty(len(gain))
        for test in (model == each for each in range(len(names))):
            predicted[test] = LinearRegression().fit(columns[~test], gain[~test]).predict(columns[test])
        return float(np.mean((gain - predicted) ** 2))

    explained = LinearRegression().fit(base, v).predict(base)
    baseline = held_out_error(base)
    errors = [
        held_out_error(np.column_stack([base, explained + np.array(signs)[model] * (v - explained)]))
        for signs in product((1, -1), repeat=len(names))
    ]
    return baseline, errors[0], float(np.mean(np.array(errors) <= errors[0] + 1e-10 * baseline))
