"""The chance of a PASS by the number of models."""

from itertools import chain, cycle

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from harness.lock.power_result import PowerResult
from harness.report.planning_sheets import effect_in_words
from harness.report.style import GREY, LINES, MARKERS, PALETTE, plain


def power_figure(result: PowerResult) -> Figure:
    criteria = list(dict.fromkeys(row.criterion for row in result.rows))
    figure = Figure(figsize=(7.2, 3.6), layout="constrained")
    panels = figure.subplots(1, max(1, len(criteria)), sharey=True, squeeze=False)[0]
    for axes, criterion in zip(panels, criteria, strict=False):
        rows = [row for row in result.rows if row.criterion == criterion]
        effects = sorted({row.effect for row in rows}, key=abs)
        colours = dict(zip(effects, chain([GREY], cycle(PALETTE)), strict=False))
        markers = dict(zip(effects, cycle(MARKERS), strict=False))
        styles = dict(zip(sorted({row.problems for row in rows}), cycle(LINES), strict=False))
        for effect, problems in dict.fromkeys((row.effect, row.problems) for row in rows):
            own = [row for row in rows if (row.effect, row.problems) == (effect, problems)]
            models = [row.models for row in own]
            rates = [row.verdicts["PASS"] for row in own]
            axes.plot(
                models,
                [rate.rate for rate in rates],
                color=colours[effect],
                linestyle=styles[problems],
                marker=markers[effect],
                markersize=4,
            )
            lows, highs = zip(*(rate.interval for rate in rates), strict=True)
            axes.vlines(models, lows, highs, color=colours[effect], linewidth=0.8)
        planned = [row for row in rows if row.planned]
        ring = {"marker": "o", "markersize": 11, "fillstyle": "none", "color": "black", "linestyle": "none"}
        axes.plot([row.models for row in planned], [row.verdicts["PASS"].rate for row in planned], **ring)
        axes.axhline(result.target, color=GREY, linewidth=0.8, zorder=0)
        axes.set(
            title=f"Criterion {criterion}",
            xlabel="models",
            ylim=(-0.04, 1.04),
            xticks=sorted({row.models for row in rows}),
        )
        keys = [
            Line2D(
                [], [], color=colour, marker=markers[effect], linestyle="none", label=effect_in_words(criterion, effect)
            )
            for effect, colour in colours.items()
        ]
        keys += [Line2D([], [], color="black", linestyle=line, label=f"{n} problems") for n, line in styles.items()]
        plain(axes).legend(
            handles=keys,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.2),
            ncols=2,
            frameon=False,
            fontsize=7,
            columnspacing=0.6,
            handletextpad=0.3,
        )
    figure.supylabel("chance of PASS, with its 95% interval", fontsize=8, y=0.6)
    figure.suptitle(f"Simulated power. Rings mark the plan; the line is the target of {result.target:.0%}.", fontsize=8)
    return figure
