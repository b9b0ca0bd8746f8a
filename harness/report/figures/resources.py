"""What the study could detect, what it spent, and how clean its chains were."""

from functools import partial

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from harness.lock.power_result import PowerResult
from harness.plan.schema import Plan
from harness.report.data_sheets import FAULTS, cell_totals
from harness.report.figures.canvas import WIDTH, Canvas, Chart, fitted, inches, name_rows, series
from harness.report.figures.cells import Point, by_cell_figure
from harness.report.figures.power import power_figure
from harness.report.style import GREY


def power_charts(power: PowerResult) -> list[Chart]:
    if not power.rows:
        return []
    caption = (
        f"The share of {power.replicates:,} simulated studies that pass, as computed before the lock. With no effect "
        "it is the rate of a false PASS."
    )
    return [Chart("power", "Power by the number of models", caption, partial(power_figure, power))]


def cost_chart(plan: Plan, units: pd.DataFrame) -> Chart:
    caption = "Summed over benchmarks. The checkup is the predictor, and the reference chains that place its depths."
    return Chart("cost", "Generated tokens by model and role", caption, partial(_cost, plan, units))


def _cost(plan: Plan, units: pd.DataFrame) -> Figure:
    """Draw a panel for each role, on one scale. Unlike stacked bars, that can be read without colour."""
    totals = units.groupby(["role", "model"])["tokens"].sum()
    roles = list(units["role"].unique())
    models = fitted((model.name for model in plan.by_family()), 1.5)
    canvas = Canvas()
    left = 0.2 + max(map(inches, models.values()))
    height = 0.15 * len(models)
    step = (WIDTH - left) / len(roles)
    for column, role in enumerate(roles):
        axes = canvas.panel(left + column * step, canvas.top + 0.36, step - 0.14, height)
        canvas.text(left + column * step, canvas.top + 0.1, role, fontweight="bold", fontsize=7.5)
        share = totals[role].sum() / max(1, totals.sum())
        canvas.text(left + column * step, canvas.top + 0.25, f"{share:.1%} of all", fontsize=7, color=GREY)
        tokens = [totals.get((role, model), 0) for model in models]
        axes.barh(range(len(models)), tokens, height=0.62, color=series(0)["color"], zorder=2)
        axes.set_xlim(0, 1.04 * max(1, totals.max()))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        name_rows(axes, list(models.values()), shown=not column)
    canvas.top += height + 0.85
    canvas.text((left + WIDTH) / 2, canvas.top - 0.15, "generated tokens", ha="center", fontsize=7.5)
    return canvas.finish()


def quality_chart(plan: Plan, units: pd.DataFrame) -> Chart:
    points = [
        Point(
            model=row["model"],
            dataset=row["dataset"],
            series=words,
            value=100 * row[key] / row["chains"] if row["chains"] else None,
        )
        for row in cell_totals(units)
        for key, words in FAULTS.items()
    ]
    caption = (
        "Over the chains of all roles. One that is cut short or gives no answer counts as wrong. One on which the "
        "checker failed is left out."
    )
    return Chart(
        "quality", "Data quality in each cell", caption, partial(by_cell_figure, plan, points, "% of chains", (0, 1))
    )
