"""Who may work on what. All are locks of the operating system, so they end with their process, even at SIGKILL.

No forked child, such as vLLM's engine, keeps one: `FileLock` sees to its own, and locked bytes are never inherited.
"""

import errno
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from harness.errors import HarnessError
from harness.lock.units import Unit
from harness.plan.study import Study
from sampling.processes import kept_from_forks

_SECONDS_OF_A_GLANCE = 0.5  # `at_work` holds the lock for a moment
_SECONDS_BETWEEN_TRIES = 0.05


@contextmanager
def only_run(study: Study, plan: str) -> Iterator[None]:
    """Hold a plan alone, as the one process that may write its results to the ledger."""
    study.make_runs()
    try:
        held = FileLock(_run_lock(study, plan)).acquire(timeout=_SECONDS_OF_A_GLANCE)
    except Timeout as error:
        raise _taken(plan) from error
    with held:
        yield


@contextmanager
def among_shards(study: Study, plan: str) -> Iterator[None]:
    """Hold a plan together with other shards, and keep out a whole run or an amendment."""
    study.make_runs()
    with kept_from_forks(_run_lock(study, plan).open("a+b")) as file:
        deadline = time.monotonic() + _SECONDS_OF_A_GLANCE
        while not _take_shared_lock(file):
            if time.monotonic() >= deadline:
                raise _taken(plan)
            time.sleep(_SECONDS_BETWEEN_TRIES)
        yield


def _take_shared_lock(file: BinaryIO) -> bool:
    """Try to lock a file beside other readers. `FileLock` has only exclusive locks, and flock has no timeout."""
    import fcntl

    try:
        with _where_locks_exist():
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def at_work(study: Study, plan: str) -> bool:
    """Tell whether this machine can see that a run or a shard has the plan."""
    path = _run_lock(study, plan)
    try:
        if path.exists():
            FileLock(path).acquire(timeout=0).lock.release()
    except Timeout:
        return True
    except OSError:  # a reader may lack the right to lock
        pass
    return False


class Claims:
    """The units that this process is collecting: one locked byte each, in a file that all workers have open.

    They only save work. Without them two workers could sample one unit, and the store would keep the first.
    """

    def __init__(self, file: BinaryIO | None = None) -> None:
        self._file = file  # None where this process is alone

    @classmethod
    @contextmanager
    def among_workers(cls, study: Study, plan: str) -> Iterator["Claims"]:
        with (study.root / "runs" / f".units-{plan}.lock").open("a+b") as file:
            yield cls(file)

    def take(self, unit: Unit) -> bool:
        """Claim a unit, or return False if another worker has it."""
        try:
            self._lock(unit, held=True)
        except OSError as error:
            if error.errno in (errno.EACCES, errno.EAGAIN):
                return False
            raise
        return True

    def release(self, unit: Unit) -> None:
        self._lock(unit, held=False)

    def _lock(self, unit: Unit, *, held: bool) -> None:
        if self._file:
            import fcntl

            action = fcntl.LOCK_EX | fcntl.LOCK_NB if held else fcntl.LOCK_UN
            with _where_locks_exist():
                fcntl.lockf(self._file, action, 1, int(unit.key[:12], 16))


@contextmanager
def _where_locks_exist() -> Iterator[None]:
    """Go on without a lock on a file system that has none."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise


def _run_lock(study: Study, plan: str) -> Path:
    return study.root / "runs" / f".run-{plan}.lock"


def _taken(plan: str) -> HarnessError:
    return HarnessError(f"another `harness` is at work on {plan}. Let it finish, or share the work with --shard.")
