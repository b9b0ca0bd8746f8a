"""A run that is killed at a chosen moment, however fast the machine is."""

import os
import signal
import sys
from itertools import count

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
