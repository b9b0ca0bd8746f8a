"""Expected failures, each with the exit code that it stands for."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    INTEGRITY = 3
    UNDECIDED = 4
    UNFINISHED = 5


class HarnessError(Exception):
    """A failure that the user is told of in one message, with no traceback."""

    exit_code = Exit.UNFINISHED


class UsageError(HarnessError):
    """Bad usage or input. The message names the file, the place and the remedy."""

    exit_code = Exit.USAGE


class IntegrityError(HarnessError):
    """A plan is not locked, or something no longer matches its record."""

    exit_code = Exit.INTEGRITY


def suggestion(typed: str, known: Iterable[str]) -> str:
    """Suggest the known word nearest to a mistyped one, or list them all if none is close."""
    options = list(known)
    close = get_close_matches(typed.lower(), options, n=1)
    return f"did you mean {close[0]}?" if close else f"choose from: {', '.join(options)}"
