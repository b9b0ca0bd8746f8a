"""What is loaded for each unit, what that costs, and that it changes nothing that is stored."""

import shutil
from collections import Counter
from itertools import groupby
from types import SimpleNamespace

import pytest

from harness.collect.claims import Claims
from harness.collect.cost.dry_run import provisional_lock
from harness.collect.placement import Site, actor_gpus, stages_of
from harness.collect.unit_queue import UnitQueue
from harness.lock.planner import planned_units
from harness.plan.options import RunOptions
from harness.plan.source import PlanSource
from harness.plan.study import Study
from sampling.engines.catalogue import LocalEngine
from sampling.engines.simulated import SimulatedEngine
from sampling.errors import SetupError
from sampling.scorers.simulated import SimulatedPrm
from tests.engines import BASE, choice, faulty_server
from tests.studies import Folder
from tests.tiny_prms import build_tiny_prm

UNITS = "runs/**/*.parquet"
# Its baselines wait for the searches, and its outcome searches for all tuning.
TUNED = """\
seed: 5
engine: simulated
models: [m]
benchmarks: [{source: arithmetic, steps: 3}]
sampling: {max_tokens: 64}
problems: {predictor: 2, tuning: 2, outcome: 4}
problems_per_unit: 2
pool: as_needed
reference: {problems: 2, chains: 2}
scorers: [{source: p}, {source: q, quality: 0.4}]
guidance:
  - {method: best_of_n, scorer: p, n: 2, aggregation: [min, last]}
  - {method: beam, scorer: q, roots: 2, keep: [1, 2], steps_per_round: 3}
criteria: {a: {outcomes: [best]}}
"""
PRICED = """\
seed: 1
models: [{source: org/m, billions: 8}]
benchmarks: [math500]
sampling: {max_tokens: 20000}
problems: {predictor: 2, outcome: 10}
pool: 4
scorers: [{source: org/p, context: 4000}]
guidance: [{method: best_of_n, n: 4}]
criteria: {a: {depth: 1000, outcomes: [best_of_n]}}
cost: {chain_tokens: 12000, length_spread: 0, tokens_per_second: 1000, scorer_tokens_per_second: 10000}
"""
SEARCHING = PRICED.replace("n: 4}", "n: 4}, {method: beam, roots: 4, keep: 1, rounds: 2}")
REAL = f"""\
seed: 3
models: [{BASE}]
benchmarks: [{{source: arithmetic, steps: 2, prompts: {{few_shot: "{{question}}\\n1. Add.\\n2. Add"}}}}]
sampling: {{max_tokens: 6}}
problems: {{predictor: 2, outcome: 2}}
predictor: {{roots: 2, continuations: 2, depths: [2]}}
pool: 2
token_budget: 100
scorers: [{{source: prm, format: qwen, processbench_f1: 50}}]
guidance: [{{method: best_of_n, n: 2}}, {{method: beam, roots: 2, keep: 1}}]
criteria: {{a: {{depth: 2, outcomes: [beam, best_of_n]}}}}
cost: {{gpu_hours: 0.000001}}
"""


def lock_of(folder, plan):
    Folder(folder, plan)
    return provisional_lock(PlanSource.read(Study(folder), "small"))


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    return lock_of(tmp_path_factory.mktemp("tuned"), TUNED)


def staged(lock, gpus=1, served=(), **options):
    return stages_of(lock.plan, "m", planned_units(lock), RunOptions(**options), Site(gpus, frozenset(served)))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, [("scoring", {"p": None}, None, 1), ("shared", {"q": None}, 0.65, 1)]),
        ({"prm_memory": 0.5}, [("scoring", {"p": None}, None, 1), ("shared", {"q": None}, 0.4, 1)]),
        ({"gpus": 8}, [("scoring", {"p": None}, None, 1), ("spare", {"q": 1}, None, 2)]),
        ({"gpus": 8, "prm_device": 0}, [("scoring", {"p": 0}, None, 1), ("shared", {"q": 0}, 0.65, 1)]),
        ({"served": "p"}, [("shared", {"q": None}, 0.65, 1)]),
    ],
)
def test_the_policy_gives_up_memory_only_for_the_searches(tuned, given, expected):
    first, *middle, last = stages = staged(tuned, **given)
    assert [(each.arrangement, each.prms, each.policy_memory, each.gpus) for each in middle] == expected
    for alone in (first, last):
        assert (alone.samples, alone.prms, alone.policy_memory, alone.gpus) == (True, {}, None, 1)
    assert {(unit.role, unit.arm) for unit in last.units} == {("outcome", "baseline")}
    assert all(each.samples == (each.arrangement != "scoring") for each in stages)
    number = {unit: place for place, stage in enumerate(stages) for unit in stage.units}
    assert Counter(unit for stage in stages for unit in stage.units) == Counter(planned_units(tuned))
    for unit, place in number.items():
        assert all(number[need] <= place for need in unit.needs)
        assert unit.scorer in (None, *given.get("served", ""), *stages[place].prms)


