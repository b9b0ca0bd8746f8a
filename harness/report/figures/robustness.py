"""How the results move with the size of the checkup, and under other choices."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from harness.report.figures.canvas import (
    SMALL,
    WIDTH,
    Canvas,
    Chart,
    dots,
    fitted,
    floats,
    limits,
    name_rows,
    rule,
    series,
    whiskers,
)
from harness.report.sheets import Rows
from harness.report.style import GREY
from harness.text import number

_CURVES = {
    "sd": "SD of V",
    "spearman_disjoint": "Spearman of\ntwo samples",
    "rmse": "RMSE against\nthe full V",
    "spearman_full": "Spearman with\nthe full V",
    "spearman_gain": "Spearman with\nthe gain",
}
_ROW = 0.135


def stability_charts(curves: Rows) -> list[Chart]:
    square = [point for point in curves if point["roots"] == point["continuations"]]
    points = [point for point in square if any(_known(point, key) for key in _CURVES)]
    caption = (
        "Smaller checkups drawn from the stored trees: medians with their 5-95% range. The SD and the two samples show "
        "stability, and the others fidelity. A hollow point is optimistic, as its two sides share problems, and the SD "
        "falls to 0 as a subsample becomes all of the data. The table also has the sizes with R other than m."
    )
    title = "Stability and fidelity by the size of the checkup"
    return [Chart("stability", title, caption, partial(_stability, points))] if points else []


def _known(point: Mapping[str, Any], key: str) -> bool:
    return point[key]["median"] is not None


def _stability(points: Rows) -> Figure:
    sizes = sorted({point["roots"] for point in points})
    canvas = Canvas()
    canvas.key({f"R = m = {size}": series(index) for index, size in enumerate(sizes)}, 0.5)
    keys = [key for key in _CURVES if any(_known(point, key) for point in points)]
    step = (WIDTH - 0.1) / len(keys)
    for tree in dict.fromkeys(point["tree"] for point in points):
        own = [point for point in points if point["tree"] == tree]
        canvas.text(0.5, canvas.top + 0.1, f"From the {tree} tree", fontweight="bold")
        for column, key in enumerate(keys):
            x = 0.5 + column * step
            canvas.text(x, canvas.top + 0.48, _CURVES[key], va="bottom", fontsize=SMALL)
            _curve(canvas.panel(x, canvas.top + 0.55, step - 0.44, 1.15), own, sizes, key)
        canvas.top += 2.15
    return canvas.finish()


def _curve(axes: Axes, points: Rows, sizes: list[int], key: str) -> None:
    counts = list(dict.fromkeys(point["problems"] for point in points))
    doubt = {"rmse": "optimistic", "spearman_full": "optimistic", "spearman_gain": "shares_outcome_problems"}.get(key)
    for index, size in enumerate(sizes):
        own = [point for point in points if point["roots"] == size and _known(point, key)]
        style = series(index)
        x = [counts.index(point["problems"]) + 0.14 * (index - (len(sizes) - 1) / 2) for point in own]
        whiskers(axes, x, [(point[key]["low"], point[key]["high"]) for point in own], color=style["color"])
        axes.plot(x, [point[key]["median"] for point in own], linewidth=1, **style)
        hollow = floats(point[key]["median"] if doubt and point[doubt] else None for point in own)
        axes.plot(x, hollow, markerfacecolor="white", **dots(index))
    if not any(_known(point, key) for point in points):
        axes.text(0.5, 0.5, "too few data", transform=axes.transAxes, ha="center", fontsize=SMALL, color=GREY)
    axes.set_xticks(range(len(counts)), [str(count or "all") for count in counts])
    low, high = limits([0, *(point[key][end] for point in points for end in ("low", "high"))])
    axes.set(xlim=(-0.5, len(counts) - 0.5), ylim=(low, 1.05 if "spearman" in key else high), xlabel="problems")


def ablation_charts(rows: Rows) -> list[Chart]:
    caption = (
        "Each variant's mean over cells (over pairs of models for regime and matching; for tree size, the median "
        "over subsamples). Every panel has its own scale. "
        "The table adds how far a variant keeps the order of the cells."
    )
    known = [row for row in rows if row["mean"] is not None]
    return [Chart("ablations", "The results under other choices", caption, partial(_ablations, known))] if known else []


def _ablations(rows: Rows) -> Figure:
    groups: dict[str, Rows] = {}
    for row in rows:
        title = f"{row['ablation'].capitalize()}: {row['measure']}"
        groups[title] = [*groups.get(title, ()), row]
    heights = [0.52 + _ROW * len(own) for own in groups.values()]
    canvas = Canvas()
    tops = [canvas.top] * 2
    for index, (title, own) in enumerate(groups.items()):
        middle = sum(heights[:index]) + heights[index] / 2
        column = 1 if middle > sum(heights) / 2 + 1e-9 else 0  # so that the two columns are about as long
        x = column * WIDTH / 2
        top = tops[column]
        means = [row["mean"] for row in own]
        canvas.text(x + 0.1, top + 0.1, title, fontweight="bold", fontsize=7.5)
        axes = canvas.panel(x + 2.02, top + 0.22, 1.1, _ROW * len(own))
        whiskers(axes, range(len(own)), [(0, mean) for mean in means], across=True, color=dots(0)["color"])
        axes.plot(means, range(len(own)), **dots(0))
        for place, mean in enumerate(means):
            canvas.text(x + 3.52, top + 0.22 + _ROW * (place + 0.5), number(mean), ha="right", fontsize=6.5, color=GREY)
        rule(axes, x=0)
        axes.set_xlim(limits([0, *means]))
        labels = fitted((row["variant"] for row in own), 1.92)
        name_rows(axes, [labels[row["variant"]] for row in own])
        tops[column] += heights[index]
    canvas.top = max(tops)
    return canvas.finish()
