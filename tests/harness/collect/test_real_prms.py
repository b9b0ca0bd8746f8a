"""Guidance by tiny PRMs of the real architectures, on SmolLM2."""

import pandas as pd
import pytest

from tests.engines import BASE
from tests.shared_data import shared_file
from tests.studies import Folder
from tests.tiny_prms import build_tiny_prm

PLAN = f"""\
seed: 3
models: [{BASE}]
benchmarks: [{{source: arithmetic, steps: 2}}]
sampling: {{max_tokens: 40}}
problems: {{predictor: 2, outcome: 2}}
predictor: {{roots: 2, continuations: 2}}
scorers: [{{source: prm, format: qwen, processbench_f1: 50}}]
token_budget: 150
baseline_limit: 1.5
guidance:
  - {{method: best_of_n, n: 3}}
  - {{method: beam, roots: 3, keep: 1}}
criteria: {{a: {{depth: 8, outcomes: [beam, best_of_n]}}}}
"""


def with_prm(folder, plan=PLAN, format="qwen"):
    study = Folder(folder, plan.replace("format: qwen", f"format: {format}"))
    build_tiny_prm(folder / "prm", format)
    return study


@pytest.mark.parametrize(
    ("engine", "format"),
    [
        *(pytest.param("transformers", format, marks=pytest.mark.slow) for format in ("qwen", "deepseek_vm")),
        pytest.param("vllm", "qwen", marks=pytest.mark.vllm),
    ],
)
def test_beam_search_and_best_of_n_run_to_a_verdict(tmp_path, engine, format):
    study = with_prm(tmp_path, format=format)
    study("lock")
    gains = study.json("run", "--criterion", "a", "--engine", engine, code=4)["statistics"]["gains"]
    assert [(row["method"], row["problems"], row["overflow_rate"]) for row in gains] == [
        ("beam", 2, 0),
        ("best_of_n", 2, 0),
    ]
    assert all(0 < row["tokens"] <= 150 and row["scorer_tokens"] > 0 for row in gains)
    assert set(pd.read_parquet(tmp_path / "reports/small/evidence/outcome-units.parquet").engine) == {engine}

    nodes = pd.read_parquet(next(tmp_path.glob("runs/small/rollouts/outcome/*/beam-*")))
    for _, problem in nodes.groupby("problem"):
        roots = problem[problem.start == 0].set_index("place").score
        [survivor] = set(problem.parent) & set(roots.index)
        assert 0 < roots[survivor] == roots.max() < 1
    assert study.json("audit")["clean"]


def test_a_prm_that_cannot_load_fails_before_any_rollout(tmp_path):
    study = with_prm(tmp_path)
    weights = tmp_path / "prm/model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1000])
    study("lock")
    error = study.json("run", "--engine", "transformers", code=2)["error"]
    assert "cannot load the PRM" in error
    assert str(weights.parent) in error
    assert not study.files("runs/**/*.parquet")


@pytest.mark.slow
def test_chains_past_the_context_are_counted_and_disclosed(tmp_path):
    study = with_prm(
        tmp_path,
        PLAN.replace("format: qwen", "format: qwen, context: 110")
        .replace("beam, best", "best")
        .replace("  - {method: beam, roots: 3, keep: 1}\n", ""),
    )
    study("lock")
    verdict = study.json("run", "--criterion", "a", "--engine", "transformers", code=4)
    assert verdict["statistics"]["gains"][0]["overflow_rate"] > 0.5
    assert any("longer than its PRM's context" in line for line in verdict["disclosures"])


def test_the_lock_measures_processbench_f1(tmp_path):
    rows = shared_file("benchmarks/processbench_sample.jsonl")
    study = with_prm(tmp_path, PLAN.replace("processbench_f1: 50", f"processbench: {rows}"))
    count = len(rows.read_text().splitlines())
    assert f"(measured on {count} rows)" in study("lock", "--prm-engine", "transformers", "--verbose").stdout
    assert str(rows.parent) not in (tmp_path / "LOCKFILE.md").read_text()