@pytest.mark.parametrize(
    ("given", "prms", "gpus"),
    [
        ({"served": "pq"}, {}, 1),
        ({"gpus": 4, "prm_device": 3}, {"p": 3, "q": 3}, 2),
        ({"gpus": 4, "prm_device": 3, "ray": "local"}, {"p": 3, "q": 3}, 4),
        ({"servers": ["url"]}, {"p": None, "q": None}, 2),
    ],
)
def test_prms_that_are_in_no_ones_way_need_no_stages(tuned, given, prms, gpus):
    [stage] = staged(tuned, **given)
    assert (stage.prms, stage.gpus, stage.policy_memory, stage.samples) == (prms, gpus, None, True)


@pytest.mark.parametrize(
    ("model", "options", "gpus"),
    [
        ("billions: 8", {}, 1),
        ("billions: 8, tensor_parallel: 2", {"prm_device": 0}, 2),
        ("billions: 8, tensor_parallel: 2", {"prm_device": 2}, 3),
        ("billions: 24", {}, 2),  # 48 GB of weights in 52
        ("billions: 24, tensor_parallel: 2", {}, 2),
        ("billions: 24", {"prm_servers": ["url"]}, 1),
        ("billions: 8", {"prm_memory": 0.9}, 2),
        ("billions: 8", {"servers": ["url"]}, 0),
        ("billions: 8", {"servers": ["url"], "prm_engine": "vllm"}, 1),
    ],
)
def test_an_actor_takes_a_gpu_for_its_prms_only_where_it_must(tmp_path, model, options, gpus):
    plan = lock_of(tmp_path, SEARCHING.replace("billions: 8", model)).plan
    assert actor_gpus(plan, "m", RunOptions(**options)) == gpus


def test_a_worker_goes_back_for_a_dead_workers_unit_and_not_for_a_stored_one(tuned):
    stages = [stage.units for stage in staged(tuned)]
    [pool] = (unit for unit in stages[0] if (unit.role, unit.arm) == ("tuning", "pool"))

    def until_it_waits():
        stored, theirs = set(), {pool}
        claims = Claims()
        claims.take = lambda unit: unit not in theirs
        layout = SimpleNamespace(missing=lambda unit: [] if unit in stored else ["rollouts"])
        queue = UnitQueue(layout, stages, claims)
        number = 0
        while unit := queue.take(number := queue.next_stage(number)):
            stored.add(unit)
            queue.finish(unit)
        assert (number, queue.next_stage(number)) == (2, 2)  # the outcome searches need the scores of that pool
        theirs.clear()
        return queue, stored

    queue, _ = until_it_waits()
    assert (queue.next_stage(2), queue.take(0)) == (0, pool)
    queue, stored = until_it_waits()
    stored.add(pool)
    assert (queue.next_stage(2), queue.take(1).needs) == (1, (pool,))


def test_a_run_loads_little_and_stores_the_same_bytes_in_any_placement(tmp_path, monkeypatch):
    study = Folder(tmp_path / "staged", TUNED)
    study("lock")
    resident, shards = (Folder(shutil.copytree(study.root, tmp_path / name)) for name in ("resident", "shards"))
    resident("run", "--shard", "0/1", "--prm-device", 1)
    for index in (2, 0, 1):
        shards("run", "--shard", f"{index}/3")
    loaded, loads, seen = Counter(), Counter(), []

    def watch(kind, method, change):
        work = getattr(kind, method)

        def watched(*arguments, **options):
            loaded[kind] += change
            loads[kind] += change > 0
            if not change:
                seen.append((loaded[SimulatedEngine], loaded[SimulatedPrm]))
            return work(*arguments, **options)

        monkeypatch.setattr(kind, method, watched)

    for kind, method in ((SimulatedEngine, "collect"), (SimulatedPrm, "score")):
        watch(kind, "__init__", 1)
        watch(kind, "close", -1)
        watch(kind, method, 0)
    study("run", "--shard", "0/1")
    assert [state for state, _ in groupby(seen)] == [(1, 0), (0, 1), (1, 1), (1, 0)]
    assert (loads[SimulatedEngine], loads[SimulatedPrm], +loaded) == (3, 2 + 2, {})  # each PRM's trial, and its work
    assert study.files(UNITS) == resident.files(UNITS) == shards.files(UNITS) != {}


@pytest.mark.parametrize(("working_loads", "code"), [(1, 2), (2, 5)])
def test_a_prm_that_does_not_load(tmp_path, monkeypatch, working_loads, code):
    """The second PRM's trial comes before any sampling, though it is needed last. A later failure loses nothing."""
    study = Folder(tmp_path, TUNED)
    study("lock")
    start, loads = SimulatedPrm.__init__, []

    def failing(prm, **settings):
        if len(loads) == working_loads:
            raise SetupError("no weights")
        loads.append(start(prm, **settings))

    with monkeypatch.context() as patch:
        patch.setattr(SimulatedPrm, "__init__", failing)
        shown = study("run", code=code).stderr
    kept = study.files(UNITS)
    assert ("the PRM q cannot be used, so nothing was sampled" in shown, not kept) == (code == 2, code == 2)
    study("run", "--shard", "0/1")
    assert kept.items() < study.files(UNITS).items()


