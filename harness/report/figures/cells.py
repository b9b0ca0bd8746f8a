"""A few values for every cell: models down the page, benchmarks across it."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from matplotlib.figure import Figure

from harness.plan.schema import Plan
from harness.report.figures.canvas import (
    WIDTH,
    Canvas,
    dots_by_name,
    fitted,
    floats,
    inches,
    limits,
    name_rows,
    rule,
    titles,
    whiskers,
)

_GAP = 0.18


class Point(NamedTuple):
    model: str
    dataset: str
    series: str
    value: float | None
    interval: Sequence[float] | None = None


def by_cell_figure(plan: Plan, points: Sequence[Point], label: str, shown: Sequence[float] = (0,)) -> Figure:
    """Draw a panel for each benchmark, with a row for each model.

    The axis always covers the values in `shown`, and the first of them gets a line.
    """
    styles = dots_by_name(point.series for point in points)
    present = {point.model for point in points}
    models = fitted((model.name for model in plan.by_family() if model.name in present), 1.7)
    places = {model: place for place, model in enumerate(models)}
    datasets = sorted({point.dataset for point in points})
    left = 0.2 + max(map(inches, models.values()))
    columns = ceil(len(datasets) / ceil(len(datasets) / 5))
    width = (WIDTH - left) / columns - _GAP
    height = len(models) * max(0.17, 0.058 * len(styles))
    span = limits([*shown, *(end for point in points for end in (point.value, *(point.interval or ())))])
    canvas = Canvas()
    canvas.key(styles, left)
    for index, (dataset, title) in enumerate(titles(datasets, width + _GAP - 0.03).items()):
        column = index % columns
        axes = canvas.panel(left + column * (width + _GAP), canvas.top + 0.22, width, height, title)
        for rank, (name, style) in enumerate(styles.items()):
            own = [point for point in points if (point.dataset, point.series) == (dataset, name)]
            y = [places[point.model] + 0.84 * ((rank + 0.5) / len(styles) - 0.5) for point in own]
            whiskers(axes, y, [point.interval for point in own], across=True, color=style["color"])
            axes.plot(floats(point.value for point in own), y, markersize=3.2, **style)
        rule(axes, x=shown[0])
        axes.set_xlim(span)
        name_rows(axes, list(models.values()), shown=not column)
        if column == columns - 1 or index == len(datasets) - 1:
            canvas.top += height + 0.47
    canvas.text((left + WIDTH - _GAP) / 2, canvas.top + 0.08, label, ha="center", fontsize=7.5)
    canvas.top += 0.22
    return canvas.finish()
