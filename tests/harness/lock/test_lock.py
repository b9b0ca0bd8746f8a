import hashlib
import json
import re
import sys

import pytest
import rfc8785
import yaml

from tests.studies import SMALL, Folder


def lock_hash(folder, plan):
    return Folder(folder, plan).json("lock")["lock"]


def test_the_hash_is_sha256_of_the_canonical_record(locked):
    record = json.loads(re.search(r"```json\n(.*)\n", (locked.root / "LOCKFILE.md").read_text())[1])["body"]
    assert hashlib.sha256(rfc8785.dumps(record["locked"])).hexdigest() == record["hash"] == locked.json("lock")["lock"]
    parts = record["locked"]["pins"]["benchmarks"]["arithmetic"]["parts"]
    assert len({*parts["predictor"], *parts["tuning"], *parts["outcome"]}) == 6 + 3 + 5


def test_lock_states_each_criterion_and_every_default(tmp_path):
    shown = Folder(tmp_path, SMALL)("lock", "--verbose").stdout
    for part in (
        "min_models: 6",
        "falls by at least 10%",
        "within 5 times",
        "reduce the paper to an atlas",
        "\\nAnswer",
    ):
        assert part in shown


@pytest.mark.parametrize(
    "rewritten",
    [
        "# a comment\n\n" + SMALL.replace("0.05", "5e-2").replace("0.10", "'.1'"),
        "\ufeff" + SMALL.replace("\n", "\r\n"),
        yaml.safe_dump(yaml.safe_load(SMALL), default_flow_style=True, sort_keys=True),
        SMALL.replace("[m1, m2]", "[m2, {source: m1, name: m1, sampling: {top_p: 1}}]").replace("[1, 2]", "[2, 1]"),
        SMALL.replace("c: {}", "c: {max_ratio: 5, depth: 25.0 %}"),
    ],
)
def test_a_cosmetic_rewrite_keeps_the_hash(tmp_path, locked, rewritten):
    assert lock_hash(tmp_path / "other", rewritten) == locked.json("lock")["lock"]
    locked.plan.write_bytes(rewritten.encode())
    assert locked.json("lock")["new"] is False


def test_the_resolved_plan_is_the_same_plan(tmp_path, locked):
    first = locked.json("lock")
    assert lock_hash(tmp_path / "other", yaml.safe_dump(first["resolved"])) == first["lock"]


@pytest.mark.parametrize(
    ("old", "new", "shown"),
    [
        ("0.10", "0.05", "line 23  criteria.a.min_error_reduction  locked 0.1, now 0.05"),
        ("seed: 7", "seed: 8", "line 2  seed  locked '7', now '8'"),
        ("[m1, m2]", "[m2]", "line 4  models[m1]  locked present, now absent"),
        ("  c: {}\n", "", "criteria.c  locked present, now absent"),
        ("A small study", "|\n  A small study", "now 'A small study\\n'"),
        ("A small study", "A sma\u0301ll study", "now 'A sma\\u0301ll study'"),
        ("probes: 2", "probes: 3", "line 18  guidance[agreement].probes  locked 2, now 3"),
    ],
)
def test_a_changed_value_is_refused_with_a_diff_and_nothing_is_sampled(tmp_path, locked, old, new, shown):
    locked.edit("prereg/small.yaml", old, new)
    before = locked.files()
    for command in ("run", "lock"):
        assert shown in locked(command, code=3).stderr
    assert locked.files() == before
    assert lock_hash(tmp_path / "other", locked.plan.read_text()) not in before["LOCKFILE.md"].decode()


def test_running_without_a_lock_samples_nothing(tmp_path):
    study = Folder(tmp_path, SMALL)
    assert "harness lock" in study("run", code=3).stderr
    assert study.json("run", "small", code=3)["exit_code"] == 3
    assert list(study.files()) == ["prereg/small.yaml"]


def test_the_plan_is_chosen_by_name_by_path_or_by_default(locked):
    for name in ("simulated", "simulated-null"):
        locked("init", ".", "--template", name)
    assert "simulated, simulated-null" in locked("lock", code=2).stderr
    assert Folder(locked.root.parent).json("lock", "study/prereg/simulated.yaml")["plan"] == "simulated"
    assert "prereg/simulated-null.yaml" in Folder(locked.root / "prereg")("lock").stderr
    assert "Plans here" in locked("lock", "smal", code=2).stderr
    assert "harness init" in Folder(locked.root.parent)("lock", code=2).stderr


def test_init_overwrites_nothing(tmp_path):
    here = Folder(tmp_path)
    (tmp_path / ".gitignore").write_text("mine")
    here("init", ".")
    here.edit("prereg/quickstart.yaml", "alpha: 0.05", "alpha: 0.01")
    assert "left alone" in here("init", ".", code=2).stderr
    assert (tmp_path / ".gitignore").read_text() == "mine\n/runs/\n"
    assert "did you mean simulated?" in here("init", "x", "--template", "simulate", code=2).stderr


@pytest.mark.parametrize(
    ("models", "alpha", "warning"),
    [(6, 0.01, "cannot reach alpha"), (6, 0.05, "too few cells"), (8, 0.05, "oracle problems")],
)
def test_a_plan_that_cannot_pass_is_warned_of_at_lock(tmp_path, models, alpha, warning):
    plan = SMALL.replace("[m1, m2]", str([f"m{i}" for i in range(models)])).replace("0.05", str(alpha))
    warnings = Folder(tmp_path, plan).json("lock")["warnings"]
    assert any(warning in line for line in warnings)
    assert any("cannot" in line or "too few" in line for line in warnings) == (models == 6)


def test_deleting_a_plans_file_does_not_hide_its_criteria(finished):
    finished.plan.unlink()
    assert "FAILED prereg/small.yaml::criterion_a" in finished.process(sys.executable, "-m", "pytest", "prereg/").stdout
