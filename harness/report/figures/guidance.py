"""What guidance gained for its tokens, what an oracle would have, and how well the PRMs rank."""

from collections.abc import Sequence
from functools import partial
from math import ceil
from statistics import fmean
from typing import NamedTuple

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

from harness.plan.schema import Plan
from harness.report.figures.canvas import WIDTH, Canvas, Chart, Style, dots_by_name, limits, rule, titles, whiskers
from harness.report.figures.cells import Point, by_cell_figure
from harness.report.sheets import Rows
from harness.verdict.criteria.statistics import GainRow

_MEAN: Style = {"color": "black", "linewidth": 0.9, "linestyle": "--"}


class _Gain(NamedTuple):
    """A method's gain in one cell, where it has one."""

    method: str
    dataset: str
    tokens: float
    gain: float
    interval: Sequence[float] | None


def gain_charts(gains: Sequence[GainRow]) -> list[Chart]:
    caption = (
        "Each point is a cell, with its 95% interval over problems. At 0 the method is only as accurate as a majority "
        "vote that spends the same tokens (for code, as a blind pick). The PRM's own tokens are not charged here."
    )
    known = [
        _Gain(method=row.method, dataset=row.dataset, tokens=row.tokens, gain=row.gain, interval=row.gain_ci)
        for row in gains
        if row.gain is not None and row.tokens
    ]
    return [Chart("gain", "Gain against tokens, by method", caption, partial(_gains, known))] if known else []


def _gains(rows: Sequence[_Gain]) -> Figure:
    methods = sorted({row.method for row in rows})
    styles = dots_by_name(sorted(row.dataset for row in rows))
    columns = ceil(len(methods) / ceil(len(methods) / 4))
    width = (WIDTH - 0.62) / columns - 0.14
    height = 1.45 if len(methods) > 4 else 1.9
    canvas = Canvas()
    canvas.key(styles | {"mean over cells": _MEAN}, 0.62)
    fewest = min(row.tokens for row in rows) / 1.15
    most = max(row.tokens for row in rows) * 1.15
    span = limits([0, *(end for row in rows for end in (row.gain, *(row.interval or ())))])
    top = canvas.top
    for index, (method, title) in enumerate(titles(methods, width + 0.08).items()):
        line, column = divmod(index, columns)
        axes = canvas.panel(0.62 + column * (width + 0.14), top + 0.22 + line * (height + 0.5), width, height, title)
        of_method = [row for row in rows if row.method == method]
        for dataset, style in styles.items():
            own = [row for row in of_method if row.dataset == dataset]
            tokens = [row.tokens for row in own]
            whiskers(axes, tokens, [row.interval for row in own], color=style["color"], alpha=0.35, linewidth=0.5)
            axes.plot(tokens, [row.gain for row in own], markersize=2.8, zorder=3, **style)
        axes.axhline(fmean(row.gain for row in of_method), zorder=4, **_MEAN)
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
                model=row["model"],
                dataset=row["dataset"],
                series=f"PRM {row['scorer']}" if row["scorer"] else "oracle (H)",
                value=row["gain"],
                interval=row["gain_ci"],
            )
            for row in headroom
            if row["search"] == search
        ]
        caption = f"H is what the {search} search gains when the truth steers it. "
        if plan.scorers:
            caption += "Beside it is the same search with each PRM in the oracle's place. "
        caption += "Bars are 95% intervals over problems."
        draw = partial(by_cell_figure, plan, points, "gain over majority vote at equal tokens")
        charts.append(Chart("headroom", "Oracle headroom H in each cell", caption, draw))
    depth = str(plan.deciding_depth("oracle"))
    points = [
        Point(
            model=row["model"],
            dataset=row["dataset"],
            series=f"PRM {row['scorer']}",
            value=row["auroc"],
            interval=row["auroc_ci"],
        )
        for row in capture
        if row["depth"] == depth
    ]
    if any(point.value is not None for point in points):
        caption = (
            f"How well each PRM ranks the roots at depth {depth} by their held-out success; 0.5 is chance. Bars are "
            "95% intervals over the problems on which the AUROC is defined."
        )
        draw = partial(by_cell_figure, plan, points, "AUROC of the PRM's score of a root", (0.5, 1))
        charts.append(Chart("capture", "Capture in each cell", caption, draw))
    return charts
