"""`harness status`: how far a run has come. It reads no outcome, and loads no library for statistics."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePath

import pyarrow as pa
import pyarrow.parquet as pq

from harness.collect.claims import at_work
from harness.collect.cost.estimate import estimate_cost
from harness.collect.notes import failures, unfinished_commands
from harness.errors import IntegrityError
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock, seen_criteria
from harness.lock.planner import planned_units
from harness.lock.power_result import MeasuredCell, Measurements
from harness.lock.units import Unit
from harness.store.layout import Layout
from harness.store.throughput import gpu_hours_spent, tokens_per_gpu_second


@dataclass(frozen=True, slots=True)
class CellStatus:
    model: str
    dataset: str
    units: int
    done: int
    tokens: int
    chains: int
    truncated: int
    checker_errors: int


@dataclass(frozen=True, slots=True)
class CellError:
    model: str
    dataset: str
    unit: str
    error: str


@dataclass(frozen=True, slots=True)
class Review:
    """What a finished pilot's review recommends, where to read it, and what its authors decided."""

    recommendation: str
    report: str
    decision: str | None


@dataclass(frozen=True, slots=True)
class Status:
    """How far a plan has come. `status --json` prints these fields in this order."""

    plan: str
    lock: str
    simulated: bool
    amendments: int
    units: int
    done: int
    tokens: int
    chains: int
    truncated: int
    checker_errors: int
    missing: int
    errored: int
    errors: list[CellError]
    tokens_left: int
    gpu_hours_left: float | None
    gpu_hours_spent: float | None  # None until a real model has run in this folder
    budget_gpu_hours: float | None
    ungraded: int  # units of code whose chains are stored and await a sandbox
    cells: list[CellStatus]
    unblinded: list[str]  # criteria whose outcomes were looked at
    pending: list[str]  # criteria with no verdict yet
    finished: bool
    elsewhere: bool  # the ledger records units, and none is in this folder
    review: Review | None
    running: bool
    unfinished_commands: list[str]
    next: str  # the command to give


@dataclass(slots=True)
class Tally:
    """Counts over some units of one cell."""

    units: int = 0
    done: int = 0
    tokens: int = 0
    chains: int = 0
    truncated: int = 0
    checker_errors: int = 0
    unsteered_chains: int = 0  # that no search has steered, and which therefore show the cell's own length
    unsteered_length: int = 0  # summed over those


def study_status(ledger: Ledger, lock: Lock) -> Status:
    layout = Layout(ledger.study, lock)
    units = planned_units(lock)
    counted = tallies(layout, units)
    cells = [_cell_status(model, dataset, tally) for (model, dataset), tally in counted.items()]
    done = sum(cell.done for cell in cells)
    left = estimate_cost(lock, [unit for unit in units if not layout.has(unit)], measurements(layout, counted))
    pending = [name for name in lock.plan.criteria.names if not ledger.verdict(lock.name, name, lock.version)]
    finished = not pending and any(entry.body["version"] == lock.version for entry in ledger.of(lock.name, "analysis"))
    errors = [
        CellError(model=failure.model, dataset=failure.dataset, unit=failure.unit, error=failure.error)
        for failure in failures(layout, units)
    ]
    commands = unfinished_commands(layout) if not finished and done < len(units) else []
    return Status(
        plan=lock.name,
        lock=lock.hash,
        simulated=lock.plan.simulated,
        amendments=lock.version,
        units=len(units),
        done=done,
        tokens=sum(cell.tokens for cell in cells),
        chains=sum(cell.chains for cell in cells),
        truncated=sum(cell.truncated for cell in cells),
        checker_errors=sum(cell.checker_errors for cell in cells),
        missing=len(units) - done,
        errored=len(errors),
        errors=errors,
        tokens_left=0 if finished else left.tokens,
        gpu_hours_left=0 if finished else left.gpu_hours,
        gpu_hours_spent=gpu_hours_spent(layout.folder),
        budget_gpu_hours=lock.plan.cost.gpu_hours,
        ungraded=sum(lock.plan.checker(unit.dataset) == "code" and layout.awaits_grades(unit) for unit in units),
        cells=cells,
        unblinded=sorted(seen_criteria(ledger.of(lock.name, "unblinding")) & set(lock.criteria)),
        pending=pending,
        finished=finished,
        elsewhere=_records_units(ledger, lock) and layout.is_empty,
        review=_review(ledger, lock),
        running=at_work(ledger.study, lock.name),
        unfinished_commands=commands,
        next="harness audit" if finished else next(iter(commands), f"harness run {lock.name}"),
    )


