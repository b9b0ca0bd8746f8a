"""The tables of analysis.json."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from harness.report.sheets import Rows, Sheet, estimate, named_cell, percent, profile_by_depth, three_digits
from harness.text import number, with_interval


def of_analysis(analysis: Mapping[str, Any], *keys: str) -> list[Sheet]:
    """The tables of those of `keys` that it holds, named after them."""
    makers: dict[str, Callable[[Any], list[Sheet]]] = {
        "families": _families,
        "headroom": _headroom,
        "share_captured": _share_captured,
        "capture": _capture,
        "bounds": _bounds,
        "reranking": _reranking,
        "consistency": _consistency,
        "decomposition": _decomposition,
        "gaussian": _gaussian,
        "curves": _curves,
        "ablations": _ablations,
    }
    found = [(key, sheet) for key in keys if analysis.get(key) for sheet in makers[key](analysis[key])]
    return [replace(sheet, name=sheet.name or key.replace("_", "-")) for key, sheet in found]


def atlas(rows: Rows) -> list[Sheet]:
    sheets = []
    for tree in dict.fromkeys(row["tree"] for row in rows):
        own = [row | {"dataset": row["model"], "model": row["base"]} for row in map(dict, rows) if row["tree"] == tree]
        regimes = {row["dataset"]: row["regime"] or "" for row in own}
        wide = profile_by_depth(own, "")
        body = [[*line[:2], regimes[line[1]], *line[2:]] for line in wide.rows]
        title = f"V by family, regime and depth on the {tree} tree, benchmarks pooled [95%]"
        sheets.append(Sheet(title, ["base", "model", "regime", *wide.header[2:]], body, 3, f"atlas-{tree}"))
    return sheets


def review_sheet(review: Mapping[str, Any]) -> Sheet:
    words = {True: "yes", False: "no", None: "n/a"}
    body = [
        [*named_cell(r), estimate(r, "v"), estimate(r, "checkup_v"), number(r["bound"]), estimate(r, "gain_held_out")]
        + [words[r[key]] for key in ("stable", "bound_holds", "agrees")]
        for r in review["cells"]
    ]
    header = ["model", "benchmark", "V", "checkup's V", "bound", "oracle gain", "stable", "bound holds", "agrees"]
    return Sheet(f"The pilot's cells at {review['depth']} [95%]", header, body, name="pilot")


def _families(rows: Rows) -> list[Sheet]:
    body = [
        [r["base"], f"{r['second']} - {r['first']}", r["depth"]]
        + [text for side in ("matched", "unmatched") for text in (str(r[side]["problems"]), estimate(r[side], "delta"))]
        for r in rows
    ]
    header = ["base", "variants", "depth", "matched problems", "matched difference", "all problems", "difference"]
    return [Sheet("Differences in V within each family [95%]", header, body, labels=3)]


def _consistency(found: Mapping[str, Any]) -> list[Sheet]:
    figures = [number(found[key]) for key in ("coef_v", "lrt", "partial_r2")]
    figures += [three_digits(found["p"]), str(found["rows"])]
    title = "Mixed model of a problem's H on its V (agreement is close to built in)"
    header = ["reading", "note", "coefficient of V", "likelihood ratio", "partial R2", "p", "problems"]
    return [Sheet(title, header, [[found["reading"] or "n/a", found["note"] or "", *figures]])]


def _decomposition(fits: Rows) -> list[Sheet]:
    body = [
        [fit["method"], term["term"], fit["note"] or "", number(term["estimate"]), number(term["se"])]
        + [number(term["df"], 1), three_digits(term["p"]), str(fit["rows"])]
        for fit in fits
        for term in fit["coefficients"] or [{"term": ""} | dict.fromkeys(("estimate", "se", "df", "p"))]
    ]
    header = ["method", "term", "note", "estimate", "CR2 error", "df", "p", "cells"]
    return [Sheet("gain ~ H + capture + H:capture, with errors clustered by model", header, body, labels=3)]


def _gaussian(found: Mapping[str, Any]) -> list[Sheet]:
    body = [
        [*named_cell(r), r["scorer"], *(number(r[key]) for key in ("p", "auroc", "gain", "gaussian_gain"))]
        for r in found["points"]
    ]
    header = ["model", "benchmark", "PRM", "pass rate of equal p(1-p)", "AUROC", "measured", "Gaussian model"]
    return [Sheet("Gain over the pass rate from keeping a PRM's best root", header, body, labels=3)]


def _curves(points: Rows) -> list[Sheet]:
    def spread(found: Mapping[str, Any], optimistic: bool = False) -> str:
        if found["median"] is None:
            return "n/a"
        return with_interval(found["median"], (found["low"], found["high"])) + " (o)" * optimistic

    body = [
        [r["tree"], str(r["problems"] or "all"), str(r["roots"]), str(r["continuations"])]
        + [spread(r["sd"]), spread(r["spearman_disjoint"])]
        + [spread(r[key], r["optimistic"]) for key in ("rmse", "spearman_full")]
        + [spread(r["spearman_gain"], r["shares_outcome_problems"])]
        for r in points
    ]
    header = ["tree", "problems", "R", "m", "SD of V", "Spearman, two samples", "RMSE", "with full V", "with gain"]
    title = "Stability and fidelity of smaller checkups: median [5-95%]; (o) is optimistic, as the sides share problems"
    return [Sheet(title, header, body, labels=1)]


def _ablations(found: Mapping[str, Any]) -> list[Sheet]:
    body = [
        [r["ablation"], r["variant"], r["measure"], str(r["cells"]), number(r["mean"])]
        + ["" if r[key] is None else number(r[key], 2) for key in ("spearman_planned", "spearman_gain")]
        for r in found["rows"]
    ]
    header = ["ablation", "variant", "measure", "cells or pairs", "average", "Spearman with the plan's", "with gain"]
    missing = [[row["ablation"], row["needs"]] for row in found["missing"]]
    return [
        Sheet("Ablations", header, body, 3),
        Sheet("Ablations that this plan lacks", ["ablation", "needs"], missing, name="ablations-missing"),
    ]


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
            name="headroom-with-prms",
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
    header = ["model", "benchmark", "PRM", "depth", "Kendall tau", "problems with a tau", "AUROC"]
    header += ["problems with an AUROC", "past the context"]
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
