"""Power and cost as tables and sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from harness.lock.power_result import PowerResult, PowerRow
from harness.report.sheets import Sheet, named_cell
from harness.text import number, plural

VERDICTS = ("PASS", "INCONCLUSIVE", "FAIL", "NOT_TESTABLE")
_EFFECTS = {"a": "slope {:g}", "b": "Delta {:g}", "c": "V as assumed"}


def effect_in_words(criterion: str, effect: float) -> str:
    return _EFFECTS[criterion].format(effect) if effect else "V = 0" if criterion == "c" else "no effect"


def power_sheets(result: PowerResult) -> list[Sheet]:
    def line(row: PowerRow) -> list[str]:
        rates = (f"{100 * row.verdicts[word].rate:.1f} ({100 * row.verdicts[word].error:.1f})" for word in VERDICTS)  # type: ignore[index]
        return [
            effect_in_words(row.criterion, row.effect),
            "planned" * row.planned,
            str(row.models),
            str(row.problems),
            *rates,
        ]

    return [
        Sheet(
            f"Criterion {name}: % of {result.replicates:,} simulated studies (Monte Carlo error)",
            ["truth", "", "models", "problems", *VERDICTS],
            [line(row) for row in sorted(result.rows, key=lambda row: abs(row.effect)) if row.criterion == name],
        )
        for name in dict.fromkeys(row.criterion for row in result.rows)
    ]


def power_lines(result: PowerResult) -> list[str]:
    components = components_in_words(result, with_values=True)
    return [components, *planned_power_lines(result, None), *smallest_design_lines(result)]


def components_in_words(result: PowerResult, *, with_values: bool) -> str:
    origin = "as the plan states them"
    if pilot := result.pilot:
        state = "converged" if pilot.converged else "NOT CONVERGED"
        divergences = plural(pilot.divergences or 0, "divergence")
        origin = f"fitted to {pilot.plan} ({state}: R-hat {number(pilot.r_hat)}, {divergences})"
    if not with_values:
        return f"Variance components {origin}."
    values = ", ".join(f"{name} {value:.2f}" for name, value in result.components.items())
    return f"Variance components {origin}: {values}."


def smallest_design_lines(result: PowerResult) -> list[str]:
    lines = []
    for found in result.smallest:
        reach = f"no design tried reaches {result.target:.0%}"
        if found.models:
            size = f"{found.models} models and {found.problems} problems a cell"
            reach = f"the smallest design tried that reaches {result.target:.0%} has {size}"
        lines.append(f"For {found.criterion} with {effect_in_words(found.criterion, found.effect)}, {reach}.")
    return lines


def planned_power_lines(result: PowerResult, before: PowerResult | None) -> list[str]:
    was = {
        (row.criterion, row.effect): row.verdicts["PASS"].rate for row in (before.rows if before else ()) if row.planned
    }
    return [
        f"Criterion {row.criterion}, {effect_in_words(row.criterion, row.effect)}: the plan passes with a chance of "
        f"{row.verdicts['PASS'].rate:.0%}" + (f" (it was {was[key]:.0%})." if key in was else ".")
        for row in result.rows
        if row.planned and (key := (row.criterion, row.effect))[1]
    ]


def cost_sheets(cost: Mapping[str, Any]) -> list[Sheet]:
    def amounts(row: Mapping[Any, Any]) -> list[str]:
        hours = None if pd.isna(row["gpu_hours"]) else row["gpu_hours"]
        return [f"{row['tokens']:,}", f"{row['scorer_tokens']:,}", f"{row['bytes'] / 1e6:,.1f}", number(hours, 2)]

    assumed = [
        [
            *named_cell(row),
            row["length_basis"],
            row["speed_basis"],
            number(row["chain_tokens"], 0),
            number(row["tokens_per_second"], 0),
        ]
        for row in cost["assumptions"]
    ]
    header = ["tokens", "PRM tokens", "MB", "GPU-hours"]
    table = pd.DataFrame(cost["rows"]).astype({"gpu_hours": float})
    roles = table.groupby("role", sort=False).sum(numeric_only=True, skipna=False).reset_index().to_dict("records")
    by_cell = [[*named_cell(row), row["role"], *amounts(row)] for row in cost["rows"]]
    return [
        Sheet("Expected cost by cell and role", ["model", "benchmark", "role", *header], by_cell, labels=3),
        Sheet(
            "What it rests on",
            ["model", "benchmark", "length from", "speed from", "chain tokens", "tokens/s a GPU"],
            assumed,
            4,
        ),
        Sheet("Expected cost by role", ["role", *header], [[row["role"], *amounts(row)] for row in roles], labels=1),
    ]
