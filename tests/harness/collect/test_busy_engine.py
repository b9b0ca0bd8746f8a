"""What an engine sees of a run: enough to do, siblings together, and no more held than a few units need."""

import sys
import threading
import time
from itertools import groupby

from harness.collect.grading import Task
from harness.store.store import Store
from sampling.engines.simulated import SimulatedEngine
from tests.engines import INSTRUCT, choice, faulty_server
from tests.studies import Folder

TREES = """\
seed: 3
engine: simulated
models: [m]
benchmarks: [{source: arithmetic, steps: 5}]
sampling: {max_tokens: 64}
problems: {oracle: PROBLEMS}
problems_per_unit: 2
oracle: {roots: 4, continuations: 4, depths: [4, 8]}
criteria: {c: {depth: 4}}
"""


def trees(folder, problems, plan=TREES):
    study = Folder(folder, plan.replace("PROBLEMS", str(problems)))
    study("lock")
    return study


def test_one_very_long_chain_holds_up_only_its_own_unit(tmp_path, monkeypatch):
    study, collect, loads, stored = trees(tmp_path, 40), SimulatedEngine.collect, [], []

    def eight_at_a_time(engine):
        """The first request ends only when nothing else is left."""
        queue = engine._queue
        loads.append(len(queue))
        if len(queue) == 1 and not stored:
            stored.append(len(study.files("runs/small/rollouts/**/*")))
        held = int(queue[0][0] == 0 and not stored)
        engine._queue, rest = queue[held : held + 8], queue[:held] + queue[held + 8 :]
        answers, engine._queue = collect(engine), rest
        return answers

    monkeypatch.setattr(SimulatedEngine, "collect", eight_at_a_time)
    monkeypatch.setattr(SimulatedEngine, "capacity", 32)
    study("run", "--shard", "0/1")
    assert stored == [19]
    draining = next(step for step, load in enumerate(loads) if load < 32)
    assert draining > 0.85 * len(loads)


def test_the_continuations_of_a_trunk_come_together_and_shortest_first(tmp_path, monkeypatch):
    submit, prefixes = SimulatedEngine.submit, []
    monkeypatch.setattr(SimulatedEngine, "submit", lambda e, t, r: (prefixes.append(r.prefix), submit(e, t, r)))
    trees(tmp_path, 6)("run", "--shard", "0/1")
    runs = [(prefix, len(list(same))) for prefix, same in groupby(prefixes[6 * 4 :])]
    assert [size for _, size in runs] == [4] * (6 * 4 * 2)
    assert all(long[: len(short)] == short for (short, _), (long, _) in zip(runs[::2], runs[1::2], strict=True))


def test_the_engine_generates_while_a_unit_is_written_and_graded(tmp_path, monkeypatch):
    plan = TREES.replace("engine: simulated\n", "").replace("[m]", f"[{INSTRUCT}]")
    study, asked, overlapped = trees(tmp_path, 40, plan), threading.Event(), {}

    def until_a_request_comes(owner, name):
        work = getattr(owner, name)

        def wait_first(*arguments, **options):
            if name not in overlapped:
                asked.clear()
                overlapped[name] = all(asked.wait(20) and not asked.clear() for _ in range(3))
            return work(*arguments, **options)

        monkeypatch.setattr(owner, name, wait_first)

    until_a_request_comes(Store, "write_rollouts")
    until_a_request_comes(Task, "_rows")
    with faulty_server(lambda body: (time.sleep(0.02) or asked.set() or 200, choice(body))) as url:
        study("run", "--server", url, "--concurrency", 10, "--shard", "0/1")
    assert overlapped == {"write_rollouts": True, "_rows": True}


def test_memory_does_not_grow_with_the_study(tmp_path, monkeypatch):
    monkeypatch.setattr(SimulatedEngine, "capacity", 64)
    write, held = Store.write, []
    monkeypatch.setattr(Store, "write", lambda *a, **k: (held.append(sys.getallocatedblocks()), write(*a, **k))[1])
    trees(tmp_path, 400, TREES.replace("unit: 2", "unit: 8"))("run", "--shard", "0/1")
    assert len(held) == 100
    # Between these lie 240 problems of 36 rollouts. Keeping one block for each rollout would fail.
    assert max(held[80:]) - max(held[:20]) < 240 * 36
