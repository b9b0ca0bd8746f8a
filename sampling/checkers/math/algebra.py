"""The parent's side of the math worker: each formula is evaluated once, and costs at most one time-out."""

import os
import signal
import sys
from pathlib import Path
from threading import Lock
from typing import Any

from cachetools import LRUCache

from sampling.checkers.math.values import Number, Value, decode, plain_number
from sampling.checkers.worker import Worker, WorkerError

# The package is found beside this file, ahead of any sampling.py on the user's path; -P keeps out the directory.
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import sampling; del sys.path[0]; "
    "from sampling.checkers.math.service import main; main()"
)


class UndecidedError(Exception):
    """The checker cannot tell whether two answers are equal."""


class Algebra:
    def __init__(self, cpu_seconds: float) -> None:
        self._cpu_seconds = cpu_seconds
        command = [sys.executable, "-P", "-c", _START, str(Path(__file__).resolve().parents[3])]
        self._worker = Worker(command, {**os.environ, "PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"})
        self._values: LRUCache[tuple[str, bool], Value] = LRUCache(20_000)
        self._failures: LRUCache[tuple[tuple[str, ...], bool], str] = LRUCache(4096)
        self._cache_lock = Lock()

    def value(self, formula: str, *, cased: bool = False) -> Value:
        """Evaluate a formula at the fixed sample points. With `cased`, R and r are two variables."""
        with self._cache_lock:
            value = self._values.get((formula, cased))
        if value is None:
            number = plain_number(formula)
            value = decode(self._ask(formula, cased=cased)) if number is None else Value("sampled", (Number(number),))
            with self._cache_lock:
                self._values[formula, cased] = value
        return value

    def same_symbolically(self, gold: str, answer: str, *, cased: bool) -> bool:
        return bool(self._ask(gold, answer, cased=cased))

    def close(self) -> None:
        self._worker.close()

    def _ask(self, *formulas: str, cased: bool) -> Any:
        with self._cache_lock:
            earlier_failure = self._failures.get((formulas, cased))
        if earlier_failure:
            raise UndecidedError(earlier_failure)
        try:
            reply = self._worker.ask(
                {"formulas": formulas, "cased": cased, "cpu_seconds": self._cpu_seconds}, 60 + 20 * self._cpu_seconds
            )
        except WorkerError as error:
            if error.status != -signal.SIGPROF:
                raise  # not the formula's doing, so it is worth trying again
            reply = {"error": f"no decision after {self._cpu_seconds:g} s of CPU time"}
        if "error" in reply:
            reason = f"the comparison failed: {reply['error']}"
            with self._cache_lock:
                self._failures[formulas, cased] = reason
            raise UndecidedError(reason)
        return reply["result"]
