"""PRMs that vLLM cannot run, in a plan whose engine is vLLM."""

import json

import pytest

from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import read_lock
from harness.plan.study import Study
from tests.studies import Folder

PLAN = """\
seed: 3
engine: vllm
models: [{policy}]
benchmarks: [arithmetic]
problems: {{predictor: 2, outcome: 2}}
scorers: [{{source: {prm}, name: prm, format: {format}, processbench: rows.jsonl}}]
guidance: [best_of_n]
criteria: {{a: {{outcomes: [best_of_n]}}}}
"""


@pytest.mark.parametrize("format", ["deepseek_vm", "skywork"])
def test_it_runs_on_transformers_unless_another_engine_is_demanded(tiny, tmp_path, format):
    study = Folder(tmp_path, PLAN.format(policy=tiny("rlhflow").location, prm=tiny(format).location, format=format))
    rows = ({"id": f"sums-{n}", "problem": "Add.", "steps": ["Start.", "Done."], "label": n - 1} for n in range(2))
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    for engine in ("vllm", "server"):
        assert "Leave out --prm-engine" in study.json("lock", "--prm-engine", engine, code=2)["error"]
    study("lock")
    assert read_lock(Ledger.read(Study(tmp_path)), "small").pins.scorers["prm"].processbench_rows == 2
