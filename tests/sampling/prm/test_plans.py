"""What a plan makes of a PRM's name."""

from typing import get_args

import pytest

from harness.plan.guidance import Scorer
from sampling.scorers.prm.protocol import FormatName
from sampling.scorers.prm.published import TRAITS
from tests.studies import Folder
from tests.tiny_prms import FORMATS, build_tiny_prm

PLAN = """\
seed: 3
models: [{policy}]
benchmarks: [arithmetic]
problems: {{predictor: 2, outcome: 2}}
scorers: [{scorer}]
guidance: [best_of_n]
criteria: {{a: {{outcomes: [best_of_n]}}}}
"""


def test_every_format_has_traits_and_a_tiny_model():
    assert set(get_args(FormatName)) == set(TRAITS) == set(FORMATS)


@pytest.mark.parametrize(
    ("source", "stated", "expected"),
    [
        ("VGS-AI/DeepSeek-VM-1.5B", {}, ("deepseek_vm", 16_384, "last")),
        ("RLHFlow/Llama3.1-8B-PRM-Deepseek-Data", {}, ("rlhflow", 8192, "min")),
        ("RLHFlow/Llama3.1-8B-PRM-Mistral-Data", {}, ("rlhflow", 8192, "min")),
        ("Skywork/Skywork-o1-Open-PRM-Qwen-2.5-1.5B", {}, ("skywork", 4096, "min")),
        ("Qwen/Qwen2.5-Math-PRM-7B", {}, ("qwen", 4096, "min")),
        ("peiyi9979/math-shepherd-mistral-7b-prm", {}, ("math_shepherd", 4096, "min")),
        ("RLHFlow/Llama3.1-8B-ORM-Deepseek-Data", {}, ("token_classification", 4096, "min")),
        ("deepseek-vm/mine", {}, ("token_classification", 4096, "min")),
        ("mine", {"format": "deepseek_vm"}, ("deepseek_vm", 16_384, "last")),
        ("DeepSeek-VM-1.5B", {"context": 4096, "aggregation": "min"}, ("deepseek_vm", 4096, "min")),
        ("DeepSeek-VM-1.5B", {"format": "token_classification"}, ("token_classification", 4096, "min")),
    ],
)
def test_a_name_gives_a_format_and_a_format_its_defaults(source, stated, expected):
    scorer = Scorer(source=source, **stated)
    assert (scorer.format, scorer.context, scorer.aggregation) == expected
    assert Scorer(**scorer.model_dump()) == scorer


@pytest.mark.parametrize(
    ("format", "scorer"),
    [
        ("rlhflow", "{source: prm, format: math_shepherd}"),
        *[(format, "prm") for format in ("rlhflow", "deepseek_vm", "skywork")],
    ],
)
def test_a_prm_under_another_name_or_format_is_not_locked(tiny, tmp_path, format, scorer):
    study = Folder(tmp_path, PLAN.format(policy=tiny("math_shepherd").location, scorer=scorer))
    build_tiny_prm(tmp_path / "prm", format)
    assert f"its format may be `{format}`" in study.json("lock", code=2)["error"]
    study.plan.write_text(study.plan.read_text().replace(f"[{scorer}]", f"[{{source: prm, format: {format}}}]"))
    study("lock")
