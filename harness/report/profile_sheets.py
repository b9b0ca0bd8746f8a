"""The tables of V by depth."""

from collections.abc import Sequence

from harness.report.sheets import Sheet, percent
from harness.store.evidence.rows import DepthEstimate, ProfileRow
from harness.text import number, with_interval


def profile_by_depth(profile: Sequence[DepthEstimate], title: str) -> Sheet:
    """Lay V out with a line for each cell and a column for each depth."""
    cells: dict[tuple[str, str], dict[object, str]] = {}
    for row in profile:
        cells.setdefault((row.model, row.dataset), {})[row.depth] = with_interval(row.v, row.v_ci)
    depths = list(dict.fromkeys(row.depth for row in profile))
    rows = [[*cell, *(values.get(depth, "") for depth in depths)] for cell, values in cells.items()]
    return Sheet(title, ["model", "benchmark", *map(_depth_heading, depths)], rows)


def profile_in_full(profile: Sequence[DepthEstimate], title: str) -> Sheet:
    """Lay V and its parts out with a line for each cell and depth."""
    header = ["model", "benchmark", "depth", "p", "sigma2", "V [95%]", "naive V", "informative"]
    if profile and isinstance(profile[0], ProfileRow):
        header.append("roots ended")
    if any((row.v_naive or 0) > 1 for row in profile):
        title += " (naive V keeps the noise of few roots and continuations, so it can pass 1)"
    rows = []
    for row in profile:
        line = [
            row.model,
            row.dataset,
            _depth_with_offset(row),
            number(row.p, 2),
            number(row.sigma2, 4),
            getattr(row, "reason", None) or with_interval(row.v, row.v_ci),
            number(row.v_naive, 2),
            f"{row.informative}/{row.problems}",
        ]
        if isinstance(row, ProfileRow):
            line.append(percent(row.ended))
        rows.append(line)
    return Sheet(title, header, rows, name="profile")


def _depth_heading(depth: object) -> str:
    return f"{depth} tokens" if str(depth).isdigit() else str(depth)


def _depth_with_offset(row: DepthEstimate) -> str:
    if row.offset is None or str(row.depth).isdigit():
        return str(row.depth)
    return f"{row.depth} ({row.offset})"
