"""However a run is cut short, the next asks only for what was in flight, and stores what an undisturbed one does."""

import multiprocessing
import os
import random
import shutil
import signal
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from harness.cli import app
from harness.collect.replay import Replay
from harness.report import render
from harness.store.journal import Journal
from harness.store.store import Store
from sampling.chains import Branch, Chains
from sampling.engines.protocol import Completion, SamplingParams
from sampling.engines.simulated import SimulatedEngine
from sampling.scorers.simulated import SimulatedPrm
from sampling.steps import SEGMENTATIONS, Steps
from tests.engines import INSTRUCT, choice, faulty_server
from tests.studies import TINY, Folder

UNITS = "runs/**/*.parquet"
JOURNALS = "runs/small/journal/**/*"
SEARCHES = TINY.replace(
    "[best_of_n]\nboot", "[best_of_n, {method: beam, roots: 4, rounds: 4}, {method: agreement, depths: [4, 8]}]\nboot"
)
LONG = f"""\
seed: 3
models: [{INSTRUCT}]
benchmarks: [arithmetic]
sampling: {{max_tokens: 4000}}
problems: {{oracle: 8}}
oracle: {{roots: 3, continuations: 4}}
criteria: {{c: {{depth: 500}}}}
"""
PROMISED_SECONDS = 2


def copy(study, folder):
    return Folder(shutil.copytree(study.root, folder))


class Meter:
    """Lets the simulated engine finish a few requests at a time, counts them, and interrupts when told to."""

    def __init__(self, patch):
        self.answered, self.left = Counter(), None
        collect = SimulatedEngine.collect

        def some(engine):
            if self.left is not None and self.left <= 0:
                raise KeyboardInterrupt
            now, later = engine._queue[:7], engine._queue[7:]
            engine._queue = now
            answers = collect(engine)
            engine._queue = later
            self.answered.update((request.seed, request.prefix) for _, request in now)
            if self.left is not None:
                self.left -= len(now)
            return answers

        patch.setattr(SimulatedEngine, "collect", some)


@pytest.fixture(scope="module")
def searches(tmp_path_factory):
    """A study with every kind of unit, as locked, and the requests and files of an undisturbed run."""
    locked = Folder(tmp_path_factory.mktemp("searches"), SEARCHES)
    locked("lock")
    whole = copy(locked, tmp_path_factory.mktemp("whole") / "study")
    with pytest.MonkeyPatch.context() as patch:
        meter = Meter(patch)
        whole("run", code=4)
    return SimpleNamespace(locked=locked, answered=meter.answered, files=whole.files(UNITS))


def test_no_request_of_a_tree_a_pool_or_a_search_is_answered_twice(searches, tmp_path, monkeypatch):
    study, meter, draws = copy(searches.locked, tmp_path / "study"), Meter(monkeypatch), random.Random(0)
    journals = set()
    while meter.answered.total() < searches.answered.total() - 100:
        meter.left = draws.randint(1, 80)
        assert "Finished chains are kept" in study("run", code=5).stderr
        journals |= {name.split("/")[5].partition("-")[0] for name in study.files(JOURNALS)}
    meter.left = None
    study("run", code=4)
    assert {"tree", "pool", "beam", "agreement"} <= journals
    assert meter.answered == searches.answered
    assert study.files(UNITS) == searches.files
    assert not study.files(JOURNALS)


def test_a_search_keeps_its_path_though_its_prm_would_now_score_otherwise(searches, tmp_path, monkeypatch):
    study, meter = copy(searches.locked, tmp_path / "study"), Meter(monkeypatch)
    score, scored = SimulatedPrm.score, Counter()

    def counting(prm, solutions):
        scored.update(solutions)
        return score(prm, solutions)

    monkeypatch.setattr(SimulatedPrm, "score", counting)
    copy(searches.locked, tmp_path / "whole")("run", "--criterion", "a", code=4)
    undisturbed = Counter(scored)
    scored.clear()
    with monkeypatch.context() as patch:
        patch.setattr(Store, "write_rollouts", stopping_at("beam"))
        study("run", "--criterion", "a", code=5)
    assert scored
    study("run", "--criterion", "a", code=4)
    assert scored == undisturbed
    assert set(meter.answered.values()) == {2}  # once in each of the two studies


