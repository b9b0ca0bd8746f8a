"""A disk that is too small is found before sampling, and one that is large enough is never refused."""

import shutil
from types import SimpleNamespace

import pytest

from tests.studies import HARNESS, Folder

UNITS = "runs/**/*.parquet"
PLAN = """\
seed: 3
engine: simulated
simulation: {long_chains: {tokens: 1000}}
models: [m]
benchmarks: [arithmetic]
sampling: {max_tokens: 32768}
problems: {oracle: 40}
problems_per_unit: 2
oracle: {roots: 2, continuations: 2, depths: [100]}
criteria: {c: {depth: 100}}
cost: {chain_tokens: 1000}
"""


@pytest.fixture
def disk(monkeypatch):
    usage = SimpleNamespace(total=10**12, free=10**12)
    monkeypatch.setattr("harness.collect.disk.shutil", SimpleNamespace(disk_usage=lambda _: usage))
    return usage


def locked_study(folder, plan=PLAN):
    study = Folder(folder, plan)
    study("lock")
    return study, study.json("run", "--dry-run")["bytes"]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap for a small disk")
def test_a_really_small_disk_is_refused_with_nothing_sampled(tmp_path):
    study, _ = locked_study(tmp_path)
    small = ["bwrap", "--dev-bind", "/", "/", "--size", "200000", "--tmpfs", tmp_path / "runs"]
    result = study.process(*small, "sh", "-c", '"$0" run; code=$?; find runs -name "*.parquet"; exit $code', HARNESS)
    assert (result.returncode, result.stdout) == (5, ""), result.stderr
    assert "the disk is too small" in result.stderr
    assert "--skip-disk-check" in result.stderr


def test_only_what_is_missing_counts_and_a_near_miss_is_a_warning(tmp_path, disk):
    study, estimate = locked_study(tmp_path)
    disk.free = 0.4 * estimate
    for way in ([], ["--ray"], ["--shard", "0/1"]):
        assert "the disk is too small" in study("run", *way, code=5).stderr
    assert not study.files(UNITS)
    assert "That is a guess, so the run starts" in study("run", "--shard", "0/2").stderr
    disk.free = 0
    study("run", "--shard", "2/4", "--skip-disk-check")
    disk.free = 0.4 * estimate
    study("run", "--shard", "0/1")
    disk.free = 0
    assert "disk" not in study("run", "--shard", "0/1").stderr


def test_the_journal_counts(tmp_path, disk):
    study, estimate = locked_study(tmp_path, PLAN.replace("oracle: 40", "oracle: 4"))
    disk.free = 1.5 * estimate
    assert "warning" in study("run", "--shard", "0/1").stderr


def test_a_token_limit_is_not_taken_for_a_length(tmp_path, disk):
    study, estimate = locked_study(tmp_path, PLAN.replace("cost: {chain_tokens: 1000}\n", ""))
    disk.free = estimate / 20
    study("run", "--shard", "0/1")
    assert sum(map(len, study.files(UNITS).values())) < disk.free


def test_a_checkup_looks_too_unless_the_file_system_tells_nothing(tmp_path, disk):
    command = ["checkup", "--model", "m", "--benchmark", "arithmetic", "--engine", "simulated", "--problems", 2]
    disk.free = 1000
    assert "an --out on a larger disk" in Folder(tmp_path)(*command, code=5).stderr
    assert not list(tmp_path.rglob("*.parquet"))
    disk.total = disk.free = 0
    Folder(tmp_path)(*command)
