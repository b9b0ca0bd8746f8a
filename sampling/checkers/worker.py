"""A killable process that answers one line of JSON with another."""

import json
import os
import selectors
import signal
import subprocess
import tempfile
import time
import weakref
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from threading import RLock
from typing import Any

_START_SECONDS = 120.0


class WorkerError(Exception):
    """The worker gave no reply, which says nothing about the answer it was asked to check."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Worker:
    """A child process that starts on first use, and again after a failure.

    The command writes one line when it is ready. Its last argument is a pipe that closes when this process dies.
    """

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], directory: str = "/") -> None:
        self._command = command
        self._environment = environment
        self._directory = directory
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = RLock()

    def ask(self, request: object, wall_seconds: float) -> Any:
        with self._lock:
            try:
                if self._process is None or self._process.poll() is not None:
                    self.close()
                    self._exchange(self._start(), b"", _START_SECONDS)
                assert self._process is not None
                return self._exchange(self._process, json.dumps(request).encode() + b"\n", wall_seconds)
            except BaseException as error:
                # After Ctrl-C too: a late reply would be taken for the next request's.
                self.close()
                if isinstance(error, OSError | ValueError):
                    raise WorkerError(f"the worker broke: {error}") from error
                raise

    def close(self) -> None:
        with self._lock:
            if self._process is not None:
                self._process = None
                self._release()

    def _start(self) -> subprocess.Popen[bytes]:
        with ExitStack() as resources:
            self._errors = resources.enter_context(tempfile.TemporaryFile())
            lifeline, held = os.pipe()
            resources.callback(os.close, held)
            try:
                # With no preexec_fn nothing runs between vfork and exec, so the parent's threads do no harm.
                process = subprocess.Popen(
                    [*self._command, str(lifeline)],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=self._errors,
                    pass_fds=[lifeline],
                    env=self._environment,
                    cwd=self._directory,
                    start_new_session=True,  # out of reach of the terminal's Ctrl-C
                )
            finally:
                os.close(lifeline)
            resources.enter_context(process)
            resources.callback(_kill, process)
            self._release = weakref.finalize(self, resources.pop_all().close)
        self._process = process
        return process

    def _exchange(self, process: subprocess.Popen[bytes], request: bytes, seconds: float) -> Any:
        assert process.stdin is not None and process.stdout is not None
        unsent = memoryview(request)
        reply = bytearray()
        os.set_blocking(process.stdin.fileno(), False)
        with selectors.DefaultSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            if unsent:
                selector.register(process.stdin, selectors.EVENT_WRITE)
            while not reply.endswith(b"\n"):
                if seconds <= 0:
                    raise WorkerError("the worker did not reply in time; the machine may be overloaded")
                started = time.monotonic()
                ready = selector.select(min(seconds, 1.0))
                seconds -= min(time.monotonic() - started, 2.0)  # time spent suspended is not the worker's
                for key, _ in ready:
                    if key.fileobj is process.stdin:
                        unsent = unsent[os.write(key.fd, unsent) :]
                        if not unsent:
                            selector.unregister(process.stdin)
                    elif chunk := os.read(key.fd, 1 << 20):
                        reply += chunk
                    else:
                        raise self._death(process)
        return json.loads(reply)

    def _death(self, process: subprocess.Popen[bytes]) -> WorkerError:
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        self._errors.seek(0)
        last_words = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2][:300]
        return WorkerError(
            f"the worker ended with status {process.returncode} {last_words}".strip(), process.returncode
        )


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