def stopping_at(arm):
    write = Store.write_rollouts

    def write_others(store, unit, rollouts, **metadata):
        if unit.arm == arm:
            raise KeyboardInterrupt
        return write(store, unit, rollouts, **metadata)

    return write_others


def test_chains_of_another_precision_are_not_mixed_in(searches, tmp_path, monkeypatch):
    study, meter, start = copy(searches.locked, tmp_path / "study"), Meter(monkeypatch), SimulatedEngine.__init__

    def in_16_bits(engine):
        start(engine)
        engine.provenance["dtype"] = "float16"

    with monkeypatch.context() as patch:
        patch.setattr(SimulatedEngine, "__init__", in_16_bits)
        meter.left = 1
        study("run", code=5)
    assert study.files(JOURNALS)
    meter.left = None
    study("run", code=4)
    assert (meter.answered - searches.answered).total() > 0


def test_a_step_is_replayed_only_after_the_tokens_that_it_followed(tmp_path):
    def requests(first_step):
        """Run a chain of two steps, and return what reaches the engine. The first step's answer is not journaled."""
        chains = Chains((1, 2), 5, 99, SamplingParams(), SimpleNamespace(decode=lambda tokens: bytes(tokens).decode()))
        job = chains.grow("trunk", [Branch("r0", goals=[Steps(SEGMENTATIONS["newline"], 2)])])
        asked = []
        with closing(Journal(tmp_path)) as journal, suppress(StopIteration):
            replayed = Replay(journal, "unit", SimulatedEngine().provenance).run(job)
            need = next(replayed)
            for text in (first_step, b"z\n"):
                asked += need.requests
                completion = Completion(tuple(text), "stop")
                if text != first_step:
                    need.on_each(need.requests[0], completion)
                need = replayed.send([completion])
        return len(asked)

    assert [requests(b"a\n"), requests(b"a\n"), requests(b"b\n")] == [2, 1, 2]


def test_a_journal_that_outlived_its_unit_is_removed(searches, tmp_path, monkeypatch):
    study = copy(searches.locked, tmp_path / "study")
    with monkeypatch.context() as patch:
        patch.setattr(Journal, "discard", Mock(side_effect=KeyboardInterrupt))
        study("run", code=5)
    assert study.files(JOURNALS)
    study("run", code=4)
    assert (study.files(JOURNALS), study.files(UNITS)) == ({}, searches.files)


def test_a_torn_or_spoiled_end_costs_only_its_own_records(tmp_path):
    records = {bytes([number]) * 16: bytes(range(number)) for number in range(1, 5)}
    folder = tmp_path / "unit"
    with closing(Journal(tmp_path)) as journal:
        for key, value in records.items():
            journal.add(folder, key, value)
    [path] = folder.iterdir()
    whole = path.read_bytes()
    assert journal.read(folder) == records
    ends = [sum(24 + size for size in range(1, count + 1)) for count in range(1, 5)]
    for size in range(len(whole)):
        for tail in (b"", bytes(64), b"\xff" * 64):
            if whole[size : size + 1] != tail[:1]:
                path.write_bytes(whole[:size] + tail)
                assert journal.read(folder) == dict(list(records.items())[: sum(end <= size for end in ends)])


def test_a_journal_that_cannot_be_written_stops_the_run(searches, tmp_path, monkeypatch):
    study = copy(searches.locked, tmp_path / "study")
    monkeypatch.setattr(Journal, "_write", Mock(side_effect=OSError(28, "No space left on device")))
    monkeypatch.setattr("harness.store.journal._SECONDS_BETWEEN_WRITES", 0)
    assert "No space left on device" in study("run", code=5).stderr


