"""What guidance gained for its tokens, what an oracle would have, and how well the PRMs rank."""

from functools import partial
from math import ceil
from statistics import fmean

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from harness.plan.schema import Plan
from harness.report.figures.canvas import WIDTH, Canvas, Chart, Style, dots_by_name, limits, rule, titles, whiskers
from harness.report.figures.cells import Point, by_cell_figure
from harness.report.sheets import Rows

_MEAN: Style = {"color": "black", "linewidth": 0.9, "linestyle": "--"}


def gain_charts(gains: Rows) -> list[Chart]:
    caption = (
        "Each point is a cell, with its 95% interval over problems. At 0 the method is only as accurate as a majority "
        "vote that spends the same tokens (for code, as the pass rate). The PRM's own tokens are not charged here."
    )
    known = [row for row in gains if row["gain"] is not None and row["tokens"]]
    return [Chart("gain", "Gain against tokens, by method", caption, partial(_gains, known))] if known else []


def _gains(rows: Rows) -> Figure:
    methods, styles = sorted({row["method"] for row in rows}), dots_by_name(sorted(row["dataset"] for row in rows))
    columns = ceil(len(methods) / ceil(len(methods) / 4))
    width, height, canvas = (WIDTH - 0.62) / columns - 0.14, 1.45 if len(methods) > 4 else 1.9, Canvas()
    canvas.key(styles | {"mean over cells": _MEAN}, 0.62)
    fewest, most = min(row["tokens"] for row in rows) / 1.15, max(row["tokens"] for row in rows) * 1.15
    span, top = limits([0, *(end for row in rows for end in (row["gain"], *(row["gain_ci"] or ())))]), canvas.top
    for index, (method, title) in enumerate(titles(methods, width + 0.08).items()):
        line, column = divmod(index, columns)
        axes = canvas.panel(0.62 + column * (width + 0.14), top + 0.22 + line * (height + 0.5), width, height, title)
        of_method = [row for row in rows if row["method"] == method]
        for dataset, style in styles.items():
            own = [row for row in of_method if row["dataset"] == dataset]
            tokens = [row["tokens"] for row in own]
            whiskers(axes, tokens, [row["gain_ci"] for row in own], color=style["color"], alpha=0.35, linewidth=0.5)
            axes.plot(tokens, [row["gain"] for row in own], markersize=2.8, zorder=3, **style)
        axes.axhline(fmean(row["gain"] for row in of_method), zorder=4, **_MEAN)
        rule(axes, y=0)
        if most > 8 * fewest:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if most < 100 * fewest else (1,)))
            axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set(xlim=(fewest, most), ylim=span, ylabel="" if column else "gain in accuracy")
        axes.tick_params(labelleft=not column)
        canvas.top = top + (line + 1) * (height + 0.5)
    canvas.text(0.55 + (WIDTH - 0.62) / 2, canvas.top + 0.05, "generated tokens per problem", ha="center", fontsize=7.5)
    canvas.top += 0.2
    return canvas.finish()


def headroom_charts(plan: Plan, headroom: Rows, capture: Rows) -> list[Chart]:
    charts = []
    if plan.headroom and headroom:
        search = plan.headroom.searches[0]
        points = [
            Point(
                r["model"], r["dataset"], f"PRM {r['scorer']}" if r["scorer"] else "oracle (H)", r["gain"], r["gain_ci"]
            )
            for r in headroom
            if r["search"] == search
        ]
        caption = (
            f"H is what the {search} search gains when the truth steers it. "
            + "Beside it is the same search with each PRM in the oracle's place. " * bool(plan.scorers)
            + "Bars are 95% intervals over problems."
        )
        draw = partial(by_cell_figure, plan, points, "gain over majority vote at equal tokens")
        charts.append(Chart("headroom", "Oracle headroom H in each cell", caption, draw))
    depth = str(plan.deciding_depth("oracle"))
    points = [
        Point(r["model"], r["dataset"], f"PRM {r['scorer']}", r["auroc"], r["auroc_ci"])
        for r in capture
        if r["depth"] == depth
    ]
    if any(point.value is not None for point in points):
        caption = (
            f"How well each PRM ranks the roots at depth {depth} by their held-out success; 0.5 is chance. Bars are "
            "95% intervals over the problems on which the AUROC is defined."
        )
        draw = partial(by_cell_figure, plan, points, "AUROC of the PRM's score of a root", (0.5, 1))
        charts.append(Chart("capture", "Capture in each cell", caption, draw))
    return charts
