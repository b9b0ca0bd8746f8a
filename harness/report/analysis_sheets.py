"""The tables of analysis.json."""

from collections.abc import Mapping
from typing import Any

from harness.report.sheets import Rows, Sheet, estimate, named_cell, percent
from harness.text import number


def of_analysis(analysis: Mapping[str, Any]) -> list[Sheet]:
    makers = {
        "headroom": _headroom,
        "share_captured": _share_captured,
        "capture": _capture,
        "bounds": _bounds,
        "reranking": _reranking,
    }
    return [sheet for key, make in makers.items() if analysis.get(key) for sheet in make(analysis[key]) if sheet.rows]


def _headroom(rows: Rows) -> list[Sheet]:
    measures = {"H": "gain", "H over the pass rate": "gain_over_pass_rate", "winner's curse": "winners_curse"}
    measures["pass@N headroom"] = "verifier_headroom"
    oracle = [
        [*named_cell(r), r["search"], *(estimate(r, key) for key in measures.values())]
        + [number(r[key], 0) for key in ("tokens", "probe_tokens")]
        for r in rows
        if not r["scorer"]
    ]
    in_place = [
        [
            *named_cell(r),
            r["search"],
            r["scorer"],
            estimate(r, "gain"),
            estimate(r, "shortfall"),
            percent(r["overflow_rate"]),
        ]
        for r in rows
        if r["scorer"]
    ]
    return [
        Sheet(
            "Oracle headroom H over majority vote at equal tokens, scored on the held-out half [95%]",
            ["model", "benchmark", "search", *measures, "tokens", "uncharged probe tokens"],
            oracle,
            labels=3,
        ),
        Sheet(
            "The oracle's search with a PRM in its place [95%]",
            ["model", "benchmark", "search", "PRM", "gain", "accuracy lost to the oracle", "past the context"],
            in_place,
            labels=4,
        ),
    ]


def _share_captured(rows: Rows) -> list[Sheet]:
    body = [
        [*named_cell(r), r["method"], str(r["problems"]), number(r["gain"], 2), estimate(r, "h"), estimate(r, "share")]
        for r in rows
        if r["best"] or not any(other["best"] for other in rows)
    ]
    title = "Share of H captured (n/a unless H's interval is above 0; the best method is chosen on tuning problems)"
    return [Sheet(title, ["model", "benchmark", "method", "problems", "gain", "H [95%]", "share [95%]"], body, 3)]


def _capture(rows: Rows) -> list[Sheet]:
    body = [
        [*named_cell(r), r["scorer"], r["depth"]]
        + [text for key in ("tau", "auroc") for text in (estimate(r, key), str(r[f"{key}_problems"]))]
        + [percent(r["overflow_rate"])]
        for r in rows
    ]
    header = ["model", "benchmark", "PRM", "depth", "Kendall tau", "problems", "AUROC", "problems", "past the context"]
    return [Sheet("Capture: PRM scores of roots against their held-out success [95%]", header, body, labels=4)]


def _bounds(rows: Rows) -> list[Sheet]:
    body = [
        [*named_cell(r), r["depth"], str(r["k"]), number(r["bound"]), number(r["bound_dependent"])]
        + [
            estimate(r, "gain_held_out"),
            number(r["ratio"], 1),
            number(r["gain_same_half"], 2),
            estimate(r, "winners_curse"),
        ]
        for r in rows
    ]
    header = ["model", "benchmark", "depth", "k", "bound", "Aven's", "held-out gain", "ratio", "same-half gain"]
    return [
        Sheet("Keeping the top k roots: bound and gain over the pass rate [95%]", [*header, "winner's curse"], body, 3)
    ]


def _reranking(rows: Rows) -> list[Sheet]:
    columns = {"majority": "majority", "best of n": "best_of_n", "weighted": "weighted", "pass@n": "pass_at_n"}
    body = [
        [*named_cell(r), f"{r['scorer']} ({r['aggregation']}, {r['segmentation']})", str(r["n"])]
        + [number(r[key], 2) for key in columns.values()]
        for r in rows
    ]
    return [
        Sheet("Accuracy by n, averaged over subsets of one pool", ["model", "benchmark", "PRM", "n", *columns], body, 3)
    ]