def run_on(root, url):
    render.draw_figures = lambda *_: {}
    os.chdir(root)
    sys.stderr = (root / "log").open("w", buffering=1)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    app(["run", "--server", url, "--concurrency", "8"])


class Server:
    """Writes chains of 2,000 to 4,000 tokens, and notes each answer."""

    def __init__(self, pause=0.0):
        self.answers, self.pause = [], pause
        self.stop_after, self.is_stalled, self.may_go_on = None, threading.Event(), threading.Event()
        self.counting = threading.Lock()

    def answer(self, body):
        time.sleep(self.pause)
        draws = random.Random(body["seed"])
        tokens = [*draws.choices(range(100, 150), k=draws.randint(2000, 3400)), 2][: body["max_tokens"]]
        with self.counting:
            is_late = self.stop_after is not None and len(self.answers) >= self.stop_after
            if not is_late:
                self.answers.append(SimpleNamespace(seed=body["seed"], tokens=len(tokens)))
        if is_late:
            self.is_stalled.set()
            self.may_go_on.wait()
        return 200, choice(body, tokens, "stop" if tokens[-1] == 2 else "length")

    def twice(self):
        """The answers that were asked for again."""
        last = {answer.seed: answer for answer in self.answers}
        return [answer for answer in self.answers if answer is not last[answer.seed]]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    locked, server = Folder(tmp_path_factory.mktemp("served"), LONG), Server()
    locked("lock")
    whole = copy(locked, tmp_path_factory.mktemp("whole") / "study")
    with faulty_server(server.answer, context=8192) as url:
        whole("run", "--server", url, code=4)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(["harness.run", "sampling.tokenizer", "tests.killing"])
    return SimpleNamespace(locked=locked, requests=len(server.answers), files=whole.files(UNITS), processes=processes)


def test_kill_9_loses_only_the_requests_in_flight(served, tmp_path):
    study, server = copy(served.locked, tmp_path / "study"), Server()
    with faulty_server(server.answer, context=8192) as url:
        for server.stop_after in sorted(random.Random(0).sample(range(10, served.requests - 1), 2)):
            server.is_stalled.clear()
            run = served.processes.Process(target=run_on, args=(study.root, url), daemon=True)
            run.start()
            assert server.is_stalled.wait(120)
            time.sleep(PROMISED_SECONDS)
            run.kill()
            run.join()
        assert not study.files(UNITS)
        server.stop_after = None
        server.may_go_on.set()
        study("run", "--server", url, code=4)
    assert sum(answer.tokens for answer in server.answers) > 250_000
    assert server.twice() == []
    assert study.files(UNITS) == served.files


@pytest.mark.parametrize("count", [2, pytest.param(30, marks=pytest.mark.slow)])
def test_signals_at_random_moments(served, tmp_path, count):
    """Ctrl-C and SIGTERM end with exit 5, and neither they nor SIGKILL change what is stored."""
    study, server, draws = copy(served.locked, tmp_path / "study"), Server(pause=0.02), random.Random(count)
    with faulty_server(server.answer, context=8192) as url:
        for turn in range(count):
            sent = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)[turn % 3]
            before = len(server.answers)
            server.stop_after = before + draws.randint(1, 60 // count + 1)
            run = served.processes.Process(target=run_on, args=(study.root, url), daemon=True)
            run.start()
            while len(server.answers) == before and run.is_alive():
                time.sleep(0.002)
            time.sleep(draws.uniform(0, 0.05))
            os.kill(run.pid, sent)
            run.join(60)
            log = (study.root / "log").read_text()
            if sent != signal.SIGKILL:
                assert (run.exitcode, "error: interrupted." in log, "Traceback" in log) == (5, True, False), log
        server.stop_after = None
        server.may_go_on.set()
        study("run", "--server", url, code=4)
    assert study.files(UNITS) == served.files


def test_an_error_that_an_interruption_causes_is_an_interruption(locked, monkeypatch):
    def half_done(engine):
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            sys.exit(15)

    monkeypatch.setattr(SimulatedEngine, "collect", half_done)
    assert "error: interrupted." in locked("run", code=5).stderr
