"""What a measurement is given, and what it gives back."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed.clock import Seconds


@dataclass(frozen=True, slots=True)
class Setup:
    size: float
    scratch: Path  # empty, and removed afterwards
    keep: Path  # for what is too slow to make twice

    def scaled(self, count: int) -> int:
        return max(1, round(self.size * count))


@dataclass(frozen=True, slots=True, kw_only=True)
class Row:
    """One line of the speed table."""

    work: str
    against: str = ""
    target: str = ""
    measured: str
    by_cpu: str = ""
    met: bool | None = None  # None without a target
    detail: str


class UnequalWorkError(Exception):
    """The two sides did not do the same work, so their ratio would mean nothing."""


def require(same: bool, otherwise: str) -> None:
    if not same:
        raise UnequalWorkError(otherwise)


def speedup(work: str, against: str, least: float | None, ours: Seconds, theirs: Seconds, detail: str) -> Row:
    """Make the row that says how many times quicker `ours` is than `theirs`, for equal amounts of work."""
    wall = theirs.wall / ours.wall
    cpu = theirs.cpu / ours.cpu
    return Row(
        work=work,
        against=against,
        target="" if least is None else f"at least {times(least)}",
        measured=times(wall),
        by_cpu=times(cpu),
        met=None if least is None else wall >= least,
        detail=detail,
    )


def times(ratio: float) -> str:
    return f"{ratio:,.0f} times" if ratio >= 100 else f"{ratio:.3g} times"
