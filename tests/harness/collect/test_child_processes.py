"""On a GPU, vLLM forks. No child may outlive its run, or keep one of the run's locks."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from filelock import FileLock, Timeout

from harness.collect.claims import Claims, at_work
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import read_lock
from harness.lock.planner import planned_units
from harness.plan.study import Study
from tests.killing import survivors
from tests.vllm_server import USERS_ENVIRONMENT

CHECKOUT = Path(__file__).parents[3]
HOLDS_LOCKS = """
import os, sys, time
from pathlib import Path
from types import SimpleNamespace
from harness.collect import claims
from harness.lock.ledger.ledger import writing
from harness.plan.study import Study

study = Study(Path(sys.argv[1]))
with claims.only_run(study, "alone"), claims.among_shards(study, "shared"), writing(study):
    with claims.Claims.among_workers(study, "shared") as units:
        assert units.take(SimpleNamespace(key=sys.argv[2]))
        if not os.fork():
            print("ready", flush=True)
        time.sleep(600)
"""
# A core with a worker below it, and a fork that is on no leash and could keep the leash's pipe open.
LEASHES = """
import multiprocessing, os, subprocess, sys, time
from sampling.processes import Leash

leash = Leash()
worker = ["sh", "-c", "trap '' TERM; echo ready; exec sleep 600"]
if not os.fork():
    os.setsid()
    time.sleep(600)
multiprocessing.get_context(sys.argv[1]).Process(target=leash.holding(subprocess.call), args=[worker]).start()
sys.stdin.readline()
leash.close()
time.sleep(600)
"""
# The CPU build would spawn its processes, and import everything again in each.
OPENS_ENGINES = """
import multiprocessing, sys, time
from pathlib import Path
from tests.vllm_server import inspect_models_in_this_process
inspect_models_in_this_process()
import vllm.v1.engine.utils, vllm.v1.executor.multiproc_executor
if sys.argv[4] == "fork":
    for module in (vllm.v1.engine.utils, vllm.v1.executor.multiproc_executor):
        module.get_mp_context = lambda: multiprocessing.get_context("fork")

from harness.collect.claims import among_shards
from harness.plan.study import Study
from sampling.checkpoints import Checkpoint
from sampling.engines.protocol import Request, SamplingParams
from sampling.engines.vllm_local import VllmEngine
from sampling.tokenizer import Tokenizer
from tests.engines import generate
from tests.sampling.prm.cases import PLAIN, opened

with among_shards(Study(Path(sys.argv[1])), "small"):
    prm = opened(Checkpoint(sys.argv[2]), "qwen", engine="vllm", memory_share=0.1, context=128)
    policy = VllmEngine(Checkpoint(sys.argv[3]), dtype="float32", context=64, memory_share=0.1)
    tokenizer = Tokenizer(Checkpoint(sys.argv[3]))
    requests = [Request((5, 6), seed, 60, SamplingParams(stop=(" ",))) for seed in range(8)]
    chains = [chain.tokens for chain in generate(policy, requests)]
    assert any(" " in tokenizer.decode(chain) for chain in chains)
    assert not any(" " in tokenizer.decode(chain[:-1]) for chain in chains), "a stop string was missed"
    assert prm.score(PLAIN)[0].scores
    print("ready", flush=True)
    time.sleep(600)
"""


@contextmanager
def running(script, *arguments, **options):
    """Yield a process once it says that it is ready, and all below it. Whatever is left of them is killed."""
    command = [sys.executable, "-c", script, *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=CHECKOUT, text=True, **pipes, **options) as run:
        assert "ready\n" in run.stdout
        below = psutil.Process(run.pid).children(recursive=True)
        try:
            yield run, below
        finally:
            for process in (run, *below):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def test_a_forked_child_keeps_none_of_its_parents_locks(locked):
    study = Study(locked.root)
    unit = planned_units(read_lock(Ledger.read(study), "small"))[0]

    def held():
        found = {name for name in ("alone", "shared") if at_work(study, name)}
        with Claims.among_workers(study, "shared") as claims:
            if not claims.take(unit):
                found.add("unit")
        try:
            with FileLock(study.root / "runs/.ledger.lock", timeout=0):
                return found
        except Timeout:
            return found | {"ledger"}

    with running(HOLDS_LOCKS, study.root, unit.key) as (run, [child]):
        assert held() == {"alone", "shared", "unit", "ledger"}
        run.kill()
        run.wait()
        assert (survivors([child], 0), held()) == ([child], set())


@pytest.mark.parametrize(
    ("method", "end"), [("fork", "SIGKILL"), ("spawn", "SIGKILL"), ("fork", "as Ray kills"), ("fork", "close")]
)
def test_processes_on_a_leash_end_with_it(method, end):
    with running(LEASHES, method) as (run, below):
        leashed = [
            each for each in below if os.getpgid(each.pid) not in (each.pid, os.getpgrp()) or each.name() == "sh"
        ]
        assert "sleep 600" in " ".join(word for each in leashed for word in each.cmdline())
        if end == "close":
            print(file=run.stdin, flush=True)
        else:
            for child in psutil.Process(run.pid).children() if end == "as Ray kills" else ():
                child.kill()
            run.kill()
        assert survivors(leashed) == []


@pytest.mark.vllm
@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_vllm_in_child_processes_works_and_ends_with_its_run(tmp_path, method):
    """The policy's config names a class of tokenizer that would lose its spaces, as that of R1-Distill-Llama does."""
    from tests.tiny_prms import build_tiny_prm

    prm, policy = (build_tiny_prm(tmp_path / name, name) for name in ("qwen", "math_shepherd"))
    shutil.copy(prm / "tokenizer.json", policy)
    (policy / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "LlamaTokenizerFast"}))
    environment = USERS_ENVIRONMENT | {"VLLM_ENABLE_V1_MULTIPROCESSING": "1"}
    with running(OPENS_ENGINES, tmp_path, prm, policy, method, env=environment) as (run, below):
        titles = [each.cmdline()[0] for each in below]
        assert [sum(part in title for title in titles) for part in ("EngineCore", "Worker")] == [2, 2], titles
        assert at_work(Study(tmp_path), "small")
        run.send_signal(signal.SIGKILL)
        run.wait()
        assert not at_work(Study(tmp_path), "small")
        assert survivors(below) == []
