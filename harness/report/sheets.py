"""The tables that people read, as text cells that a terminal and a page lay out in their own ways."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.text import number, plural, printable, with_interval

Rows = Sequence[Mapping[str, Any]]


@dataclass(frozen=True, slots=True)
class Sheet:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 2  # how many leading columns hold words rather than numbers
    name: str = ""  # the stem of its files, where a report exports it


def named_cell(row: Mapping[str, Any]) -> list[str]:
    return [row["model"], row["dataset"]]


def estimate(row: Mapping[str, Any], key: str) -> str:
    return with_interval(row[key], row[f"{key}_ci"])


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"


def three_digits(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3g}"


def _depth_heading(depth: object) -> str:
    return f"{depth} tokens" if str(depth).isdigit() else str(depth)


def profile_by_depth(profile: Rows, title: str) -> Sheet:
    """One line per cell."""
    cells: dict[tuple[str, ...], dict[object, str]] = {}
    for row in profile:
        cells.setdefault(tuple(named_cell(row)), {})[row["depth"]] = estimate(row, "v")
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
            *named_cell(row),
            depth(row),
            number(row["p"], 2),
            number(row["sigma2"], 4),
            estimate(row, "v"),
            number(row["v_naive"], 2),
            f"{row['informative']}/{row['problems']}",
            *([percent(row["ended"])] if "ended" in row else []),
        ]
        for row in profile
    ]
    return Sheet(title, header, rows, name="profile")


def gains(rows: Rows) -> Sheet:
    header = ["accuracy", "majority", "gain", "over the pass rate", "pass@N headroom", "tokens", "equal to chains"]
    body = [
        [
            *named_cell(row),
            row["method"] + (f" ({row['tuned']})" if row["tuned"] else ""),
            *(number(row[key], 2) for key in ("accuracy", "majority")),
            *(estimate(row, key) for key in ("gain", "gain_over_pass_rate", "verifier_headroom")),
            number(row["tokens"], 0),
            number(row["chains"], 1),
        ]
        for row in rows
    ]
    title = "Guidance against majority vote at equal tokens, per outcome problem [95%]"
    return Sheet(title, ["model", "benchmark", "method", *header], body, 3, "gains")


def prm_costs(rows: Rows) -> Sheet:
    body = [
        [
            *named_cell(row),
            row["method"],
            *(number(row[key], 0) for key in ("scorer_inputs", "scorer_tokens", "charged_tokens")),
        ]
        + [estimate(row, "charged_gain"), percent(row["overflow_rate"])]
        for row in rows
        if row["scorer"]
    ]
    header = [
        "model",
        "benchmark",
        "method",
        "PRM inputs",
        "with shared prefixes once",
        "tokens with the PRM's",
        "gain at those",
        "past the context",
    ]
    title = "With the PRM's tokens charged by model size [95%] (n/a: a size is unknown, or past baseline_limit)"
    return Sheet(title, header, body, 3, "prm-costs")


def rivals(outcome: str, rows: Rows) -> Sheet:
    names = {"dataset": "none", "difficulty": "p(1-p)", "v": "V", "v_naive": "naive V", "pass_rate": "pass rate"}
    names |= {"processbench_f1": "ProcessBench F1", "entropy": "answer entropy", "length": "chain length"}
    names |= {"rivals": "all rivals", "rivals+v": "all rivals and V"}
    body = [
        [names[row["predictor"]], row["note"] or "", three_digits(row["mse"])]
        + [number(row["error_reduction"]), number(row["spearman"], 2)]
        for row in rows
    ]
    title = f"Rival predictors of the gain of {outcome}, each with the dataset indicators (they decide nothing)"
    return Sheet(title, ["predictor", "note", "held-out MSE", "error reduction", "Spearman"], body, name="rivals")


def predictions(outcome: str, rows: Rows) -> Sheet:
    columns = {"V": "v", "gain": "gain", "predicted without V": "prediction_baseline", "with V": "prediction_full"}
    body = [[*named_cell(r), r["method"], *(number(r.get(key)) for key in columns.values())] for r in rows]
    title = f"Gain of {outcome}, predicted for each held-out model"
    return Sheet(title, ["model", "benchmark", "method", *columns], body, 3, "predictions")


def pairs(rows: Rows, which: str) -> Sheet:
    columns = {"V, SFT": "v_sft", "V, RL": "v_rl", "pass rate, SFT": "pass_rate_sft", "pass rate, RL": "pass_rate_rl"}
    body = [[r["base"], r["name"], str(r["matched"]), *(number(r[key]) for key in columns.values())] for r in rows]
    return Sheet(f"Pairs on {which} problems", ["base", "pair", "problems", *columns], body, name=f"pairs-{which}")


def tightness(rows: Rows) -> Sheet:
    columns = {"V": "v", "bound": "bound", "oracle gain": "gain_held_out", "same-half gain": "gain_same_half"}
    body = [
        [
            *named_cell(row),
            *(number(row[key]) for key in columns.values()),
            number(row["ratio"], 1),
            (row["reading"] if row["readable"] else "unreadable") + ", flagged" * row["flagged"],
        ]
        for row in rows
    ]
    header = ["model", "benchmark", *columns, "ratio", "reading"]
    return Sheet("The bound against the oracle's gain", header, body, name="tightness")


def grades(rows: Rows, title: str) -> Sheet:
    words = {True: "right", False: "wrong", None: "checker failed"}
    body = [[str(r["id"])[:60], words[r["correct"]], (r["answer"] or "")[:30], r["reason"][:70]] for r in rows]
    return Sheet(title, ["id", "grade", "answer", "reason"], body, labels=4)


def counted(statistics: Mapping[str, Any]) -> str:
    """What a verdict's `cells` counts."""
    return "pairs of a cell and a PRM" if statistics.get("outcome") == "pooled" else "cells"


