"""The figure behind each verdict."""

from collections.abc import Mapping
from functools import partial
from math import sqrt
from statistics import fmean
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from harness.plan.schema import Plan
from harness.report.figures.canvas import (
    LINE,
    SMALL,
    WIDTH,
    Canvas,
    Chart,
    Style,
    dots,
    dots_by_name,
    fitted,
    floats,
    inches,
    limits,
    name_rows,
    rule,
    whiskers,
)
from harness.report.sheets import Rows
from harness.report.style import GREY
from harness.text import number

_HOLLOW: Style = {"color": GREY, "marker": "o", "markerfacecolor": "white", "linestyle": "none"}
_SOLID: Style = {"color": "black", "marker": "o", "linestyle": "none"}
_PREDICTIONS = {"Baseline": "baseline", "Baseline and V": "full"}


def verdict_charts(plan: Plan, verdict: Mapping[str, Any]) -> list[Chart]:
    if not (s := verdict["statistics"]):
        return []
    if verdict["criterion"] == "b":
        return _pairs_charts(s)
    if verdict["criterion"] == "c":
        return bound_charts(s["tightness"], s["max_ratio"])
    caption = (
        "Each point is a cell (with one PRM, for a pooled outcome), predicted by a fit that saw no cell of its model; "
        "on the diagonal the prediction is "
        "exact. The baseline knows all that the full model does except V. On the right is each held-out model's error."
    )
    fits = [(name, s["outcomes"][name]) for name in dict.fromkeys([s["outcome"], *s["outcomes"]])]
    return [
        Chart("prediction", f"Predicted against realised gain ({name})", caption, partial(_prediction, plan, fit))
        for name, fit in fits
        if fit["mse_full"] is not None
    ]


def _prediction(plan: Plan, fit: Mapping[str, Any]) -> Figure:
    rows, canvas = fit["predictions"], Canvas()
    styles, held_out = dots_by_name(sorted(row["dataset"] for row in rows)), {row["model"] for row in rows}
    models = fitted((model.name for model in plan.by_family() if model.name in held_out), 1.25)
    canvas.key(styles, 0.6)
    top, side = canvas.top + 0.36, 1.8
    span = limits(row[key] for row in rows for key in ("gain", "prediction_baseline", "prediction_full"))
    for column, (title, key) in enumerate(_PREDICTIONS.items()):
        x = 0.6 + column * (side + 0.14)
        axes = canvas.panel(x, top, side, side)
        canvas.text(x, top - 0.25, title, fontweight="bold")
        axes.plot(span, span, color=GREY, linewidth=0.5)
        for dataset, style in styles.items():
            own = [row for row in rows if row["dataset"] == dataset]
            axes.plot([r[f"prediction_{key}"] for r in own], [r["gain"] for r in own], alpha=0.85, **style)
        axes.set(xlim=span, ylim=span, xlabel="predicted gain", ylabel="" if column else "realised gain")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.tick_params(labelleft=not column)
        summary = f"MSE {fit[f'mse_{key}']:.3g}, Spearman {number(fit[f'spearman_{key}'], 2)}"
        canvas.text(x, top - 0.1, summary, fontsize=SMALL, color=GREY)

    height = max(side, 0.13 * len(models))
    axes = canvas.panel(WIDTH - 1.45, top, 1.3, height)
    canvas.text(WIDTH - 1.5, top - 0.25, "By held-out model", fontweight="bold")
    errors = [
        [sqrt(fmean((r["gain"] - r[f"prediction_{key}"]) ** 2 for r in rows if r["model"] == m)) for m in models]
        for key in _PREDICTIONS.values()
    ]
    whiskers(axes, range(len(models)), list(zip(*errors, strict=True)), across=True, color=GREY)
    for index, (label, style) in enumerate({"baseline": _HOLLOW, "with V": _SOLID}.items()):
        axes.plot(errors[index], range(len(models)), **style)
        canvas.entry(WIDTH - 1.6 + 0.8 * index, top - 0.1, label, style)
    axes.set(xlim=(0, limits([0, *errors[0], *errors[1]])[1]), xlabel="root mean squared error")
    name_rows(axes, list(models.values()))
    canvas.top = top + height + 0.45
    return canvas.finish()


