"""What failed and what was cut short, for `status`. Each note is a file of its own, and none is part of the record."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from harness.errors import HarnessError, IntegrityError, UsageError
from harness.files import content_digest, write_atomically
from harness.lock.units import Unit
from harness.store.layout import Layout
from harness.text import plural
from sampling.errors import SetupError

_LONGEST_ERROR = 1000


class _Note(BaseModel):
    format: int = 1


class Failure(_Note):
    model: str
    dataset: str
    unit: str
    error: str


class _Command(_Note):
    line: str
    lock: str


Note = TypeVar("Note", bound=_Note)


def record_failures(layout: Layout, units: Sequence[Unit], error: str) -> list[Failure]:
    """Write and return one failure for each cell, at the first of its `units`."""
    shown = error[:_LONGEST_ERROR].encode(errors="replace").decode()
    first_by_cell = {(unit.model, unit.dataset): unit for unit in reversed(units)}
    found = []
    for unit in first_by_cell.values():
        failure = Failure(model=unit.model, dataset=unit.dataset, unit=unit.name, error=shown)
        write_atomically(_failure_path(layout, unit), failure.model_dump_json().encode())
        found.append(failure)
    return found


def clear_failure(layout: Layout, unit: Unit) -> None:
    _failure_path(layout, unit).unlink(missing_ok=True)


def failures(layout: Layout, units: Iterable[Unit]) -> list[Failure]:
    """Read the failures of those units that are still missing."""
    found = {failure.unit: failure for failure in _read(layout.folder / "errors", Failure)}
    return [found[unit.name] for unit in units if unit.name in found and layout.missing(unit)]


def raise_failures(found: Iterable[Failure]) -> None:
    """Raise one error that names every failed cell, if there is any."""
    by_error: dict[str, dict[str, None]] = {}
    for failure in found:
        by_error.setdefault(failure.error, {})[f"{failure.model} on {failure.dataset}"] = None
    if cells := {cell for each in by_error.values() for cell in each}:
        lines = [f"  {', '.join(each)}: {error}" for error, each in by_error.items()]
        raise HarnessError("\n".join([f"{plural(len(cells), 'cell')} could not be finished", *lines]))


@contextmanager
def underway(layout: Layout, line: str, *, alone: bool) -> Iterator[None]:
    """Keep a command line on file until its work is done, so that `status` can give it back after an interruption.

    A command that is `alone` replaces the earlier ones, unless it is refused.
    """
    path = layout.folder / "commands" / f"{content_digest(line.encode(errors='replace'))[:16]}.json"
    write_atomically(path, _Command(line=line, lock=layout.lock.hash).model_dump_json().encode())
    try:
        yield
    except (UsageError, SetupError, IntegrityError):  # refused: it would only be refused again
        path.unlink(missing_ok=True)
        raise
    except BaseException:  # cut short: its line stays
        if alone:
            _forget_other_commands(path)
        raise
    path.unlink(missing_ok=True)
    if alone:
        _forget_other_commands(path)


def _forget_other_commands(own: Path) -> None:
    for path in set(own.parent.glob("*.json")) - {own}:
        path.unlink(missing_ok=True)


def unfinished_commands(layout: Layout) -> list[str]:
    """List the command lines whose work was cut short.

    An amendment voids them, since it can change what a shard or a model's name stands for.
    """
    found = _read(layout.folder / "commands", _Command)
    return sorted(command.line for command in found if command.lock == layout.lock.hash)


def grading_command(plan: str) -> str:
    return f"harness run {plan} --grade-only"


def _failure_path(layout: Layout, unit: Unit) -> Path:
    return layout.folder / "errors" / f"{unit.key[:16]}.json"


def _read(folder: Path, kind: type[Note]) -> Iterator[Note]:
    for path in sorted(folder.glob("*.json")):
        with suppress(ValidationError, FileNotFoundError):  # a worker may clear it meanwhile
            yield kind.model_validate_json(path.read_bytes())
