"""How a report marks simulated data, so that nobody takes them for a real model's."""

from dataclasses import dataclass

from harness.plan.schema import Plan


@dataclass(frozen=True, slots=True, kw_only=True)
class PageLabels:
    """All that a page says differently of simulated data, apart from the banner that it shares with each verdict."""

    title: str  # the word before the plan's title
    model: str  # what the methods paragraph calls a model
    limits: tuple[str, ...]  # they come before the limits of every study
    lists_sources: bool  # simulated models have no files to pin


_REAL = PageLabels(title="Report", model="model", limits=(), lists_sources=True)
_SIMULATED = PageLabels(
    title="SIMULATED",
    model="simulated policy model",
    limits=("The data are simulated. They exercise the analysis and say nothing about any real model.",),
    lists_sources=False,
)


def page_labels(plan: Plan) -> PageLabels:
    return _SIMULATED if plan.simulated else _REAL


def figure_stamp(plan: Plan) -> str:
    """Return the word that goes on each figure and LaTeX table, since they may be shown without their report."""
    if plan.simulated:
        return "SIMULATED"
    return "EXPLORATORY" if plan.pilot else ""
