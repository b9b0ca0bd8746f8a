"""Published PRMs against what their authors publish. Each of the two with scores on its card is a download of 15 GB.

Without the downloads, the same examples go through tiny PRMs of the same formats.
"""

import os
from contextlib import closing

import pytest

from sampling.checkpoints import Checkpoint, hub_commit
from sampling.scorers.prm.architecture import check_architecture
from sampling.scorers.prm.formats import QwenFormat, ShepherdFormat, ValueFormat
from sampling.scorers.prm.published import format_by_name, tokenizer_source
from sampling.scorers.prm.tokenizer import PrmTokenizer
from sampling.scorers.protocol import Solution
from tests.sampling.prm.cases import flat, opened
from tests.tiny_prms import CONTEXT

on_request = pytest.mark.skipif(
    os.environ.get("HARNESS_TEST_REAL_PRMS") != "1", reason="downloads two 7B models; set HARNESS_TEST_REAL_PRMS=1"
)
on_both_engines = pytest.mark.parametrize("engine", ["transformers", pytest.param("vllm", marks=pytest.mark.vllm)])

FLAMINGOS = Solution(
    "Sue lives in a fun neighborhood.  One weekend, the neighbors decided to play a prank on Sue.  On Friday morning, "
    "the neighbors placed 18 pink plastic flamingos out on Sue's front yard.  On Saturday morning, the neighbors took "
    "back one third of the flamingos, painted them white, and put these newly painted white flamingos back out on "
    "Sue's front yard.  Then, on Sunday morning, they added another 18 pink plastic flamingos to the collection. At "
    "noon on Sunday, how many more pink plastic flamingos were out than white plastic flamingos?",
    (
        "To find out how many more pink plastic flamingos were out than white plastic flamingos at noon on Sunday, we "
        "can break down the problem into steps. First, on Friday, the neighbors start with 18 pink plastic flamingos.",
        "On Saturday, they take back one third of the flamingos. Since there were 18 flamingos, (1/3 \\times 18 = 6) "
        "flamingos are taken back. So, they have (18 - 6 = 12) flamingos left in their possession. Then, they paint "
        "these 6 flamingos white and put them back out on Sue's front yard. Now, Sue has the original 12 pink "
        "flamingos plus the 6 new white ones. Thus, by the end of Saturday, Sue has (12 + 6 = 18) pink flamingos and "
        "6 white flamingos.",
        "On Sunday, the neighbors add another 18 pink plastic flamingos to Sue's front yard. By the end of Sunday "
        "morning, Sue has (18 + 18 = 36) pink flamingos and still 6 white flamingos.",
        "To find the difference, subtract the number of white flamingos from the number of pink flamingos: "
        "(36 - 6 = 30). Therefore, at noon on Sunday, there were 30 more pink plastic flamingos out than white "
        "plastic flamingos. The answer is (\\boxed{30}).",
    ),
)


def ducks(answer):
    return Solution(
        "Janet\u2019s ducks lay 16 eggs per day. She eats three for breakfast every morning and bakes muffins for her "
        "friends every day with four. She sells the remainder at the farmers' market daily for $2 per fresh duck egg. "
        "How much in dollars does she make every day at the farmers' market?",
        (
            "Janet's ducks lay 16 eggs per day.",
            "She eats three for breakfast every morning, so she has 16 - 3 = 13 eggs left.",
            "She bakes muffins for her friends every day with four eggs, so she has 13 - 4 = 9 eggs left.",
            "She sells the remainder at the farmers' market daily for $2 per fresh duck egg, so she makes "
            f"9 * $2 = ${answer} every day at the farmers' market. The answer is: {answer}",
        ),
    )


def test_a_tiny_qwen_scores_each_step_of_the_cards_example(tiny):
    with closing(opened(tiny("qwen"), "qwen", context=CONTEXT)) as prm:
        [result] = prm.score([FLAMINGOS])
    assert not result.overflowed
    assert len(set(result.scores)) == 4
    assert all(0 < score < 1 for score in result.scores)


def test_a_tiny_math_shepherd_tells_the_cards_examples_apart_only_at_their_last_step(tiny):
    with closing(opened(tiny("math_shepherd"), "math_shepherd")) as prm:
        right, wrong = prm.score([ducks(18), ducks(17)])
    assert len(right.scores) == len(wrong.scores) == 4
    assert right.scores[:3] == pytest.approx(wrong.scores[:3], abs=1e-5)
    assert right.scores[3] != pytest.approx(wrong.scores[3], abs=1e-5)


@on_request
@on_both_engines
def test_qwen_against_its_card(engine):
    name = "Qwen/Qwen2.5-Math-PRM-7B"
    checkpoint = Checkpoint(name, hub_commit(name, "main"))
    assert QwenFormat(PrmTokenizer(checkpoint)).marker == 151651
    with closing(opened(checkpoint, "qwen", engine=engine, dtype="bfloat16")) as prm:
        assert flat(prm.score([FLAMINGOS])) == pytest.approx([1.0, 0.1904, 0.9766, 1.0], abs=0.04)


@on_request
@on_both_engines
def test_math_shepherd_against_its_card(engine):
    name = "peiyi9979/math-shepherd-mistral-7b-prm"
    checkpoint = Checkpoint(name, hub_commit(name, "main"))
    format = ShepherdFormat(PrmTokenizer(checkpoint))
    assert (format.tag, format.good, format.bad) == (12902, 648, 387)
    with closing(opened(checkpoint, "math_shepherd", engine=engine, dtype="bfloat16")) as prm:
        scores = flat(prm.score([ducks(18), ducks(17)]))
    assert scores == pytest.approx([0.9955, 0.9958, 0.9983, 0.9957, 0.9955, 0.9958, 0.9983, 0.0240], abs=0.01)


@on_request
@pytest.mark.parametrize(
    "name",
    [
        "VGS-AI/DeepSeek-VM-1.5B",
        "RLHFlow/Llama3.1-8B-PRM-Deepseek-Data",
        "Skywork/Skywork-o1-Open-PRM-Qwen-2.5-1.5B",
        "Skywork/Skywork-o1-Open-PRM-Qwen-2.5-7B",
    ],
)
def test_a_published_checkpoint_is_the_kind_that_its_name_says(name):
    """These authors' examples give no scores, so no weights are fetched."""
    check_architecture(Checkpoint(name, hub_commit(name, "main")), format_by_name(name))


@on_request
def test_the_value_models_input_opens_as_in_its_authors_example():
    name = "VGS-AI/DeepSeek-VM-1.5B"
    tokenizer = PrmTokenizer(tokenizer_source(Checkpoint(name, hub_commit(name, "main")), "deepseek_vm"))
    assert ValueFormat(tokenizer).opening("3.")[:4] == (151646, 151644, 18, 13)
