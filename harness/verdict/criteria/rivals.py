"""Other cheap predictors of gain, tested as V is. They decide nothing."""

import numpy as np
import pandas as pd

from estimators.lomo import CONSTANT_SD, PERFECT_FIT_MSE, held_out_fit
from harness.verdict.criteria.statistics import RivalRow

_RIVALS = ("processbench_f1", "pass_rate", "entropy", "length", "difficulty", "v_naive")


def rival_predictors(cells: pd.DataFrame) -> list[RivalRow]:
    """Test each rival alone, then all together without and with V. Every fit has the dataset indicators."""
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
    floor = held_out_fit(cells, [])[0]
    rows = []
    for name, predictors in models.items():
        if name in _RIVALS and name not in varying:
            note = "does not vary between these rows"
            rows.append(RivalRow(predictor=name, mse=None, spearman=None, error_reduction=None, note=note))
        else:
            mse, spearman = held_out_fit(cells, predictors)
            reduction = 1 - mse / floor if floor >= PERFECT_FIT_MSE else None
            rows.append(RivalRow(predictor=name, mse=mse, spearman=spearman, error_reduction=reduction, note=None))
    return rows
