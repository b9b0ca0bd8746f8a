"""The figure behind each verdict."""

from collections.abc import Sequence
from functools import partial
from math import sqrt
from statistics import fmean
from typing import NamedTuple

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
from harness.report.sheets import three_digits
from harness.report.style import GREY
from harness.text import number
from harness.verdict.criteria.document import VerdictDocument
from harness.verdict.criteria.statistics import OutcomeStatistics, PairsStatistics, PredictionRow, PredictionStatistics

_HOLLOW: Style = {"color": GREY, "marker": "o", "markerfacecolor": "white", "linestyle": "none"}
_SOLID: Style = {"color": "black", "marker": "o", "linestyle": "none"}


class BoundPoint(NamedTuple):
    """One cell in the figure of the bound."""

    bound: float
    gain_held_out: float | None
    gain_same_half: float | None
    reading: str = "cell"  # criterion c's, where the plan has that criterion


class _Fit(NamedTuple):
    """One of the two fits of criterion a: without V, or with it."""

    title: str
    predicted: list[float]  # for each cell
    mse: float | None
    spearman: float | None


def verdict_charts(plan: Plan, verdict: VerdictDocument) -> list[Chart]:
    statistics = verdict.statistics
    if statistics is None:
        return []
    if isinstance(statistics, PredictionStatistics):
        return _prediction_charts(plan, statistics)
    if isinstance(statistics, PairsStatistics):
        return _pairs_charts(statistics)
    cells = [
        BoundPoint(
            bound=row.bound,
            gain_held_out=row.gain_held_out,
            gain_same_half=row.gain_same_half,
            reading=row.shown_reading,
        )
        for row in statistics.tightness
        if row.bound is not None
    ]
    return bound_charts(cells, statistics.max_ratio)


def _prediction_charts(plan: Plan, statistics: PredictionStatistics) -> list[Chart]:
    caption = (
        "Each point is a cell (with one PRM, for a pooled outcome), predicted by a fit that saw no cell of its model; "
        "on the diagonal the prediction is "
        "exact. The baseline knows all that the full model does except V. On the right is each held-out model's error."
    )
    return [
        Chart("prediction", f"Predicted against realised gain ({name})", caption, partial(_prediction, plan, outcome))
        for name, outcome in statistics.deciding_first.items()
        if outcome.mse_full is not None
    ]


def _prediction(plan: Plan, outcome: OutcomeStatistics) -> Figure:
    rows = outcome.predictions
    baseline = _Fit(
        title="Baseline",
        predicted=floats(row.prediction_baseline for row in rows).tolist(),
        mse=outcome.mse_baseline,
        spearman=outcome.spearman_baseline,
    )
    full = _Fit(
        title="Baseline and V",
        predicted=floats(row.prediction_full for row in rows).tolist(),
        mse=outcome.mse_full,
        spearman=outcome.spearman_full,
    )
    canvas = Canvas()
    styles = dots_by_name(sorted(row.dataset for row in rows))
    held_out = {row.model for row in rows}
    models = fitted((model.name for model in plan.by_family() if model.name in held_out), 1.25)
    canvas.key(styles, 0.6)
    top = canvas.top + 0.36
    side = 1.8
    span = limits([*(row.gain for row in rows), *baseline.predicted, *full.predicted])
    for column, fit in enumerate((baseline, full)):
        x = 0.6 + column * (side + 0.14)
        axes = canvas.panel(x, top, side, side)
        canvas.text(x, top - 0.25, fit.title, fontweight="bold")
        axes.plot(span, span, color=GREY, linewidth=0.5)
        for dataset, style in styles.items():
            own = [index for index, row in enumerate(rows) if row.dataset == dataset]
            axes.plot([fit.predicted[index] for index in own], [rows[index].gain for index in own], alpha=0.85, **style)
        axes.set(xlim=span, ylim=span, xlabel="predicted gain", ylabel="" if column else "realised gain")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        axes.tick_params(labelleft=not column)
        summary = f"MSE {three_digits(fit.mse)}, Spearman {number(fit.spearman, 2)}"
        canvas.text(x, top - 0.1, summary, fontsize=SMALL, color=GREY)

    height = max(side, 0.13 * len(models))
    axes = canvas.panel(WIDTH - 1.45, top, 1.3, height)
    canvas.text(WIDTH - 1.5, top - 0.25, "By held-out model", fontweight="bold")
    errors = [[_held_out_error(rows, fit, model) for model in models] for fit in (baseline, full)]
    whiskers(axes, range(len(models)), list(zip(*errors, strict=True)), across=True, color=GREY)
    for index, (label, style) in enumerate({"baseline": _HOLLOW, "with V": _SOLID}.items()):
        axes.plot(errors[index], range(len(models)), **style)
        canvas.entry(WIDTH - 1.6 + 0.8 * index, top - 0.1, label, style)
    axes.set(xlim=(0, limits([0, *errors[0], *errors[1]])[1]), xlabel="root mean squared error")
    name_rows(axes, list(models.values()))
    canvas.top = top + height + 0.45
    return canvas.finish()


