"""The tables that people read, as text cells that a terminal and a page lay out in their own ways."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from harness.text import number, with_interval

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 2  # how many leading columns hold words rather than numbers


def _cell(row: Mapping[str, Any]) -> list[str]:
    return [row["model"], row["dataset"]]


def _depth_heading(depth: object) -> str:
    return f"{depth} tokens" if str(depth).isdigit() else str(depth)


def profile_by_depth(profile: Rows, title: str) -> Sheet:
    """One line per cell."""
    cells: dict[tuple[str, ...], dict[object, str]] = {}
    for row in profile:
        cells.setdefault(tuple(_cell(row)), {})[row["depth"]] = with_interval(row["v"], row["v_ci"])
    depths = list(dict.fromkeys(row["depth"] for row in profile))
    rows = [[*cell, *(values.get(depth, "") for depth in depths)] for cell, values in cells.items()]
    return Sheet(title, ["model", "benchmark", *map(_depth_heading, depths)], rows)


def profile_in_full(profile: Rows, title: str) -> Sheet:
    def depth(row: Mapping[str, Any]) -> str:
        exact = row.get("offset") is None or str(row["depth"]).isdigit()
        return str(row["depth"]) if exact else f"{row['depth']} ({row['offset']})"

    header = ["model", "benchmark", "depth", "p", "sigma2", "V [95%]", "naive V", "informative"]
    header += ["roots ended"] * ("ended" in profile[0] if profile else 0)
    rows = [
        [
            *_cell(row),
            depth(row),
            number(row["p"], 2),
            number(row["sigma2"], 4),
            with_interval(row["v"], row["v_ci"]),
            number(row["v_naive"], 2),
            f"{row['informative']}/{row['problems']}",
            *([f"{row['ended']:.0%}"] if "ended" in row else []),
        ]
        for row in profile
    ]
    return Sheet(title, header, rows)


def gains(rows: Rows) -> Sheet:
    header = ["model", "benchmark", "method", "accuracy", "majority", "gain [95%]", "tokens", "equal to chains"]
    return Sheet(
        "Guidance against majority vote at equal tokens (means per outcome problem)",
        header,
        [
            [
                *_cell(row),
                row["method"] + (f" ({row['tuned']})" if row["tuned"] else ""),
                number(row["accuracy"], 2),
                number(row["majority"], 2),
                with_interval(row["gain"], row["gain_ci"]),
                number(row["tokens"], 0),
                number(row["chains"], 1),
            ]
            for row in rows
        ],
        labels=3,
    )


def predictions(outcome: str, rows: Rows) -> Sheet:
    columns = {"V": "v", "gain": "gain", "predicted without V": "prediction_baseline", "with V": "prediction_full"}
    body = [[*_cell(row), *(number(row.get(key)) for key in columns.values())] for row in rows]
    return Sheet(f"Gain of {outcome}, predicted for each held-out model", ["model", "benchmark", *columns], body)


def tightness(rows: Rows) -> Sheet:
    columns = {"V": "v", "bound": "bound", "oracle gain": "gain_held_out", "same-half gain": "gain_same_half"}
    body = [
        [
            *_cell(row),
            *(number(row[key]) for key in columns.values()),
            number(row["ratio"], 1),
            (row["reading"] if row["readable"] else "unreadable") + ", flagged" * row["flagged"],
        ]
        for row in rows
    ]
    return Sheet("The bound against the oracle's gain", ["model", "benchmark", *columns, "ratio", "reading"], body)


def data_quality(units: pd.DataFrame) -> Sheet:
    keys, counts = ["model", "dataset", "role", "arm"], ["chains", "tokens", "truncated", "unparsed", "ungraded"]
    totals = units.groupby(keys, sort=False)[counts].sum().reset_index().sort_values(keys[:2], kind="stable")
    body = [[*row[:4], *(f"{count:,}" for count in row[4:])] for row in totals.itertuples(index=False)]
    return Sheet("Tokens and data quality", ["model", "benchmark", "role", "arm", *counts], body, labels=4)


def grades(rows: Rows, title: str) -> Sheet:
    words = {True: "right", False: "wrong", None: "checker failed"}
    body = [[str(r["id"])[:60], words[r["correct"]], (r["answer"] or "")[:30], r["reason"][:70]] for r in rows]
    return Sheet(title, ["id", "grade", "answer", "reason"], body, labels=4)


def lomo_lines(statistics: Mapping[str, Any]) -> list[str]:
    if statistics["mse_full"] is None:
        return []
    s = statistics
    return [
        f"held-out MSE {s['mse_baseline']:.3g} without V, {s['mse_full']:.3g} with it: error reduction "
        f"{number(s['error_reduction'])} over {s['cells']} cells of {s['models']} models",
        f"Spearman {number(s['spearman_baseline'], 2)} without V, {number(s['spearman_full'], 2)} with it; p = "
        f"{s['p_steiger']:.3g} (Steiger), {s['p_bootstrap']:.3g} (bootstrap), {s['p_signflip']:.3g} (sign flip)",
    ]


def estimate_lines(verdict: Mapping[str, Any]) -> list[str]:
    """The figures that belong beside a verdict, whatever it is."""
    s = verdict["statistics"]
    if verdict["criterion"] == "a":
        return [f"{s['outcome']}: {line}" for line in lomo_lines(s)]
    values = sorted(row["v"] for row in s["tightness"] if row["v"] is not None)
    spread = f"V from {number(values[0], 2)} to {number(values[-1], 2)}" if values else "V undefined"
    return [
        f"{s['readable']} of {s['planned_cells']} cells readable, {s['flagged']} flagged; "
        f"m = {s['continuations']}, {spread}"
    ]


def of_verdict(verdict: Mapping[str, Any]) -> list[Sheet]:
    s = verdict["statistics"]
    if verdict["criterion"] == "c":
        return [tightness(s["tightness"]), profile_in_full(s["profile"], "V by depth on the oracle's tree")]
    held_out = [predictions(name, outcome["predictions"]) for name, outcome in s["outcomes"].items()]
    return [profile_in_full(s["profile"], "V by depth on the predictor problems"), gains(s["gains"]), *held_out]
