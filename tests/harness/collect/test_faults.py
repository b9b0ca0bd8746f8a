"""Each fault of a long run: nothing finished is lost or doubled, no error is graded, and the command carries on."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections import Counter
from dataclasses import replace
from itertools import count
from unittest.mock import Mock

import pandas as pd
import pytest

from harness.files import write_once
from harness.store.store import Store
from sampling.engines.simulated import SimulatedEngine
from sampling.scorers.simulated import SimulatedPrm
from tests.engines import INSTRUCT, choice, faulty_server, hurry
from tests.studies import HARNESS, Folder

UNITS = "runs/**/*.parquet"
SERVED = f"""\
seed: 3
models: [{INSTRUCT}]
benchmarks: [{{source: arithmetic, name: short, steps: 2}}, {{source: arithmetic, name: long, steps: 9}}]
sampling: {{max_tokens: 40}}
problems: {{oracle: 4}}
problems_per_unit: 2
oracle: {{roots: 2, continuations: 2}}
criteria: {{c: {{depth: 1}}}}
"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """A study for a server, as locked, and the seeds and files of a run with no fault."""
    locked, seeds = Folder(tmp_path_factory.mktemp("served"), SERVED), Counter()
    locked("lock")
    whole = Folder(shutil.copytree(locked.root, tmp_path_factory.mktemp("whole") / "study"))
    with faulty_server(lambda body: seeds.update([body["seed"]]) or answer(body)) as url:
        whole("run", "--server", url, code=4)
    return locked, seeds, whole.files(UNITS)


@pytest.fixture
def study(served, tmp_path):
    return Folder(shutil.copytree(served[0].root, tmp_path / "study"))


def answer(body):
    one = body["max_tokens"] == 1
    return 200, choice(body, (100 + body["seed"] % 50, *[2] * (not one)), "length" if one else "stop")


def stalled_at_the_first_unit(study, *arguments):
    """A run that stops itself once its first unit is in place, so that the test cannot come too late."""
    script = (
        "import os, signal, sys; from harness.cli import main; seen = []\n"
        "def watch(event, arguments):\n"
        "    if event == 'os.link' and '/grades/' in str(arguments[1]) and not seen:\n"
        "        seen.append(1); os.kill(os.getpid(), signal.SIGSTOP)\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler); sys.addaudithook(watch); main()"
    )
    command = [sys.executable, "-c", script, "run", *arguments]
    run = subprocess.Popen(command, cwd=study.root, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    os.waitpid(run.pid, os.WUNTRACED)
    return run


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_or_sigterm_and_a_second_run_meanwhile(locked, original, interruption):
    run = stalled_at_the_first_unit(locked, "--criterion", "a", "--concurrency", "8")
    kept = locked.files(UNITS)
    assert locked.json("status")["running"]
    for second in (["run"], ["run", "--shard", "0/2"], ["amend", "--reason", "now"]):
        assert "another `harness`" in locked(*second, code=5).stderr
    assert locked.files(UNITS) == kept != {}
    run.send_signal(interruption)
    run.send_signal(signal.SIGCONT)
    assert "the same command carries on" in run.communicate()[1]
    assert run.returncode == 5
    status = locked.json("status")
    assert (status["running"], status["missing"] > 0) == (False, True)
    assert status["next"] == "harness run small --criterion a --concurrency 8"
    locked("audit")
    locked(*status["next"].split()[1:], code=4)
    assert locked.json("status")["next"] == "harness run small"
    locked("run", code=4)
    assert locked.files(UNITS) == original.files(UNITS)


def test_the_same_shard_twice_shares_its_units_and_a_dead_one_frees_them(locked, original):
    first = stalled_at_the_first_unit(locked, "--shard", "0/1")
    assert "another `harness`" in locked("run", code=5).stderr
    threading.Timer(1, first.kill).start()  # until then, it holds units that the second needs
    locked("run", "--shard", "0/1")
    first.communicate()
    assert locked.files(UNITS) == original.files(UNITS)


def test_where_locks_do_not_hold_the_first_unit_stored_stands(study, monkeypatch):
    """Another worker stores each unit just before this one does, with other tokens."""
    write = Store.write_rollouts

    def after_another(store, unit, rollouts, **metadata):
        theirs = {p: [replace(r, text=r.text and "Answer: 7777") for r in each] for p, each in rollouts.items()}
        assert write(store, unit, theirs, **metadata)
        return write(store, unit, rollouts, **metadata)

    monkeypatch.setattr(Store, "write_rollouts", after_another)
    with faulty_server(answer) as url:
        study("run", "--server", url, code=4)
    assert set(pd.concat(map(pd.read_parquet, study.root.glob("runs/small/grades/*/*/*"))).answer) == {"7777"}
    assert study.json("audit")["clean"]


def test_a_file_is_written_once_with_or_without_hard_links(tmp_path, monkeypatch):
    assert [write_once(tmp_path / "a", content) for content in (b"1", b"2")] == [True, False]
    monkeypatch.setattr("pathlib.Path.hardlink_to", Mock(side_effect=PermissionError))
    assert [write_once(tmp_path / "b", content) for content in (b"1", b"2")] == [True, False]
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"1", "b": b"1"}


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap for a small disk")
@pytest.mark.parametrize("folder", ["runs", "reports"])
def test_a_full_disk(locked, original, tmp_path, folder):
    disk = ["bwrap", "--dev-bind", "/", "/", "--size", "60000", "--tmpfs", locked.root / folder]
    script = f'"$0" run --skip-disk-check; code=$?; cp -r {folder} "$1"; exit $code'
    result = locked.process(*disk, "sh", "-c", script, HARNESS, tmp_path / "saved")
    assert (result.returncode, "No space left on device" in result.stderr) == (5, True), result.stderr
    assert "Traceback" not in result.stderr
    shutil.copytree(tmp_path / "saved", locked.root / folder, dirs_exist_ok=True)
    assert locked.files(UNITS) or locked.files("runs/**/*.journal")  # a journal may be what fills it
    locked("run", code=4)
    for pattern in (UNITS, "reports/small/*.json"):
        assert locked.files(pattern) == original.files(pattern)


def test_an_engine_out_of_memory_goes_on_with_smaller_batches(locked, original, monkeypatch):
    collect, batches = SimulatedEngine.collect, []

    def within_memory(engine):
        batches.append(len(engine._queue))
        if batches[-1] > 20:
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return collect(engine)

    monkeypatch.setattr(SimulatedEngine, "collect", within_memory)
    assert "Finished chains stay" in locked("run", code=4).stderr
    assert locked.files(UNITS) == original.files(UNITS)
    assert 0 < sum(size > 20 for size in batches) <= 2 * 8  # for each model, a few halvings in all


@pytest.mark.parametrize("message", ["CUDA error: an illegal memory access", "CUDA out of memory"])
def test_after_a_request_that_breaks_the_engine_the_other_cells_run_at_full_width(tmp_path, monkeypatch, message):
    plan = SERVED.replace(INSTRUCT, "m").replace("oracle: 4", "oracle: 40").replace("tokens: 40", "tokens: 64")
    study, collect, bad, batches = Folder(tmp_path, plan + "engine: simulated\n"), SimulatedEngine.collect, [], []
    study("lock")

    def breaking(engine):
        seeds = [request.seed for _, request in engine._queue]
        bad.append(bad[0] if bad else seeds[0])
        if bad[0] in seeds:
            raise RuntimeError(message)
        batches.append(len(seeds))
        return collect(engine)

    monkeypatch.setattr(SimulatedEngine, "collect", breaking)
    assert "1 cell could not be finished" in study("run", code=5).stderr
    assert sorted(cell["done"] for cell in study.json("status")["cells"]) == [0, 20]
    assert batches == [80, 160]


def test_status_offers_no_command_that_is_done_or_void(locked, monkeypatch):
    def cut_short(*arguments):
        with monkeypatch.context() as patch:
            patch.setattr(SimulatedEngine, "collect", Mock(side_effect=KeyboardInterrupt))
            locked("run", *arguments, code=5)

    cut_short("--shard", "0/2", "--model", "m1")
    cut_short("--shard", "1/2")
    assert len(locked.json("status")["unfinished_commands"]) == 2
    locked.edit("prereg/small.yaml", "m1", "m3")
    locked("amend", "--reason", "another model")
    assert locked.json("status")["next"] == "harness run small"
    cut_short("--shard", "1/2")
    locked("run", "--shard", "0/1")
    assert locked.json("status")["next"] == "harness run small"
    assert "Next: cd study && harness run small" in Folder(locked.root.parent)("status", locked.plan).stdout


def test_a_reader_that_hangs_up_is_no_fail(locked):
    script = '"$0" run --shard 0/1 2>&1 | head -1; exit ${PIPESTATUS[0]}'
    assert locked.process("bash", "-c", script, HARNESS).returncode == 5


def test_a_model_that_cannot_load_does_not_stop_the_next(locked, original, monkeypatch):
    start, loads = SimulatedEngine.__init__, count()
    with monkeypatch.context() as patch:
        patch.setattr(SimulatedEngine, "__init__", lambda self: start(self) if next(loads) else bytearray(2**60))
        assert "m1 on arithmetic: cannot load m1: MemoryError" in locked("run", code=5).stderr
    assert [cell["done"] == cell["units"] for cell in locked.json("status")["cells"]] == [False, True]
    assert "Errored: m1 on arithmetic: cannot load m1" in locked("status").stdout
    assert not locked.files("reports/**/*")
    locked("run", code=4)
    assert (locked.json("status")["errored"], locked.files(UNITS)) == (0, original.files(UNITS))


def test_a_prm_that_fails_on_one_cell_costs_no_other_and_no_rollout(locked, original, monkeypatch):
    score, questions = SimulatedPrm.score, []

    def choking(prm, solutions):
        questions.append(questions[0] if questions else solutions[0].question)
        if any(solution.question == questions[0] for solution in solutions):
            raise ValueError("cannot read this one")
        return score(prm, solutions)

    with monkeypatch.context() as patch:
        patch.setattr(SimulatedPrm, "score", choking)
        assert "1 cell could not be finished" in locked("run", code=5).stderr
    [error] = locked.json("status")["errors"]
    assert (error["model"], "/scores-" in error["unit"], "cannot read" in error["error"]) == ("m1", True, True)
    assert locked.files(UNITS).items() < original.files(UNITS).items()
    locked("run", code=4)
    assert locked.files(UNITS) == original.files(UNITS)


def test_a_cell_whose_requests_always_fail_does_not_stop_the_other(study, served, monkeypatch):
    hurry(monkeypatch)
    lengths = []

    def failing_short_prompts(body):
        if len(body["prompt"]) <= 8:  # a trial
            return answer(body)
        lengths.append(len(body["prompt"]))
        return (500, {"error": "no"}) if lengths[-1] < 2 * min(lengths) else answer(body)

    with faulty_server(failing_short_prompts) as url:
        assert "on short: the server at" in study("run", "--server", url, code=5).stderr
    status = study.json("status")
    assert {cell["dataset"]: cell["done"] for cell in status["cells"]} == {"short": 0, "long": 2}
    assert (status["errored"], status["next"]) == (1, f"harness run small --server {url}")
    with faulty_server(answer) as url:
        study("run", "--server", url, code=4)
    assert study.files(UNITS) == served[2]
