"""Wall time and CPU time, side by side."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True, order=True, slots=True)
class Seconds:
    wall: float
    cpu: float

    def __sub__(self, earlier: "Seconds") -> "Seconds":
        return Seconds(self.wall - earlier.wall, self.cpu - earlier.cpu)

    def per(self, amount: float) -> "Seconds":
        return Seconds(self.wall / amount, self.cpu / amount)


def now() -> Seconds:
    children = _of_children()
    return Seconds(time.perf_counter(), time.process_time() + children)


def timed(work: Callable[[], T]) -> tuple[T, Seconds]:
    started = now()
    result = work()
    # These two come first, since finding the children takes milliseconds.
    wall = time.perf_counter()
    own = time.process_time()
    return result, Seconds(wall, own + _of_children()) - started


def _of_children() -> float:
    """Sum the CPU seconds of this process's children, whether they have ended or not.

    The math checker's worker outlives a measurement, and `os.times` counts only children that have ended.
    """
    ended = os.times()
    ticks = 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = path.read_text().rpartition(")")[2].split()
            if int(fields[1]) == os.getpid():
                ticks += int(fields[11]) + int(fields[12])
    return ended.children_user + ended.children_system + ticks / os.sysconf("SC_CLK_TCK")
