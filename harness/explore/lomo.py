"""`harness lomo`: criterion a's leave-one-model-out test on a user's own table of cells."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from estimators.prediction_rule import PredictionRule, judge_prediction
from harness.errors import UsageError
from harness.explore.profile import CELL_COLUMNS
from harness.plan.inputs.user_columns import UserTable
from harness.plan.inputs.user_tables import read_table
from harness.verdict.criteria.prediction import outcome_statistics, with_predictions
from harness.verdict.criteria.statistics import OutcomeStatistics
from sampling.benchmarks.layouts import named
from sampling.seeds import derive_seed

MOST_LOMO_MODELS = 200
MOST_LOMO_ROWS = 2000


@dataclass(frozen=True, slots=True, kw_only=True)
class LomoResult:
    seed: int
    statistics: OutcomeStatistics
    cells: pd.DataFrame  # the user's, with their held-out predictions
    reasons: list[str]
    notes: list[str]

    def to_json(self) -> dict[str, Any]:
        figures = self.statistics.model_dump(exclude={"p_holm", "rivals"})
        figures["predictions"] = self.cells.to_dict("records")  # with the columns in the order in which they were read
        return {"exploratory": True, "seed": self.seed, **figures, "reasons": self.reasons, "notes": self.notes}


def lomo_file(path: Path, seed: int) -> LomoResult:
    table = read_table(path, CELL_COLUMNS | named("gain", "v", "difficulty", "length"), named("processbench_f1"))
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
    _require_plausible(table, cells)

    outcome = judge_prediction({"gain": cells}, PredictionRule(), seed=derive_seed(seed, "bootstrap")).outcomes["gain"]
    notes += [f"dropped for an empty value: {row.model} on {row.dataset}" for row in outcome.dropped.itertuples()]
    return LomoResult(
        seed=seed,
        statistics=outcome_statistics(outcome, rivals=[]),
        cells=with_predictions(outcome),
        reasons=list(outcome.reasons),
        notes=notes,
    )


def _require_plausible(table: UserTable, cells: pd.DataFrame) -> None:
    """Refuse a value that cannot be what its column holds, or a cell given twice, naming the first such row."""

    def refuse(faulty: "pd.Series[bool]", message: str) -> None:
        if faulty.any():
            raise table.problem(int(faulty.argmax()), message)

    refuse(cells["length"] <= 0, "length must be above 0, as its logarithm is taken. Give the mean tokens of a chain.")
    refuse(cells["v"].abs() > 1 + 1e-9, "v is a share and cannot exceed 1. Write 0.36, not 36.")
    refuse((cells["difficulty"] < 0) | (cells["difficulty"] > 0.25 + 1e-3), "difficulty is p(1-p), from 0 to 0.25.")
    key = [name for name in ("model", "dataset", "processbench_f1") if name in cells]
    refuse(cells.duplicated(key), f"an earlier row has the same {' and '.join(key)}. Keep one row for each.")
