"""Charts as SVG and PDF files whose bytes depend on the data alone."""

import io
import re
import warnings
from collections.abc import Iterable
from typing import Any

import matplotlib.style
from matplotlib.figure import Figure

from harness.report.figures.canvas import SMALL, Chart
from harness.report.figures.fonts import small_fonts
from harness.report.style import PALETTE

_SETTINGS: dict[str, Any] = {
    "font.size": 8,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "text.parse_math": False,  # a name may hold $
    "axes.labelsize": 7.5,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # finding it would measure every label again
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 3.8,
    "lines.markeredgewidth": 0.8,
    **{f"{axis}tick.labelsize": SMALL for axis in "xy"},
    **{f"{axis}tick.major.size": 2.5 for axis in "xy"},
    **{f"{axis}tick.major.width": 0.6 for axis in "xy"},
    "svg.fonttype": "none",
    "svg.hashsalt": "guidance-headroom",
    "pdf.fonttype": 42,  # publishers refuse Type 3
}
_METADATA: dict[str, dict[str, Any]] = {
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": dict.fromkeys(("CreationDate", "Creator", "Producer")),
}


def draw_figures(charts: Iterable[Chart], stamp: str = "") -> dict[str, bytes]:
    """Draw charts as files, by path under reports/PLAN. `stamp` goes on each, as it may be shown without its report."""
    # The user's matplotlibrc is set aside, and a name may hold glyphs that the font lacks.
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figures = {f"figures/{chart.name}": _stamped(chart.draw(), stamp) for chart in charts}
        files = {f"{name}.svg": _compact(_saved(figure, "svg")) for name, figure in figures.items()}
        with small_fonts(figures.values()):
            return files | {f"{name}.pdf": _saved(figure, "pdf") for name, figure in figures.items()}


def _stamped(figure: Figure, stamp: str) -> Figure:
    width, height = figure.get_size_inches()
    place = 1 - 0.06 / width, 1 - 0.05 / height
    figure.text(*place, stamp, ha="right", va="top", fontsize=SMALL, fontweight="bold", color=PALETTE[1])
    return figure


def _saved(figure: Figure, kind: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=_METADATA[kind])
    figure.set_layout_engine(None)  # where there is one, it has done its work
    return buffer.getvalue()


def _compact(svg: bytes) -> bytes:
    """Halve an SVG's size and put it on one line, so that a checkout with CRLF line ends leaves its digest alone."""

    def shorter(tag: re.Match[bytes]) -> bytes:
        text = re.sub(rb' id="[a-zA-Z0-9.]+_\d+"| transform="rotate\(-0 [^"]*"', b"", b" ".join(tag[0].split()))
        return re.sub(rb"(?<=\.\d\d)\d+", b"", text).replace(b": ", b":").replace(b"; ", b";")

    tags = re.sub(rb"<[^>]*>", shorter, svg[svg.index(b"<svg") :])
    return re.sub(rb"\s*\n\s*", b"", tags)
