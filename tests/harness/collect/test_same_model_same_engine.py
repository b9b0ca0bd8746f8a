"""Rollouts that are compared come from the model that was named, on one engine and in one precision."""

import pandas as pd
import pytest

from sampling.checkpoints import Checkpoint
from sampling.engines import transformers_local
from sampling.engines.served_identity import find_served
from sampling.engines.server.listing import ServedModel
from sampling.errors import SetupError
from tests.engines import BASE, INSTRUCT, choice, faulty_server
from tests.studies import Folder

COMMIT = "a" * 40
PAIR = f"""\
seed: 3
models: [{{source: {BASE}, base: smol, regime: sft}}, {{source: {INSTRUCT}, base: smol, regime: rl}}]
benchmarks: [arithmetic]
sampling: {{max_tokens: 3}}
problems: {{oracle: 2}}
problems_per_unit: 1
oracle: {{roots: 2, continuations: 2}}
criteria: {{c: {{depth: 1}}}}
"""


def answering(body):
    return 200, choice(body)


@pytest.mark.parametrize(
    ("root", "is_ours"),
    [
        ("Org/Model-7B", True),
        ("/mnt/models/model-7b/", True),
        (f"/cache/hub/models--Org--Model-7B/snapshots/{COMMIT}", True),
        (f"/cache/hub/models--Org--Model-7B/snapshots/{'b' * 40}", False),
        ("Other/Model-7B", False),
        ("Org/Model-1B", False),
        ("/mnt/models/Model-7B-AWQ", False),
        ("/model", False),
        ("/mnt/model-7b-f16.gguf", True),
        ("models/Model-7B.BF16-00001-of-00002.gguf", True),
        ("C:\\models\\Model-7B.gguf", True),
        ("/mnt/Model-7B-Q4_K_M.gguf", False),
        ("/mnt/Model-7B-Instruct-F16.gguf", False),
    ],
)
def test_a_served_name_is_not_taken_for_the_model(root, is_ours):
    served = [ServedModel("http://127.0.0.1:1", "Org/Model-7B", root, None, "0")]
    if is_ours:
        assert find_served(served, Checkpoint("Org/Model-7B", COMMIT), ["Model-7B"]) is served[0]
    else:
        with pytest.raises(SetupError, match="says that it loaded"):
            find_served(served, Checkpoint("Org/Model-7B", COMMIT), ["Model-7B"])


def test_a_gguf_file_is_found_by_its_name_and_a_quantised_one_only_by_a_name_that_says_so():
    def found(file, *names):
        served = [ServedModel("http://127.0.0.1:1", file, f"/mnt/{file}", None, "0")]
        return find_served(served, Checkpoint("Org/Model-7B", COMMIT), names)

    assert found("Model-7B-F16.gguf")
    assert not found("Model-7B-Instruct-F16.gguf")
    assert found("Model-7B-Q4_K_M.gguf", "Model-7B-Q4_K_M")
    with pytest.raises(SetupError, match="named for it: here Model-7B-Q4_K_M"):
        found("Model-7B-Q4_K_M.gguf")


def test_another_checkpoint_in_a_folder_of_the_same_name_is_refused(tmp_path):
    for run in ("one", "other"):
        (tmp_path / run / "final").mkdir(parents=True)
        (tmp_path / run / "final/config.json").write_text(f'{{"run": "{run}"}}')
    served = [ServedModel("http://127.0.0.1:1", "final", str(tmp_path / "other/final"), None, "0")]
    with pytest.raises(SetupError, match="says that it loaded"):
        find_served(served, Checkpoint(str(tmp_path / "one/final")), ["final"])


def test_a_checkup_refuses_another_model_and_keeps_each_copys_chains_apart(tmp_path):
    command = ["checkup", "--model", INSTRUCT, "--benchmark", "arithmetic", "--problems", 2, "--server"]
    with faulty_server(answering, root=BASE) as url:
        assert f"loaded {BASE}" in " ".join(Folder(tmp_path)(*command, url, code=2).stderr.split())
    assert not list(tmp_path.rglob("*.parquet"))
    for root in (INSTRUCT, "/a/SmolLM2-135M-Instruct", "/b/SmolLM2-135M-Instruct", INSTRUCT):
        with faulty_server(answering, root=root) as url:
            Folder(tmp_path)(*command, url)
    assert len(list(tmp_path.glob("checkups/runs/*/rollouts"))) == 3


def setups(study):
    return set(
        map(
            tuple,
            pd.read_parquet(study.root / "reports/small/evidence/oracle-units.parquet")[["engine", "dtype"]].to_numpy(),
        )
    )


def test_the_first_engine_of_a_pair_holds_unless_amended(tmp_path):
    study = Folder(tmp_path, PAIR)
    study("lock")
    with faulty_server(answering, model=BASE) as url:
        study("run", "--server", url, code=5)
    stored = study.files("runs/**/*.parquet")
    refusal = " ".join(study("run", "--engine", "transformers", code=3).stderr.split())
    assert "began on a server, and this run would use transformers" in refusal
    assert study.files("runs/**/*.parquet") == stored
    study.edit("prereg/small.yaml", "seed: 3", "seed: 3\nengine: transformers")
    study("amend", "--reason", "The server is gone.")
    assert any("not all sampled alike" in line for line in study.json("run", "--criterion", "c", code=4)["disclosures"])


def test_the_first_precision_holds_on_a_machine_that_would_choose_another(tmp_path, monkeypatch):
    study = Folder(tmp_path, PAIR)
    study("lock")
    monkeypatch.setattr(transformers_local, "has_native_bfloat16", lambda: False)
    study("run", "--engine", "transformers", "--shard", "0/4")
    monkeypatch.setattr(transformers_local, "has_native_bfloat16", lambda: True)
    study("run", "--engine", "transformers", code=4)
    assert setups(study) == {("transformers", "float32")}