def lomo_lines(statistics: Mapping[str, Any]) -> list[str]:
    if statistics["mse_full"] is None:
        return []
    s = statistics
    return [
        f"held-out MSE {s['mse_baseline']:.3g} without V, {s['mse_full']:.3g} with it: error reduction "
        f"{number(s['error_reduction'])} over {s['cells']} {counted(s)} of {s['models']} models",
        f"Spearman {number(s['spearman_baseline'], 2)} without V, {number(s['spearman_full'], 2)} with it; p = "
        f"{s['p_steiger']:.3g} (Steiger), {s['p_bootstrap']:.3g} (bootstrap), {s['p_signflip']:.3g} (sign flip)",
    ]


def key_figure(verdict: Mapping[str, Any]) -> str:
    """The number that every release's report gives beside a verdict, in this form."""
    key = {"a": "error_reduction", "b": "delta", "c": "p_simes"}[verdict["criterion"]]
    return number(verdict["statistics"].get(key))


def key_estimate(verdict: Mapping[str, Any]) -> str:
    figure, reason = key_figure(verdict), str(verdict["reasons"][0])
    if figure == "n/a":
        return f"n/a: {reason}"
    return (f"{reason}. " if verdict["verdict"] == "NOT_TESTABLE" else "") + _estimate_in_words(verdict, figure)


def _estimate_in_words(verdict: Mapping[str, Any], figure: str) -> str:
    s = verdict["statistics"]
    if verdict["criterion"] == "a":
        p, name = {test: s[f"p_{test}"] for test in ("steiger", "bootstrap", "signflip")}, "p"
        if len(s["outcomes"]) > 1 and verdict["verdict"] != "NOT_TESTABLE":
            p, name = s["outcomes"][s["outcome"]]["p_holm"], "Holm-adjusted p"
        tests = f"{p['steiger']:.2g} (Steiger), {p['bootstrap']:.2g} (bootstrap), {p['signflip']:.2g} (sign flip)"
        outcome = "pooled over PRMs" if s["outcome"] == "pooled" else f"for {s['outcome']}"
        slope = f"slope {number(s['slope'], 2)}" + ", against the claim" * ((s["slope"] or 0) < 0)
        return f"Error reduction {figure} {outcome}; {slope}; {name} = {tests}"
    if verdict["criterion"] == "b":
        return f"V(RL) - V(SFT) = {with_interval(s['delta'], s['delta_ci'], 3)} over {plural(s['bases'], 'base')}"
    return f"{s['readable']} of {s['planned_cells']} cells readable, {s['flagged']} flagged; Simes p = {figure}"


def estimate_lines(verdict: Mapping[str, Any]) -> list[str]:
    """The figures that belong beside a verdict, whatever it is."""
    if not (s := verdict["statistics"]):
        return []
    if verdict["criterion"] == "a":
        return [f"{s['outcome']}: {line}" for line in lomo_lines(s)]
    if verdict["criterion"] == "b":
        matched, unmatched = (with_interval(each["delta"], each["delta_ci"], 3) for each in (s, s["unmatched"]))
        return [
            f"V(RL) - V(SFT) is {matched} on matched problems and {unmatched} on all, over {plural(s['bases'], 'base')}"
        ]
    values = sorted(row["v"] for row in s["tightness"] if row["v"] is not None)
    spread = f"V from {number(values[0], 2)} to {number(values[-1], 2)}" if values else "V undefined"
    return [
        f"{s['readable']} of {s['planned_cells']} cells readable, {s['flagged']} flagged; "
        f"m = {s['continuations']}, {spread}"
    ]


def verdict_lines(verdict: Mapping[str, Any]) -> list[str]:
    """A verdict's reasons, its figures and, for a FAIL, its consequence."""
    lines = [*verdict["reasons"], *estimate_lines(verdict)]
    if verdict["consequence_applies"]:
        lines.append(f"consequence: {verdict['consequence']}")
    return [printable(line) for line in lines]


def of_verdict(verdict: Mapping[str, Any]) -> list[Sheet]:
    if not (s := verdict["statistics"]):
        return []
    if verdict["criterion"] == "b":
        return [pairs(s["pairs"], "matched"), pairs(s["unmatched"]["pairs"], "all")] if s["pairs"] else []
    if verdict["criterion"] == "c":
        return [tightness(s["tightness"]), profile_in_full(s["profile"], "V by depth on the oracle's tree")]
    found = []
    for name in dict.fromkeys([s["outcome"], *s["outcomes"]]):
        found += [predictions(name, s["outcomes"][name]["predictions"]), rivals(name, s["outcomes"][name]["rivals"])]
    return [*found, profile_in_full(s["profile"], "V by depth on the predictor problems")]