def _cell_status(model: str, dataset: str, tally: Tally) -> CellStatus:
    return CellStatus(
        model=model,
        dataset=dataset,
        units=tally.units,
        done=tally.done,
        tokens=tally.tokens,
        chains=tally.chains,
        truncated=tally.truncated,
        checker_errors=tally.checker_errors,
    )


def _records_units(ledger: Ledger, lock: Lock) -> bool:
    kept = [entry.body["stored"] for entry in ledger.of(lock.name, "upgrade")]
    kept += [version.amendment.kept for version in lock.versions if version.amendment]
    return any(kept) or bool(ledger.of(lock.name, "verdict"))


def _review(ledger: Ledger, lock: Lock) -> Review | None:
    analyses = ledger.of(lock.name, "analysis")
    if not lock.plan.pilot or not analyses:
        return None
    decisions = ledger.of(lock.name, "decision")
    return Review(
        recommendation=ledger.standing(analyses[-1]).body["recommendation"],
        report=ledger.study.relative(ledger.study.reports(lock.name) / "report.html"),
        decision=decisions[-1].body["decision"] if decisions else None,
    )


def tallies(layout: Layout, units: Iterable[Unit]) -> dict[tuple[str, str], Tally]:
    """Count what is stored of `units`, by cell."""
    cells: dict[tuple[str, str], Tally] = defaultdict(Tally)
    for unit in units:
        tally = cells[unit.model, unit.dataset]
        missing = layout.missing(unit)
        tally.units += 1
        if not missing:
            tally.done += 1
        if unit.sampled and "rollouts" not in missing:
            rows = _columns(layout, unit, "rollouts", ["generated", "finish", "length"]).to_pydict()
            ended = [length for length, finish in zip(rows["length"], rows["finish"], strict=True) if finish != "cut"]
            tally.tokens += sum(rows["generated"])
            tally.chains += len(ended)
            tally.truncated += rows["finish"].count("length")
            if unit.work is None:
                tally.unsteered_chains += len(ended)
                tally.unsteered_length += sum(ended)
        if unit.sampled and not missing:
            tally.checker_errors += _columns(layout, unit, "grades", ["correct"])["correct"].null_count
    return dict(cells)


def measurements(layout: Layout, cells: Mapping[tuple[str, str], Tally]) -> Measurements:
    """Return this run's own lengths and speeds, and the pilot's where it has none yet."""
    plan = layout.lock.plan
    earlier = layout.lock.measured
    names = {model.name: PurePath(model.source).name for model in plan.models}
    own = {}
    for (model, dataset), tally in cells.items():
        if tally.unsteered_chains:
            benchmark = plan.benchmark(dataset).identity
            length = tally.unsteered_length / tally.unsteered_chains
            own[names[model], benchmark] = MeasuredCell(
                model=names[model], benchmark=benchmark, lengths=[length], step_tokens=None, kept=None
            )
    of_pilot = [cell for cell in earlier.cells if (cell.model, cell.benchmark) not in own]
    speeds = {names[model]: speed for model, speed in tokens_per_gpu_second(layout.folder).items() if model in names}
    return Measurements(cells=[*own.values(), *of_pilot], tokens_per_second=earlier.tokens_per_second | speeds)


def _columns(layout: Layout, unit: Unit, layer: str, names: list[str]) -> pa.Table:
    path = layout.folder / layout.files(unit)[layer]
    try:
        with pq.ParquetFile(path) as file:
            return file.read(names, use_threads=False).select(names)
    except (pa.ArrowException, OSError, KeyError) as error:
        raise IntegrityError(f"{layout.study.relative(path)} is damaged. Restore it.") from error
