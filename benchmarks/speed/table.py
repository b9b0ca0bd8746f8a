"""The rows as Markdown, and the machine that they were measured on."""

import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from benchmarks.speed.rows import Row

_MET = {True: "yes", False: "NO", None: ""}


def markdown(rows: Sequence[Row]) -> str:
    lines = [
        "| Work | Against | Target | Measured | By CPU time | Met | Sizes and rates |",
        "|---|---|---|--:|--:|---|---|",
    ]
    for row in rows:
        cells = row.work, row.against, row.target, row.measured, row.by_cpu, _MET[row.met], row.detail
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def machine() -> str:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.is_file() else None
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{named[1] if named else platform.machine()}, {os.cpu_count()} cores, {memory / 2**30:.0f} GiB, "
        f"{platform.system()}, Python {platform.python_version()}. Load average: {os.getloadavg()[1]:.1f}."
    )
