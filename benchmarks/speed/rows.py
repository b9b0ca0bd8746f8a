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


@dataclass(frozen=True, slots=True)
class Row:
    work: str
    against: str
    target: str
    measured: str
    by_cpu: str
    met: bool | None  # None without a target
    detail: str


class UnequalWorkError(Exception):
    """The two sides did not do the same work, so their ratio would mean nothing."""


def require(same: bool, otherwise: str) -> None:
    if not same:
        raise UnequalWorkError(otherwise)


def speedup(work: str, against: str, least: float | None, ours: Seconds, theirs: Seconds, detail: str) -> Row:
    """`ours` and `theirs` are for equal amounts of work."""
    wall, cpu = theirs.wall / ours.wall, theirs.cpu / ours.cpu
    target, met = ("", None) if least is None else (f"at least {times(least)}", wall >= least)
    return Row(work, against, target, times(wall), times(cpu), met, detail)


def times(ratio: float) -> str:
    return f"{ratio:,.0f} times" if ratio >= 100 else f"{ratio:.3g} times"
