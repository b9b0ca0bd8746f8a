"""Small studies on SmolLM2, and the ways in which a model or an engine can be missing."""

import json
import re
import shutil
from itertools import count

import pandas as pd
import pytest
from huggingface_hub import snapshot_download

from tests.engines import BASE, INSTRUCT, choice, faulty_server
from tests.studies import WITHOUT_FIGURES, Folder
from tests.vllm_server import USERS_ENVIRONMENT, free_port

PLAN = """\
seed: 3
models: [MODELS]
benchmarks: [{source: arithmetic, steps: 2}]
sampling: {max_tokens: 40}
problems: {predictor: 3, outcome: 1, oracle: 1}
problems_per_unit: 2
reference: {problems: 1, chains: 2}
predictor: {roots: 2, continuations: 2}
oracle: {roots: 2, continuations: 2}
guidance: [{method: agreement, roots: 2, probes: 2, keep: 1, depths: 50%}]
criteria: {a: {depth: 50%}, c: {depth: 50%}}
"""


def locked_on(folder, *models, more=""):
    study = Folder(folder, PLAN.replace("MODELS", ", ".join(map(str, models))) + more)
    study("lock")
    return study


@pytest.mark.parametrize(
    "engine",
    [
        "transformers",
        pytest.param("vllm", marks=pytest.mark.vllm),
        pytest.param("server", marks=[pytest.mark.vllm, pytest.mark.slow]),
    ],
)
def test_a_study_runs_to_its_verdicts(tmp_path, request, engine):
    models = [BASE, INSTRUCT] if engine == "vllm" else [INSTRUCT]  # vLLM must free one model for the next
    study = locked_on(tmp_path, *models)
    options = ["--server", request.getfixturevalue("server_url")] if engine == "server" else []
    result = study.process(*WITHOUT_FIGURES, "run", "--json", *options, env=USERS_ENVIRONMENT)
    assert result.returncode == 4, result.stderr
    a, c = json.loads(result.stdout)["verdicts"]
    assert (a["verdict"], c["verdict"]) == ("NOT_TESTABLE", "NOT_TESTABLE")
    assert "needs 6 models" in a["reasons"][0]

    units = pd.read_parquet(tmp_path / "reports/small/evidence/predictor-units.parquet")
    assert set(units.engine) == {engine}
    assert units.truncated.sum() + units.unparsed.sum() < units.chains.sum() / 2
    assert pd.read_parquet(tmp_path / "reports/small/evidence/predictor.parquet").correct.any()
    ledger = (tmp_path / "LOCKFILE.md").read_text()
    assert len(set(re.findall(r"commit ([0-9a-f]{40})", ledger))) == len(models)
    assert "127.0.0.1" not in ledger
    assert study.json("audit")["clean"]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("HuggingFaceTB/SmolLM2-135M-Misspelt", "Check the spelling"),
        ("./no/such/folder", "neither"),
        (f"{{source: {BASE}, prompt: chat}}", "no chat template"),
    ],
)
def test_an_unknown_model_is_refused_at_lock(tmp_path, model, message):
    shown = Folder(tmp_path, PLAN.replace("MODELS", model))("lock", code=2).stderr
    assert "line 2  models[0].source" in shown
    assert message in shown


def test_a_folder_is_pinned_by_content_and_its_path_stays_private(tmp_path):
    folder = shutil.copytree(
        snapshot_download(BASE, allow_patterns=["*.json", "*.txt"]),
        tmp_path / "private" / "model",
        ignore=shutil.ignore_patterns("*.safetensors"),
    )
    study = locked_on(tmp_path / "study", folder)
    assert "private" not in (study.root / "LOCKFILE.md").read_text()
    assert "cannot load model" in study("run", code=5).stderr  # it has no weights
    (folder / "config.json").write_text("{}")
    assert "have changed since the lock" in study("run", code=3).stderr


@pytest.mark.parametrize(("options", "extra"), [([], "transformers"), (["--engine", "vllm"], "vllm")])
def test_a_missing_extra_gives_its_install_line(tmp_path, options, extra):
    result = locked_on(tmp_path, BASE).without(["torch", "transformers", "vllm"], "run", *options)
    assert (result.returncode, f'pip install ".[{extra}]"' in result.stderr) == (2, True), result.stderr


def test_a_server_that_dies_loses_nothing_and_the_next_run_asks_only_for_the_rest(tmp_path):
    study, calls, seeds = locked_on(tmp_path, INSTRUCT), count(), set()
    with faulty_server(lambda body: (200 if next(calls) < 9 else 500, choice(body))) as url:
        assert "answered 500" in study("run", "--server", url, "--concurrency", 1, "--wait", 0, code=5).stderr
    kept = study.files("runs/**/*.parquet")
    stored = {seed for name in kept if "/rollouts/" in name for seed in pd.read_parquet(tmp_path / name).seed}
    assert stored
    assert "Start it" in study("run", "--server", f"http://127.0.0.1:{free_port()}", code=5).stderr
    with faulty_server(lambda body: (seeds.add(body["seed"]) or 200, choice(body))) as url:
        study("run", "--server", url, code=4)
    assert kept.items() < study.files("runs/**/*.parquet").items()
    assert seeds.isdisjoint(stored)


def test_a_lost_unit_is_sampled_again_unless_it_steered_others(tmp_path):
    study = locked_on(tmp_path, BASE, INSTRUCT, more="pool: as_needed\n")
    with faulty_server(lambda body: (200, choice(body))) as url:
        study("run", "--server", url, code=5)
        next(tmp_path.glob("runs/small/rollouts/oracle/*/*")).unlink()
    with faulty_server(lambda body: (200, choice(body, tokens=(8, 2)))) as url:
        study("run", "--server", url, code=5)
        study("audit")
        next(tmp_path.glob("runs/small/rollouts/outcome/*/agreement*")).unlink()
        assert "baseline-0000" in study("run", "--server", url, code=3).stderr


def test_a_server_with_another_model_or_a_short_context(tmp_path):
    study = locked_on(tmp_path, BASE, INSTRUCT)
    with faulty_server(None, model="other") as url:
        assert "Serve one of those" in study("run", "--server", url, code=2).stderr
    with faulty_server(None, context=100) as url:
        assert "--max-model-len" in study("run", "--server", url, code=2).stderr
    for model, code in ((INSTRUCT, 5), (BASE, 4)):  # one GPU serves the models in turn
        with faulty_server(lambda body: (200, choice(body)), model=model) as url:
            study("run", "--server", url, code=code)