def _held_out_error(rows: Sequence[PredictionRow], fit: _Fit, model: str) -> float:
    """The root mean squared error of a fit's predictions for one model's cells."""
    cells = zip(rows, fit.predicted, strict=True)
    return sqrt(fmean((row.gain - predicted) ** 2 for row, predicted in cells if row.model == model))


def _pairs_charts(statistics: PairsStatistics) -> list[Chart]:
    if all(pair.difference is None for pair in statistics.pairs + statistics.unmatched.pairs):
        return []
    caption = (
        "Below 0 the RL variant settles its outcome later. Only the matched mean decides, and its bar is the 95% "
        "interval. A pair with too few matched problems has no matched point."
    )
    return [Chart("pairs", "V of RL variants against SFT variants", caption, partial(_pairs, statistics))]


def _pairs(statistics: PairsStatistics) -> Figure:
    names = fitted((pair.name for pair in statistics.pairs), 2.9)
    canvas = Canvas()
    left = 0.2 + max(1.2, *map(inches, names.values()))
    canvas.key({"problems matched on pass rate": dots(0), "all problems": _HOLLOW}, left)
    height = 0.26 * (len(names) + 1)
    axes = canvas.panel(left, canvas.top, WIDTH - left - 0.3, height)
    for shift, side, style in ((-0.16, statistics, dots(0)), (0.16, statistics.unmatched, _HOLLOW)):
        found = {pair.name: pair.difference for pair in side.pairs}
        whiskers(axes, [len(names) + shift], [side.delta_ci], across=True, color=style["color"], linewidth=1.3)
        places = [place + shift for place in range(len(names) + 1)]
        axes.plot(floats([*map(found.get, names), side.delta]), places, markersize=4.5, **style)
    rule(axes, x=0)
    axes.set_xlabel("V(RL) - V(SFT)")
    name_rows(axes, [*names.values(), "mean over bases"])
    canvas.top += height + 0.45
    return canvas.finish()


def bound_charts(cells: Sequence[BoundPoint], max_ratio: float | None = None) -> list[Chart]:
    """Chart each cell's bound against the oracle's gain. Criterion c's `max_ratio` adds the line that flags a cell."""
    if not cells:
        return []
    caption = (
        "Each point is a cell: the most that keeping the best root can add to the pass rate, against what an oracle "
        "gained by it. Held-out continuations measure that fairly. Those that chose the root overstate it, which is "
        "the winner's curse."
    )
    if max_ratio:
        caption += " A cell above the dashed line on the left is flagged."
    return [Chart("bound", "The bound against the oracle's gain", caption, partial(_bound, cells, max_ratio))]


def _bound(cells: Sequence[BoundPoint], max_ratio: float | None) -> Figure:
    readings = {cell.reading for cell in cells}
    styles = {"cell": dots(0), "tight": dots(0), "loose": dots(1), "undetermined": dots(2), "unreadable": _HOLLOW}
    styles = {name: style for name, style in styles.items() if name in readings}
    slopes: dict[str, tuple[float, Style]] = {"bound = gain": (1, {"color": GREY, "linewidth": 0.6})}
    if max_ratio:
        slopes[f"bound = {max_ratio:g} times gain"] = max_ratio, {"color": "black", "linewidth": 0.9, "linestyle": "--"}
    canvas = Canvas()
    canvas.key(styles | {label: style for label, (_, style) in slopes.items()}, 0.6)
    held_out = [cell.gain_held_out for cell in cells]
    same_half = [cell.gain_same_half for cell in cells]
    panels = {"Gain on held-out continuations": held_out, "Gain on those that chose the root": same_half}
    across = limits([0, *held_out, *same_half])
    for column, (title, gains) in enumerate(panels.items()):
        axes = canvas.panel(0.6 + column * 3.3, canvas.top + 0.22, 3.1, 2.1, title)
        for slope, style in list(slopes.values())[: 2 - column]:
            axes.plot([0, 1], [0, slope], **style)
        for name, style in styles.items():
            own = [index for index, cell in enumerate(cells) if cell.reading == name]
            axes.plot(floats(gains[index] for index in own), [cells[index].bound for index in own], **style)
        axes.set(xlim=across, ylim=limits([0, *(cell.bound for cell in cells)]))
        axes.set(xlabel="oracle's gain over the pass rate", ylabel="" if column else "single-stage bound")
        axes.tick_params(labelleft=not column)
    canvas.top += 2.6 + LINE
    return canvas.finish()
