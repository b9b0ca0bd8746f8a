"""`harness status`: how far a run has come. It reads no outcome, and loads no library for statistics."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from harness.collect.claims import at_work
from harness.collect.cost.estimate import estimate_cost
from harness.collect.notes import failures, unfinished_commands
from harness.errors import IntegrityError
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock, seen_criteria
from harness.lock.power_result import MeasuredCell, Measurements
from harness.lock.units import Unit, planned_units
from harness.store.layout import Layout
from harness.store.throughput import tokens_per_gpu_second

COUNTS = ("units", "done", "tokens", "chains", "truncated", "checker_errors")


def study_status(ledger: Ledger, lock: Lock) -> dict[str, Any]:
    layout, units = Layout(ledger.study, lock), planned_units(lock)
    cells = tallies(layout, units)
    left = estimate_cost(lock, [unit for unit in units if not layout.has(unit)], measurements(layout, cells))
    totals = {name: sum(cell[name] for cell in cells.values()) for name in COUNTS}
    pending = [name for name in lock.plan.criteria.names if not ledger.verdict(lock.name, name, lock.version)]
    finished = not pending and any(entry.body["version"] == lock.version for entry in ledger.of(lock.name, "analysis"))
    errors, commands = (
        failures(layout, units),
        unfinished_commands(layout) * (not finished and totals["done"] < totals["units"]),
    )
    return {
        "plan": lock.name,
        "lock": lock.hash,
        "simulated": lock.plan.simulated,
        "amendments": lock.version,
        **totals,
        "missing": totals["units"] - totals["done"],
        "errored": len(errors),
        "errors": [failure.model_dump(exclude={"format"}) for failure in errors],
        "tokens_left": 0 if finished else left["tokens"],
        "gpu_hours_left": 0 if finished else left["gpu_hours"],
        "cells": [{"model": m, "dataset": d} | {name: cell[name] for name in COUNTS} for (m, d), cell in cells.items()],
        "unblinded": sorted(seen_criteria(ledger.of(lock.name, "unblinding")) & set(lock.criteria)),
        "pending": pending,
        "finished": finished,
        "review": _review(ledger, lock),
        "running": at_work(ledger.study, lock.name),
        "unfinished_commands": commands,
        "next": "harness audit" if finished else next(iter(commands), f"harness run {lock.name}"),
    }


def _review(ledger: Ledger, lock: Lock) -> dict[str, str | None] | None:
    """What a finished pilot's review recommends, where to read it, and what its authors decided."""
    analyses = ledger.of(lock.name, "analysis")
    if not lock.plan.pilot or not analyses:
        return None
    decisions = ledger.of(lock.name, "decision")
    return {
        "recommendation": ledger.standing(analyses[-1]).body["recommendation"],
        "report": ledger.study.relative(ledger.study.reports(lock.name) / "report.html"),
        "decision": decisions[-1].body["decision"] if decisions else None,
    }


def tallies(layout: Layout, units: Iterable[Unit]) -> dict[tuple[str, str], Counter[str]]:
    """`COUNTS` for each cell, with the number and the summed length of chains that no search has steered."""
    cells: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for unit in units:
        cell, missing = cells[unit.model, unit.dataset], layout.missing(unit)
        cell.update(units=1, done=int(not missing))
        if unit.sampled and "rollouts" not in missing:
            rows = _columns(layout, unit, "rollouts", ["generated", "finish", "length"]).to_pydict()
            ended = [n for n, finish in zip(rows["length"], rows["finish"], strict=True) if finish != "cut"]
            cell.update(tokens=sum(rows["generated"]), chains=len(ended), truncated=rows["finish"].count("length"))
            if unit.work is None:
                cell.update(plain=len(ended), length=sum(ended))
        if unit.sampled and not missing:
            cell.update(checker_errors=_columns(layout, unit, "grades", ["correct"])["correct"].null_count)
    return dict(cells)


def measurements(layout: Layout, cells: Mapping[tuple[str, str], Counter[str]]) -> Measurements:
    """This run's own lengths and speeds, and the pilot's where it has none yet."""
    plan, earlier = layout.lock.plan, layout.lock.measured
    names = {m.name: PurePath(m.source).name for m in plan.models}
    own = {
        (names[model], plan.benchmark(dataset).identity): cell["length"] / cell["plain"]
        for (model, dataset), cell in cells.items()
        if cell["plain"]
    }
    found = [MeasuredCell(model=m, benchmark=b, lengths=[n], step_tokens=None, kept=None) for (m, b), n in own.items()]
    speeds = {names[model]: speed for model, speed in tokens_per_gpu_second(layout.folder).items() if model in names}
    return Measurements(
        cells=found + [cell for cell in earlier.cells if (cell.model, cell.benchmark) not in own],
        tokens_per_second=earlier.tokens_per_second | speeds,
    )


def _columns(layout: Layout, unit: Unit, layer: str, names: list[str]) -> pa.Table:
    path = layout.folder / layout.files(unit)[layer]
    try:
        with pq.ParquetFile(path) as file:
            return file.read(names, use_threads=False).select(names)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise IntegrityError(f"{layout.study.relative(path)} is damaged. Restore it.") from error