def _pairs_charts(statistics: Mapping[str, Any]) -> list[Chart]:
    if all(_difference(pair) is None for side in (statistics, statistics["unmatched"]) for pair in side["pairs"]):
        return []
    caption = (
        "Below 0 the RL variant settles its outcome later. Only the matched mean decides, and its bar is the 95% "
        "interval. A pair with too few matched problems has no matched point."
    )
    return [Chart("pairs", "V of RL variants against SFT variants", caption, partial(_pairs, statistics))]


def _difference(pair: Mapping[str, Any]) -> float | None:
    return None if pair["note"] or None in (pair["v_rl"], pair["v_sft"]) else float(pair["v_rl"] - pair["v_sft"])


def _pairs(statistics: Mapping[str, Any]) -> Figure:
    names, canvas = fitted((pair["name"] for pair in statistics["pairs"]), 2.9), Canvas()
    left = 0.2 + max(1.2, *map(inches, names.values()))
    sides = {"problems matched on pass rate": (statistics, dots(0)), "all problems": (statistics["unmatched"], _HOLLOW)}
    canvas.key({label: style for label, (_, style) in sides.items()}, left)
    height = 0.26 * (len(names) + 1)
    axes = canvas.panel(left, canvas.top, WIDTH - left - 0.3, height)
    for shift, (side, style) in zip((-0.16, 0.16), sides.values(), strict=True):
        found = {pair["name"]: _difference(pair) for pair in side["pairs"]}
        whiskers(axes, [len(names) + shift], [side["delta_ci"]], across=True, color=style["color"], linewidth=1.3)
        places = [place + shift for place in range(len(names) + 1)]
        axes.plot(floats([*map(found.get, names), side["delta"]]), places, markersize=4.5, **style)
    rule(axes, x=0)
    axes.set_xlabel("V(RL) - V(SFT)")
    name_rows(axes, [*names.values(), "mean over bases"])
    canvas.top += height + 0.45
    return canvas.finish()


def bound_charts(cells: Rows, max_ratio: float | None = None) -> list[Chart]:
    """With `max_ratio`, the cells are those of criterion c and have its readings."""
    if not (cells := [cell for cell in cells if cell["bound"] is not None]):
        return []
    caption = (
        "Each point is a cell: the most that keeping the best root can add to the pass rate, against what an oracle "
        "gained by it. Held-out continuations measure that fairly. Those that chose the root overstate it, which is "
        "the winner's curse." + " A cell above the dashed line on the left is flagged." * bool(max_ratio)
    )
    return [Chart("bound", "The bound against the oracle's gain", caption, partial(_bound, cells, max_ratio))]


def _bound(cells: Rows, max_ratio: float | None) -> Figure:
    readings = [(cell["reading"] if cell["readable"] else "unreadable") if max_ratio else "cell" for cell in cells]
    styles = {"cell": dots(0), "tight": dots(0), "loose": dots(1), "undetermined": dots(2), "unreadable": _HOLLOW}
    styles = {name: style for name, style in styles.items() if name in readings}
    slopes: dict[str, tuple[float, Style]] = {"bound = gain": (1, {"color": GREY, "linewidth": 0.6})}
    if max_ratio:
        slopes[f"bound = {max_ratio:g} times gain"] = max_ratio, {"color": "black", "linewidth": 0.9, "linestyle": "--"}
    canvas = Canvas()
    canvas.key(styles | {label: style for label, (_, style) in slopes.items()}, 0.6)
    gains = {"Gain on held-out continuations": "gain_held_out", "Gain on those that chose the root": "gain_same_half"}
    across = limits([0, *(cell[key] for cell in cells for key in gains.values())])
    for column, (title, key) in enumerate(gains.items()):
        axes = canvas.panel(0.6 + column * 3.3, canvas.top + 0.22, 3.1, 2.1, title)
        for slope, style in list(slopes.values())[: 2 - column]:
            axes.plot([0, 1], [0, slope], **style)
        for name, style in styles.items():
            own = [cell for cell, reading in zip(cells, readings, strict=True) if reading == name]
            axes.plot(floats(cell[key] for cell in own), [cell["bound"] for cell in own], **style)
        axes.set(xlim=across, ylim=limits([0, *(cell["bound"] for cell in cells)]))
        axes.set(xlabel="oracle's gain over the pass rate", ylabel="" if column else "single-stage bound")
        axes.tick_params(labelleft=not column)
    canvas.top += 2.6 + LINE
    return canvas.finish()