def outcome_of(study, *options):
    cost = study.json("run", "--dry-run", *options)
    [row] = (row for row in cost["rows"] if row["role"] == "outcome")
    return cost, row


@pytest.mark.parametrize(("overflow", "read"), [("cut", 4000), ("window", 4000 + 8000 / 40 * 4000)])
def test_a_dry_run_prices_what_the_prm_reads_of_a_long_chain(tmp_path, overflow, read):
    study = Folder(tmp_path, PRICED.replace("context: 4000", f"context: 4000, overflow: {overflow}"))
    cost, row = outcome_of(study)
    assert row["scorer_tokens"] == 10 * 4 * read
    assert row["gpu_hours"] == pytest.approx(10 * 4 * (12000 / 1000 + read / 10000) / 3600)
    assert "unloaded while PRMs score" in cost["placement"]
    study.edit("prereg/small.yaml", ", scorer_tokens_per_second: 10000", "")
    assert "the cost leaves out" in " ".join(study("run", "--dry-run").stdout.split())


def test_a_dry_run_prices_and_names_each_placement(tmp_path, monkeypatch):
    study = Folder(tmp_path, SEARCHING)
    gpus = SimpleNamespace(count=0)
    monkeypatch.setattr("sampling.engines.gpu_count.visible_gpus", lambda: gpus.count)
    _, row = outcome_of(study)
    pool = 10 * 4 * (12000 / 1000 + 4000 / 10000)
    sampling, scoring = (row["tokens"] - 10 * 4 * 12000) / 1000, (row["scorer_tokens"] - 10 * 4 * 4000) / 10000
    shared = pool + sampling * (1 - 16 / 72) / (1 - 16 / 52) + scoring
    for gpus.count, options, seconds, words in (
        (1, [], shared, "leaving it 0.65 of an assumed 80 GB"),
        (8, ["--ray"], shared, "leaving it 0.65"),
        (8, [], pool + 2 * (sampling + scoring), "a spare GPU"),
        (2, ["--prm-device", 1], 2 * (pool + sampling + scoring), "counts for the whole run"),
        (1, ["--prm-server", "http://127.0.0.1:1"], pool + sampling + scoring, "on a server"),
    ):
        cost, row = outcome_of(study, *options)
        assert (row["gpu_hours"], words in cost["placement"]) == (pytest.approx(seconds / 3600), True), options
    assert "Placement: A model samples with its GPUs to itself" in study("run", "--dry-run").stdout


@pytest.fixture(scope="module")
def real_locked(tmp_path_factory):
    study = Folder(tmp_path_factory.mktemp("real"), REAL)
    build_tiny_prm(study.root / "prm", "qwen")
    study("lock")
    return study


@pytest.fixture
def real(real_locked, tmp_path):
    return Folder(shutil.copytree(real_locked.root, tmp_path / "study"))


def test_a_local_policy_and_a_local_prm_take_turns_and_status_shows_the_hours(real, monkeypatch):
    shares, load = [], LocalEngine.__call__
    monkeypatch.setattr(LocalEngine, "__call__", lambda engine: shares.append(engine.memory_share) or load(engine))
    command = ["run", "--shard", "0/1", "--engine", "transformers"]
    assert "no room on their GPU" in real(*command, "--prm-memory", 0.9, code=2).stderr
    assert (shares, real.json("status")["gpu_hours_spent"]) == ([], None)
    assert "while the model is unloaded" in real(*command).stderr
    status = real.json("status")
    assert (shares, status["missing"], status["budget_gpu_hours"]) == ([None, 0.65], 0, 1e-6)
    assert 1e-6 < status["gpu_hours_spent"] < 0.1
    assert "OVER BUDGET" in " ".join(real("status").stdout.split())


def test_a_local_policy_with_a_served_prm(real):
    asked = []

    def pooled(body):
        asked.append(body["input"])
        rows = [[0.25, 0.75]] * body["input"].count(body["input"][-1])
        return 200, {"data": [{"data": rows}], "usage": {"prompt_tokens": len(body["input"])}}

    command = ["run", "--shard", "0/1", "--engine", "transformers"]
    with faulty_server(lambda body: (200, choice(body))) as url:
        assert "no server has the PRM prm" in real(*command, "--prm-server", url, code=2).stderr
        assert "--prm-server for a server of PRMs" in real(*command, "--server", url, code=2).stderr
    assert not real.files(UNITS)
    with faulty_server(pooled, model="prm", root=str(real.root / "prm"), context=4096) as url:
        real(*command, "--prm-server", url)
    engines = {name.split("/")[2]: b'"engine": "server"' in content for name, content in real.files(UNITS).items()}
    assert (engines["rollouts"], engines["scores"], real.json("status")["missing"]) == (False, True, 0)
    assert len(asked) > 1  # more than its trial
