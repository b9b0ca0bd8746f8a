"""The study's statistics on a user's own table. With no plan behind them, they are exploratory."""

import re
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from estimators.prediction_rule import PredictionRule, judge_prediction
from estimators.profile import resolution
from estimators.roots import roots_by_depth
from harness.errors import UsageError, suggestion
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import read_lock
from harness.lock.matching import locked_name
from harness.lock.units import TREE_ROLES, planned_units
from harness.plan.inputs.user_columns import NULLS, UserTable
from harness.plan.inputs.user_tables import read_table, table_of_frame
from harness.plan.study import Study
from harness.store.evidence.cells import by_cell, graded
from harness.store.evidence.tabulate import tabulate
from harness.store.store import Store
from harness.verdict.criteria.prediction import outcome_statistics
from sampling.benchmarks.cells import text_of
from sampling.benchmarks.layouts import named
from sampling.checkers.catalogue import CHECKERS, open_checker
from sampling.checkers.protocol import Grade
from sampling.depths import Depth
from sampling.seeds import derive_seed

MOST_LOMO_MODELS = 200
MOST_LOMO_ROWS = 2000
_UNNAMED = "all"
_NAME_OR_UNIT = re.compile(r"%|(?!(?<=\d)[eE][-+]?\d+$)[^\W\d_]")  # any letter but that of 6.4E+01
_CELL = {"model": ("model", "model_name", "model_id", "policy"), "dataset": ("dataset", "benchmark", "dataset_name")}
PROFILE_COLUMNS = {"problem": ("problem", "problem_id"), **named("depth", "root", "correct")}, _CELL


def grade_file(path: Path, *, unsafe_no_sandbox: bool) -> dict[str, Any]:
    table = read_table(path, named("id", "checker", "gold", "response"), {})
    groups: dict[tuple[str, str], list[int]] = {}
    for row, (name, gold) in enumerate(zip(table.labels("checker"), table.columns["gold"], strict=True)):
        if name.lower() not in CHECKERS:
            raise table.problem(row, f"there is no checker {name[:40]!r}; {suggestion(name, CHECKERS)}")
        groups.setdefault((name.lower(), text_of(gold)), []).append(row)
    ids = [
        raw if type(raw) is int else label for raw, label in zip(table.columns["id"], table.labels("id"), strict=True)
    ]

    grades: dict[int, Grade] = {}
    with ExitStack() as stack:
        checkers = {
            name: stack.enter_context(closing(open_checker(name, unsafe_no_sandbox=unsafe_no_sandbox)))
            for name in {name for name, _ in groups}
        }
        for (name, gold), rows in groups.items():
            try:
                checkers[name].validate_gold(gold)
            except ValueError as error:
                raise table.problem(rows[0], f"gold does not suit the {name} checker: {error}") from error
        for (name, gold), rows in groups.items():
            responses = [text_of(table.columns["response"][row]) for row in rows]
            grades.update(zip(rows, checkers[name].grade(gold, responses), strict=True))
    return {
        "exploratory": True,
        "correct": sum(grade.correct is True for grade in grades.values()),
        "failed": sum(grade.correct is None for grade in grades.values()),
        "rows": [{"id": identifier} | asdict(grades[row]) for row, identifier in enumerate(ids)],
    }


def profile_file(path: Path, seed: int) -> dict[str, Any]:
    if path.is_dir() and path.resolve().parent.name == "runs":
        return profile_table(table_of_frame(_stored_trees(path.resolve()), *PROFILE_COLUMNS), seed)
    return profile_table(read_table(path, *PROFILE_COLUMNS), seed)


def _stored_trees(runs: Path) -> pd.DataFrame:
    """The complete units of a study's trees so far, each benchmark named with its tree."""
    ledger = Ledger.read(Study.around(runs))
    store = Store(ledger.study, read_lock(ledger, locked_name(ledger, runs.name)), {})
    done = [unit for unit in planned_units(store.lock) if not store.missing(unit)]
    trees = {
        role: tabulate(store, role, [u for u in done if u.role == role])["outcomes"].to_pandas() for role in TREE_ROLES
    }
    rows = graded(
        pd.concat(
            [tree.assign(dataset=tree["dataset"] + f" ({role})") for role, tree in trees.items()], ignore_index=True
        )
    )
    if rows.empty:
        raise UsageError(f"runs/{runs.name} has no complete unit of a tree yet. See `harness status`.")
    return rows


def profile_table(table: UserTable, seed: int) -> dict[str, Any]:
    names = {name: table.labels(name) if name in table.columns else _UNNAMED for name in ("model", "dataset")}
    frame = pd.DataFrame(
        {"problem": table.labels("problem"), "root": table.labels("root"), "correct": table.flags("correct")}
        | {"depth": pd.Series(_depths(table), dtype=object), **names}
    )
    rows = []
    for (model, dataset), cell in by_cell(frame):
        cell_seed = derive_seed(seed, "bootstrap", model, dataset)
        depths = roots_by_depth(cell)
        for depth in sorted(depths, key=_depth_order):
            found = resolution(depths[depth], seed=cell_seed)
            rows.append({"model": model, "dataset": dataset, "depth": depth} | asdict(found))
    return {"exploratory": True, "seed": seed, "profile": rows}


def lomo_file(path: Path, seed: int) -> dict[str, Any]:
    table = read_table(path, _CELL | named("gain", "v", "difficulty", "length"), named("processbench_f1"))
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
        (cells["v"].abs() > 1 + 1e-9, "v is a share and cannot exceed 1. Write 0.36, not 36."),
        ((cells["difficulty"] < 0) | (cells["difficulty"] > 0.25 + 1e-3), "difficulty is p(1-p), from 0 to 0.25."),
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
    if not any(map(_NAME_OR_UNIT.search, set(labels))):
        return [int(value) if value.is_integer() else value for value in table.numbers(["depth"])["depth"]]
    if not any(label[0].isdigit() for label in set(labels)):
        return list(labels)  # all are names, such as early and late
    known: dict[str, object] = {}
    for row, label in enumerate(labels):
        if label not in known:
            try:
                depth = Depth.parse(label)
            except ValueError as error:
                raise table.problem(row, f"depth is {label[:40]!r}; {error}.") from error
            known[label] = int(depth.amount) if depth.unit == "tokens" else str(depth)
    return [known[label] for label in labels]


def _depth_order(depth: Any) -> tuple[object, ...]:
    if not isinstance(depth, str):
        return 0, depth
    return (1, Depth.parse(depth)) if depth[0].isdigit() else (2,)
