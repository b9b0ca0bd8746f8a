"""The life of worker processes, seen from a parent of their own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest

from sampling.checkers.worker import Worker, WorkerError

ROOT = Path(__file__).resolve().parents[3]
OPEN = f"import sys; sys.path.insert(0, {str(ROOT)!r}); from sampling.checkers.catalogue import open_checker\n"
ECHO = "import sys, time\nprint(0, flush=True)\nfor line in sys.stdin: time.sleep(float(line)); print(line.strip())"


def descendants(pid):
    with suppress(OSError):
        children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
        return children + [later for child in children for later in descendants(child)]
    return []


def alive(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


def test_a_late_worker_is_replaced():
    with closing(Worker([sys.executable, "-u", "-c", ECHO], os.environ)) as worker:
        with pytest.raises(WorkerError, match="in time"):
            worker.ask(20, 0.1)
        assert worker.ask(0, 30) == 0


def test_the_worker_ignores_ctrl_c_and_a_users_sampling_py(tmp_path):
    (tmp_path / "sampling.py").write_text("raise SystemExit('shadowed')")
    script = r"""
import os, signal
checker = open_checker("math")
assert checker.grade("2", [r"\boxed{\sqrt4}"])[0].correct and "sympy" not in sys.modules
worker = checker._algebra._worker._process
signal.signal(signal.SIGINT, lambda *_: None)
os.killpg(0, signal.SIGINT)
assert checker.grade("3", [r"\boxed{\sqrt9}"])[0].correct and worker.poll() is None
"""
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", OPEN + script],
        cwd=tmp_path,
        env=environment,
        start_new_session=True,
        capture_output=True,
    )
    assert run.returncode == 0, run.stderr


@pytest.mark.parametrize(
    ("name", "gold", "response"),
    [
        ("math", r"\sqrt2", r"\boxed{\sum_{k=1}^{10^{9}} \sin(k^k)}"),
        ("code", '{"tests": [{"input": "", "output": ""}]}', "```\nwhile True: pass\n```"),
    ],
)
def test_a_busy_worker_dies_with_its_parent(name, gold, response):
    script = (
        f"c = open_checker({name!r}); c.grade({gold!r}, ['']); print(flush=True); c.grade({gold!r}, [{response!r}])"
    )
    with subprocess.Popen([sys.executable, "-c", OPEN + script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        time.sleep(0.7)
        workers = descendants(parent.pid)
        parent.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 3
    while any(map(alive, workers)) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert workers
    assert not any(map(alive, workers))
