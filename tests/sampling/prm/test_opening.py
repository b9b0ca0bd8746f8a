import json
import shutil
import subprocess
import sys

import pytest
import transformers
from safetensors.torch import load_file, save_file

from sampling.checkpoints import Checkpoint
from sampling.engines.server.listing import ServedModel
from sampling.errors import SetupError
from sampling.scorers.prm.architecture import check_architecture
from sampling.scorers.prm.labels import right_label
from sampling.weights import parameter_count
from tests.sampling.prm.cases import opened
from tests.tiny_prms import FORMATS


@pytest.mark.parametrize(
    ("model", "format", "changes", "remedy"),
    [
        ("qwen", "token_classification", {}, "may be `qwen`"),
        ("token_classification", "math_shepherd", {}, "may be `token_classification`"),
        ("math_shepherd", "qwen", {}, "may be `math_shepherd`"),
        ("rlhflow", "math_shepherd", {}, "with Llama 3's chat template.*may be `rlhflow`"),
        ("deepseek_vm", "deepseek_vm", {"engine": "vllm"}, "Leave out --prm-engine"),
        ("skywork", "skywork", {"engine": "server"}, "Leave out --prm-engine"),
        ("qwen", "qwen", {"context": 5000}, "Lower the PRM's context"),
        ("qwen", "qwen", {"context": 5}, "Raise the PRM's context"),
        ("qwen", "qwen", {"overflow": "carry"}, "cut, window"),
        ("qwen", "qwen", {"device": 99}, "CUDA device 99"),
        ("qwen", "qwen", {"memory_share": 1.5}, "fraction"),
        ("qwen", "qwen", {"engine": "server"}, "no server was named"),
        (
            "math_shepherd",
            "math_shepherd",
            {"engine": "server", "served": ServedModel("http://unused.invalid", "m", "m", 1024, "1")},
            "--max-model-len 1025",
        ),
        ("token_classification", "token_classification", {"positive_label": 2}, "no label 2"),
        ("token_classification", "token_classification", {"separator": ""}, "separator"),
    ],
)
def test_a_wrong_setting_is_refused_with_a_remedy(tiny, model, format, changes, remedy):
    with pytest.raises(SetupError, match=remedy):
        opened(tiny(model), format, **changes)


@pytest.mark.parametrize("model", FORMATS)
def test_a_model_passes_for_its_own_format_alone(tiny, model):
    check_architecture(tiny(model), model)
    for format in set(FORMATS) - {model}:
        with pytest.raises(SetupError, match=f"may be `{model}`"):
            check_architecture(tiny(model), format)


def test_a_llama_that_does_not_chat_is_no_rlhflow(tiny, tmp_path):
    shutil.copytree(tiny("rlhflow").location, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("*.jinja"))
    check_architecture(Checkpoint(str(tmp_path)), "math_shepherd")
    with pytest.raises(SetupError, match="without Llama 3's chat template"):
        check_architecture(Checkpoint(str(tmp_path)), "rlhflow")


@pytest.mark.parametrize(
    ("format", "lost"),
    [
        *zip(FORMATS, ("score.2", "lm_head", "score", "score.0", "lm_head", "v_head"), strict=True),
        ("qwen", "model.norm"),
    ],
)
def test_missing_weights_are_refused(tiny, tmp_path, format, lost):
    shutil.copytree(tiny(format).location, tmp_path, dirs_exist_ok=True)
    weights = load_file(f"{tiny(format).location}/model.safetensors")
    kept = {name: weight for name, weight in weights.items() if not name.startswith(lost)}
    save_file(kept, tmp_path / "model.safetensors", metadata={"format": "pt"})
    with pytest.raises(SetupError, match=f"no weights for {lost}"):
        opened(Checkpoint(str(tmp_path)), format)


def test_parameters_are_counted_from_headers_then_from_the_index(tiny, tmp_path):
    model = transformers.AutoModelForCausalLM.from_pretrained(tiny("math_shepherd").location)
    model.save_pretrained(tmp_path, max_shard_size="200KB")
    sharded = Checkpoint(str(tmp_path))
    count = model.num_parameters()
    assert parameter_count(tiny("math_shepherd")) == parameter_count(sharded) == count
    for path in tmp_path.glob("model*"):
        path.unlink()
    assert parameter_count(sharded) is None
    index = {"metadata": {"total_size": 4 * count}, "weight_map": {"lm_head.weight": "pytorch_model-1.bin"}}
    (tmp_path / "pytorch_model.bin.index.json").write_text(json.dumps(index))
    assert parameter_count(sharded) == count


def test_the_catalogue_counts_parameters_without_heavy_imports(tiny, pytestconfig):
    code = (
        "import sys; from sampling.weights import Checkpoint, parameter_count;"
        "print(parameter_count(Checkpoint(sys.argv[1])) > 0, {'torch', 'transformers', 'vllm'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, tiny("qwen").location]
    assert subprocess.check_output(command, cwd=pytestconfig.rootpath, text=True).strip() == "True set()"


@pytest.mark.parametrize(
    ("labels", "stated", "expected"),
    [
        (["Correct", "incorrect"], None, 0),
        (["negative", "neutral", "positive"], None, 2),
        (["LABEL_0", "LABEL_1"], 1, 1),
        (["LABEL_0", "LABEL_1"], None, "do not say which means a right step"),
        ([], None, "it names none"),
        (["good", "bad"], 1, "so the worst steps would score best"),
    ],
)
def test_the_label_of_a_right_step_is_read_or_stated_and_never_guessed(tmp_path, labels, stated, expected):
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict(enumerate(labels))}))
    if isinstance(expected, int):
        assert right_label(Checkpoint(str(tmp_path)), stated) == expected
    else:
        with pytest.raises(SetupError, match=expected):
            right_label(Checkpoint(str(tmp_path)), stated)
