"""Each format against its published recipe, computed plainly on the whole text."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file
from tokenizers.pre_tokenizers import Metaspace

from sampling.checkpoints import Checkpoint
from sampling.scorers.prm.formats import QwenFormat, SeparatorFormat, ShepherdFormat
from sampling.scorers.prm.tokenizer import PrmTokenizer
from sampling.scorers.protocol import Solution
from tests.sampling.prm.cases import CONTROL_TEXT, PLAIN, flat, opened
from tests.tiny_prms import FORMATS, LABELS, TAG


def tokenizer_of(folder):
    return transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)


def qwen_card(folder, solution):
    tokenizer = tokenizer_of(folder)
    text = (
        "<|im_start|>system\nPlease reason step by step, and put your final answer within \\boxed{}.<|im_end|>\n"
        f"<|im_start|>user\n{solution.question}<|im_end|>\n"
        f"<|im_start|>assistant\n{'<extra_0>'.join(solution.steps)}<extra_0><|im_end|>\n"
    )
    ids = torch.tensor([tokenizer.encode(text)])
    hidden = transformers.Qwen2ForCausalLM.from_pretrained(folder).model(ids).last_hidden_state
    weights = load_file(f"{folder}/model.safetensors")
    hidden = (hidden @ weights["score.0.weight"].T + weights["score.0.bias"]).relu()
    logits = hidden @ weights["score.2.weight"].T + weights["score.2.bias"]
    return logits.softmax(-1)[..., 1][ids == tokenizer.encode("<extra_0>")[0]].tolist()


def shepherd_card(folder, solution):
    tokenizer = tokenizer_of(folder)
    lines = "\n".join(f"Step {number}: {step} {TAG}" for number, step in enumerate(solution.steps, 1))
    ids = torch.tensor([tokenizer.encode(f"{solution.question} {lines}")])
    logits = transformers.AutoModelForCausalLM.from_pretrained(folder)(ids).logits[..., tokenizer.encode("+ -")[1:]]
    return logits.softmax(-1)[..., 0][ids == tokenizer.encode(TAG)[-1]].tolist()


def step_by_step(folder, solution, separator="\n", label=1):
    tokenizer = tokenizer_of(folder)
    model = transformers.AutoModelForTokenClassification.from_pretrained(folder)
    ids = tokenizer.encode(solution.question)
    scores = []
    for step in solution.steps:
        ids += tokenizer.encode(step) + tokenizer.encode(separator)
        scores.append(model(torch.tensor([ids])).logits[0, -1].softmax(-1)[label].item())
    return scores


@pytest.mark.parametrize(
    ("format", "recipe"), list(zip(FORMATS[:3], (qwen_card, shepherd_card, step_by_step), strict=True))
)
def test_scores_against_the_recipe(tiny, format, recipe):
    expected = [score for solution in PLAIN for score in recipe(tiny(format).location, solution)]
    assert max(expected) - min(expected) > 0.02
    assert flat(opened(tiny(format), format).score(PLAIN)) == pytest.approx(expected, abs=1e-5)


def test_the_separator_and_the_names_of_the_labels_are_honoured(tiny, tmp_path):
    checkpoint = Checkpoint(str(shutil.copytree(tiny("token_classification").location, tmp_path / "prm")))
    config = checkpoint.config() | {"id2label": {0: "good", 1: "bad"}, "label2id": {"good": 0, "bad": 1}}
    (tmp_path / "prm/config.json").write_text(json.dumps(config))
    prm = opened(checkpoint, "token_classification", separator=" ;<|im_end|>")
    expected = step_by_step(checkpoint.location, PLAIN[0], " ;<|im_end|>", 0)
    assert flat(prm.score(PLAIN[:1])) == pytest.approx(expected, abs=1e-5)


def test_a_bidirectional_model_never_sees_later_steps(tiny, tmp_path):
    tokenizer = tokenizer_of(tiny("token_classification").location)
    tokenizer.save_pretrained(tmp_path)
    torch.manual_seed(0)
    shape = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    config = transformers.BertConfig(vocab_size=len(tokenizer), initializer_range=0.3, **shape)
    config.id2label = LABELS
    transformers.BertForTokenClassification(config).save_pretrained(tmp_path)
    prm = opened(Checkpoint(str(tmp_path)), "token_classification", context=512)
    assert flat(prm.score(PLAIN[:1])) == pytest.approx(step_by_step(tmp_path, PLAIN[0]), abs=1e-5)


@pytest.mark.parametrize("format", FORMATS)
def test_markers_in_the_text_neither_add_nor_lose_a_score(tiny, format):
    prefixes = [Solution(CONTROL_TEXT.question, CONTROL_TEXT.steps[:end]) for end in range(1, 5)]
    prm = opened(tiny(format), format)
    last_of_each = [prm.score([prefix])[0].scores[-1] for prefix in prefixes]
    assert flat(opened(tiny(format), format).score([CONTROL_TEXT])) == pytest.approx(last_of_each, abs=1e-5)


@pytest.mark.parametrize(
    ("format", "kind"),
    list(zip(FORMATS[:3], (QwenFormat, ShepherdFormat, lambda words: SeparatorFormat(words, "\n")), strict=True)),
)
def test_text_never_becomes_a_control_token(tiny, format, kind):
    writer = kind(PrmTokenizer(tiny(format)))
    special = set(tokenizer_of(tiny(format).location).all_special_ids)

    def controls(text):
        return [token for token in writer.opening(text) + writer.step(text, 1, True) if token in special]

    assert controls(CONTROL_TEXT.question + "".join(CONTROL_TEXT.steps)) == controls("plain")


@pytest.mark.parametrize(
    ("step", "line"),
    [
        ("Step 3: add", "Step 2: add"),
        ("### step 1. add", "Step 2: add"),
        ("**Step 3:** add", "Step 2: add"),
        ("**Step 3**: add", "Step 2: add"),
        ("**Step 3: add**", "Step 2: **add**"),
        ("## Step 3\nadd", "Step 2: add"),
        ("Step 3:", "Step 2:"),
        ("Step 1 gave 12", "Step 2: Step 1 gave 12"),
        ("See Step 1: 12", "Step 2: See Step 1: 12"),
    ],
)
def test_a_step_is_numbered_once(tiny, step, line):
    tokenizer = PrmTokenizer(tiny("math_shepherd"))
    assert tokenizer.decode(ShepherdFormat(tokenizer).step(step, 2, False)) == f"\n{line} {TAG}"


def test_the_question_opens_with_a_space_even_if_the_tokenizer_adds_none(tiny, tmp_path):
    intact = tiny("math_shepherd").location
    lossy = tokenizer_of(intact).backend_tokenizer
    lossy.pre_tokenizer = Metaspace(prepend_scheme="never", split=False)
    transformers.PreTrainedTokenizerFast(tokenizer_object=lossy, bos_token="<s>").save_pretrained(tmp_path)
    tokenizer = PrmTokenizer(Checkpoint(str(tmp_path)))
    expected = tuple(tokenizer_of(intact).encode("The sum?"))
    assert tokenizer.start + tokenizer.text("The sum?") != expected
    assert ShepherdFormat(tokenizer).opening("The sum?") == expected
