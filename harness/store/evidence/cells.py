"""What the evidence says about each cell: reference length, moderate problems and resolution profile."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import pandas as pd

from estimators.profile import resolution, variance_components
from estimators.roots import roots_by_depth
from harness.plan.schema import Plan
from sampling.seeds import derive_seed

Cell = tuple[str, str]


def by_cell(table: pd.DataFrame) -> Iterator[tuple[Cell, pd.DataFrame]]:
    for (model, dataset), rows in table.groupby(["model", "dataset"], sort=True):
        yield (str(model), str(dataset)), rows


def bootstrap_seed(plan: Plan, *purpose: str) -> int:
    return derive_seed(plan.seed, "bootstrap", *purpose)


def reference_length(chains: pd.DataFrame) -> float:
    """Mean tokens of the chains that ended by themselves, or of all if none did."""
    ended = chains[~chains["truncated"]]
    return float((ended if len(ended) else chains)["length"].mean())


def graded(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the chains on which the checker failed."""
    return rows[rows["correct"].notna()].astype({"correct": bool})


def moderate_problems(plan: Plan, screening: pd.DataFrame) -> set[str]:
    """One cell's problems whose pass rate on the screening chains is in the plan's range."""
    rates = graded(screening).groupby("problem")["correct"].mean()
    return set(rates.index[rates.between(plan.screening.min_pass_rate, plan.screening.max_pass_rate)])


def profile(plan: Plan, role: str, tree: pd.DataFrame, level: float = 0.95) -> list[dict[str, Any]]:
    """V at each depth of each cell, shallowest first. `ended` is the share of roots that were complete chains."""
    rows = []
    for (model, dataset), cell in by_cell(graded(tree)):
        seed, depths = bootstrap_seed(plan, role, model, dataset), cell.groupby("depth")
        means = depths[["length", "ended"]].mean().to_dict("index")
        offsets = cell[~cell["ended"]].groupby("depth")["offset"].mean().to_dict()  # a step's place varies
        offsets = depths["offset"].max().to_dict() | {depth: round(offset) for depth, offset in offsets.items()}
        for depth, roots in sorted(roots_by_depth(cell).items(), key=lambda item: offsets[item[0]]):
            found = resolution(roots, seed=seed, level=level, draws=plan.bootstrap_draws)
            where = {"model": model, "dataset": dataset, "depth": depth, "offset": offsets[depth]}
            rows.append(where | asdict(found) | {name: means[depth][name] for name in ("length", "ended")})
    return rows


def components(tree: pd.DataFrame) -> pd.DataFrame:
    """The parts of V for each cell, depth and problem that has them, with the mean length of its chains."""
    keys, parts, rows = ["model", "dataset", "depth", "problem"], ["pass_rate", "between", "total", "naive_between"], []
    for cell, own in by_cell(tree := graded(tree)):
        names = sorted(own["problem"].unique())
        for depth, roots in roots_by_depth(own).items():
            found = variance_components(roots)
            values = zip(names, found.usable, *(getattr(found, part).tolist() for part in parts), strict=True)
            rows += [(*cell, depth, name, *rest) for name, usable, *rest in values if usable]
    table = pd.DataFrame(rows, columns=keys + parts).astype(dict.fromkeys(keys, "str") | dict.fromkeys(parts, "float"))
    return table.join(tree.groupby(keys)["length"].mean(), keys)
