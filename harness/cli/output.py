"""What every command shares: results on standard output, all else on standard error, and no traceback."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Annotated, NoReturn, Protocol, runtime_checkable

import typer

from harness.cli.interruption import interruptible
from harness.errors import Exit, HarnessError
from harness.files import json_text
from harness.text import note
from sampling.errors import EngineError, SetupError

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document on standard output.")]
_KEPT = "Finished chains are kept; the same command carries on from there."


@runtime_checkable
class HasJsonFields(Protocol):
    """A record whose JSON is laid out otherwise than its fields."""

    def json_fields(self) -> dict[str, object]: ...


def print_json(document: object) -> None:
    """Print a command's result. It may be or hold dataclasses and pydantic models."""
    sys.stdout.write(json_text(document, default=_json_fields))


def _json_fields(record: object) -> dict[str, object]:
    from pydantic import BaseModel  # which `--help` does without

    if isinstance(record, HasJsonFields):
        return record.json_fields()
    if isinstance(record, BaseModel):
        return record.model_dump(mode="json")
    if is_dataclass(record):
        return {each.name: getattr(record, each.name) for each in fields(record)}
    raise TypeError(f"a {type(record).__name__} cannot be written as JSON")


def from_here(path: Path) -> str:
    """Name `path` to the user in the shortest way."""
    return min(os.path.relpath(path), str(path), key=len)


@contextmanager
def expected_failures(as_json: bool, *, collects: bool = False) -> Iterator[None]:
    """Turn a failure into one message and its exit code. HARNESS_DEBUG=1 shows the traceback instead."""

    def stop(message: str, code: Exit) -> NoReturn:
        if collects and code == Exit.UNFINISHED:
            message += f"\n{_KEPT}"
        note(f"error: {message}")
        if as_json:
            print_json({"error": message, "exit_code": code})
        raise typer.Exit(code)

    try:
        with interruptible():
            yield
    except typer.Exit:
        raise
    except BrokenPipeError:
        if not collects:
            raise
        for stream in (1, 2):  # typer would exit with 1, which says FAIL
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        raise typer.Exit(Exit.UNFINISHED) from None
    except KeyboardInterrupt:
        stop("interrupted.", Exit.UNFINISHED)
    except Exception as error:
        if os.environ.get("HARNESS_DEBUG"):
            raise
        if isinstance(error, HarnessError):
            stop(str(error), error.exit_code)
        if isinstance(error, SetupError):
            stop(str(error), Exit.USAGE)
        if isinstance(error, EngineError):
            stop(str(error), Exit.UNFINISHED)
        if isinstance(error, OSError):
            stop(f"{error}. Check the permissions and the free disk space.", Exit.UNFINISHED)
        stop(
            f"internal error, {type(error).__name__}: {error}. Run with HARNESS_DEBUG=1 and report it.", Exit.UNFINISHED
        )


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Send all output to standard error while the block runs.

    vLLM and its worker processes log to standard output, which belongs to the result.
    """
    sys.stdout.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(saved, 1)
        os.close(saved)
