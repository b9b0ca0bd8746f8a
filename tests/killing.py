"""A run that is killed at a chosen moment, however fast the machine is, and what it leaves behind."""

import os
import signal
import sys
import time
from contextlib import suppress
from itertools import count

import psutil

from harness.cli import app
from harness.report import render


def run_until_killed(root, place, writes, delay):
    """SIGKILL comes `delay` seconds after the start of putting in place the so-manyth file whose path has `place`."""
    written = count(1)

    def kill(*_):
        os.kill(os.getpid(), signal.SIGKILL)

    def watch(event, arguments):
        if event in ("os.rename", "os.link") and place in str(arguments[1]) and next(written) == writes:
            signal.setitimer(signal.ITIMER_REAL, delay) if delay else kill()

    render.draw_figures = lambda *_: {}
    os.chdir(root)
    signal.signal(signal.SIGALRM, kill)
    sys.addaudithook(watch)
    app(["run"])


def survivors(processes, seconds=20):
    """Wait for processes to end, and return those that do not. One that only waits to be reaped has ended."""

    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + seconds
    while (alive := list(filter(lives, processes))) and time.monotonic() < deadline:
        time.sleep(0.05)
    return alive
