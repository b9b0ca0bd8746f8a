"""Keeping child processes from outliving a run, and from holding on to what is the run's alone."""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO

# It waits for its input to end, and then kills its own process group. A copy waits too, one generation further down,
# because Ray kills the direct children of an actor that it ends.
_GUARD = "trap '' HUP INT TERM; exec 3<&0; guard() { read -r line <&3; kill -s KILL 0; }; guard & guard"

_kept_from_forks: set[int] = set()


@contextmanager
def kept_from_forks(file: BinaryIO) -> Iterator[BinaryIO]:
    """Close a file at the end of the block, and give no forked child a copy, which would keep a lock or a pipe open."""
    descriptor = file.fileno()
    with file:
        _kept_from_forks.add(descriptor)
        try:
            yield file
        finally:
            _kept_from_forks.discard(descriptor)


def _let_go_in_child() -> None:
    """Point the descriptors elsewhere. Closing them would free numbers that the child's file objects still hold."""
    while _kept_from_forks:
        nothing = os.open(os.devnull, os.O_RDWR)
        os.dup2(nothing, _kept_from_forks.pop(), inheritable=False)
        os.close(nothing)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_in_child)


class Leash:
    """A process group that is killed when this process ends, even by SIGKILL, or when it is closed.

    The group is not the terminal's, so Ctrl-C reaches only this process, which then ends the others in order.
    """

    def __init__(self) -> None:
        reading, writing = os.pipe()
        self._resources = ExitStack()
        self._resources.enter_context(kept_from_forks(os.fdopen(writing, "wb")))
        with os.fdopen(reading, "rb") as lifeline:
            self._guard = subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=lifeline, process_group=0)
        self._resources.callback(self._kill)

    def holding(self, target: Callable[..., object]) -> Callable[..., None]:
        """Wrap what a forked or spawned child is to run, so that the child and all below it are in the group."""
        return partial(_run_in_group, self._guard.pid, os.getpid(), target)

    def close(self) -> None:
        self._resources.close()

    def _kill(self) -> None:
        with suppress(ProcessLookupError, PermissionError):  # none is left alive
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._guard.wait()


def _run_in_group(group: int, parent: int, target: Callable[..., object], /, *args: object, **kwargs: object) -> None:
    try:
        os.setpgid(0, group)
    except PermissionError:  # the group was killed while this process started
        return
    if os.getppid() == parent:
        target(*args, **kwargs)
