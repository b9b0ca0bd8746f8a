"""Peak resident memory on a simulated study of the real one's size, each step in a process of its own."""

import json
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.rows import Row, Setup
from benchmarks.speed.studies import HARNESS, count_chains, locked, peak_bytes, simulated_plan

MOST_BYTES = 2e9
_MODELS = 10
_BENCHMARKS = 3
_PROBLEMS = 125
_DEPTHS = ["10%", "25%", "50%", "75%", "25% per problem"]


def measure(setup: Setup) -> Iterator[Row]:
    """Measure each step's peak memory. The size factor is ignored, since the target names the size."""
    folder = setup.keep / "full-size"
    run = _collected(folder)
    again = [sys.executable, "-m", "benchmarks.speed.recomputing", str(folder)]
    steps = {
        "verdicts": _cost([*again, "verdict"]),
        "analyses": _cost([*again, "analysis"]),
        "`audit`": _cost([*HARNESS, "audit", str(folder)]),
        "`run`, from nothing to the report": run,
    }
    size = f"{_MODELS * _BENCHMARKS} simulated cells, {count_chains(folder):,} continuations and chains"
    for name, (peak, seconds) in steps.items():
        detail = f"{size}; {seconds:.0f} s"
        yield Row(
            work=f"full-size study: {name}",
            target="within 2 GB",
            measured=f"{peak / 1e9:.2f} GB",
            met=peak <= MOST_BYTES,
            detail=detail,
        )


def _collected(folder: Path) -> tuple[float, float]:
    """Make the study once, and return what its run cost. An interrupted run starts afresh, or its peak would be too
    low.
    """
    record = folder / "cost-of-run.json"
    if not record.is_file():
        shutil.rmtree(folder, ignore_errors=True)
        plan = locked(folder, simulated_plan(_MODELS, _BENCHMARKS, _PROBLEMS, _DEPTHS) | {"problems_per_unit": 32})
        record.write_text(json.dumps(_cost([*HARNESS, "run", str(plan)])))
    peak, seconds = json.loads(record.read_text())
    return peak, seconds


def _cost(command: list[str]) -> tuple[float, float]:
    started = time.perf_counter()
    return peak_bytes(command), time.perf_counter() - started
