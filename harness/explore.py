"""The study's statistics on a user's own table. With no plan behind them, they are exploratory."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from estimators.prediction_rule import PredictionRule, judge_prediction
from estimators.profile import resolution
from estimators.roots import roots_by_depth
from harness.criteria.cells import by_cell
from harness.criteria.prediction import outcome_statistics
from harness.errors import UsageError
from harness.user_tables import NULLS, UserTable, read_table
from sampling.seeds import derive_seed

MOST_LOMO_MODELS = 200
MOST_LOMO_ROWS = 2000
_UNNAMED = "all"


def profile_file(path: Path, seed: int) -> dict[str, Any]:
    table = read_table(path, ["problem", "depth", "root", "correct"], ["model", "dataset"])
    names = {name: table.labels(name) if name in table.columns else _UNNAMED for name in ("model", "dataset")}
    frame = pd.DataFrame(
        {"problem": table.labels("problem"), "root": table.labels("root"), "correct": table.flags("correct")}
        | {"depth": pd.Series(_depths(table), dtype=object), **names}
    )
    rows = []
    for (model, dataset), cell in by_cell(frame):
        cell_seed = derive_seed(seed, "bootstrap", model, dataset)
        depths = roots_by_depth(cell)
        for depth in sorted(depths, key=lambda depth: (isinstance(depth, str), 0 if isinstance(depth, str) else depth)):
            found = resolution(depths[depth], seed=cell_seed)
            rows.append({"model": model, "dataset": dataset, "depth": depth} | asdict(found))
    return {"exploratory": True, "seed": seed, "profile": rows}


def lomo_file(path: Path, seed: int) -> dict[str, Any]:
    table = read_table(path, ["model", "dataset", "gain", "v", "difficulty", "length"], ["processbench_f1"])
    numbers = table.numbers([name for name in table.columns if name not in ("model", "dataset")])
    cells = pd.DataFrame({"model": table.labels("model"), "dataset": table.labels("dataset"), **numbers})
    if len(cells) > MOST_LOMO_ROWS or max(cells["model"].nunique(), cells["dataset"].nunique()) > MOST_LOMO_MODELS:
        raise UsageError(
            f"{path} is past the limit of {MOST_LOMO_ROWS:,} rows and {MOST_LOMO_MODELS} models or datasets. "
            "Give one row per model and dataset, not per problem."
        )
    notes = []
    if "processbench_f1" in cells and cells["processbench_f1"].nunique() <= 1:
        notes.append("processbench_f1 does not vary, so it is left out of the baseline")
        cells = cells.drop(columns="processbench_f1")
    key = [name for name in ("model", "dataset", "processbench_f1") if name in cells]
    for fault, message in (
        (cells["length"] <= 0, "length must be above 0, as its logarithm is taken. Give the mean tokens of a chain."),
        (cells.duplicated(key), f"an earlier row has the same {' and '.join(key)}. Keep one row for each."),
    ):
        if fault.any():
            raise table.problem(int(fault.argmax()), message)

    outcome = judge_prediction({"gain": cells}, PredictionRule(), seed=derive_seed(seed, "bootstrap")).outcomes["gain"]
    notes += [f"dropped for an empty value: {row.model} on {row.dataset}" for row in outcome.dropped.itertuples()]
    statistics = outcome_statistics(outcome)
    del statistics["p_holm"]
    return {"exploratory": True, "seed": seed, **statistics, "reasons": list(outcome.reasons), "notes": notes}


def _depths(table: UserTable) -> list[object]:
    """Numbers where all are numbers, so that 64 and 64.0 are one depth; otherwise labels such as 25%."""
    labels = table.labels("depth")
    if (unknown := next((row for row, label in enumerate(labels) if label.lower() in NULLS), None)) is not None:
        raise table.problem(unknown, "depth is not given. Fill it in or remove the row.")
    if any(character.isalpha() or character == "%" for label in set(labels) for character in label):
        return [int(label) if label.isdecimal() else label for label in labels]
    return [int(value) if value.is_integer() else value for value in table.numbers(["depth"])["depth"]]
