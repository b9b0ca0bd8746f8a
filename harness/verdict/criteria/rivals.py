"""Other cheap predictors of gain, tested as V is. They decide nothing."""

from typing import Any

import numpy as np
import pandas as pd

from estimators.lomo import CONSTANT_SD, PERFECT_FIT_MSE, held_out_fit

_RIVALS = ("processbench_f1", "pass_rate", "entropy", "length", "difficulty", "v_naive")


def rival_predictors(cells: pd.DataFrame) -> list[dict[str, Any]]:
    """Each alone, then all together without and with V. Every model has the dataset indicators."""
    if cells["model"].nunique() < 2:
        return []
    cells = cells.assign(pass_rate=cells["p"], length=np.log(cells["length"]))
    varying = [name for name in _RIVALS if name in cells and cells[name].astype(float).std() >= CONSTANT_SD]
    models = {
        "dataset": [],
        **{name: [name] for name in (*_RIVALS, "v")},
        "rivals": varying,
        "rivals+v": [*varying, "v"],
    }
    floor, rows = held_out_fit(cells, [])[0], []
    for name, predictors in models.items():
        row: dict[str, Any] = {"predictor": name, "mse": None, "spearman": None, "error_reduction": None, "note": None}
        if name in _RIVALS and name not in varying:
            row["note"] = "does not vary between these rows"
        else:
            row["mse"], row["spearman"] = held_out_fit(cells, predictors)
            row["error_reduction"] = 1 - row["mse"] / floor if floor >= PERFECT_FIT_MSE else None
        rows.append(row)
    return rows
