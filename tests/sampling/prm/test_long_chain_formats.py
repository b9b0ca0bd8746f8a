"""DeepSeek-VM, RLHFlow's PRM and Skywork's against their authors' procedures, carried out plainly on the whole text."""

import json
import shutil
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer

from sampling.checkpoints import Checkpoint
from sampling.errors import SetupError
from sampling.scorers.prm.published import TRAITS, tokenizer_source
from sampling.scorers.prm.spacing import as_lines, with_line_breaks
from sampling.scorers.prm.transformers_local import TransformersBackend
from sampling.scorers.protocol import Solution
from sampling.steps import SEGMENTATIONS
from tests.sampling.prm.cases import CONTROL_TEXT, flat, opened
from tests.tiny_prms import R1_ASSISTANT, R1_START, R1_USER

QUESTION = "Start with 7. Add 1. Add 5."
PARAGRAPHS = [
    "Okay, 7 + 1 = 8.\n\n",
    "Wait, is it? \n   Yes:\n   \\[ 8 - 1 = 7 \\] \n\n\n",
    "  Add 5, and the answer is 13.\n</think>\n\n",
    "The answer is \\boxed{13}.",
]
CHAIN = "".join(PARAGRAPHS)
NEW_FORMATS = ["deepseek_vm", "rlhflow", "skywork"]


def encoder(folder):
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    return lambda text: tokenizer.encode(text, add_special_tokens=False).ids


def last_hidden_states(folder, ids):
    return transformers.Qwen2Model.from_pretrained(folder)(torch.tensor([ids])).last_hidden_state[0]


def value_guided_search(folder, question, paragraphs):
    """The input, and the value at the last token of each prefix."""
    prompt = (
        f"{R1_START}{R1_USER}{question} Please think step-by-step and put your final answer within \\boxed{{}}."
        f"{R1_ASSISTANT}<think>\n"
    )
    inputs = [encoder(folder)(prompt + prefix) for prefix in accumulate(paragraphs)]
    weights = load_file(f"{folder}/model.safetensors")
    hidden = torch.stack([last_hidden_states(folder, ids)[-1] for ids in inputs])
    logits = (hidden @ weights["score.0.weight"].T).relu() @ weights["score.2.weight"].T
    return inputs[-1], (logits.softmax(-1)[:, 1] if logits.shape[1] > 1 else logits[:, 0].sigmoid()).tolist()


def rlhflow_chat(folder, question, paragraphs):
    """The input, and the chance of `+` at the third token from the end of the chat after each step."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder)
    labels = [tokenizer.encode(sign)[-1] for sign in "+-"]
    turns = [paragraph.strip() for paragraph in paragraphs]
    turns[0] = f"{question} {turns[0]}"
    chat, scores = [], []
    for turn in turns:
        chat += [{"role": "user", "content": turn}, {"role": "assistant", "content": "+"}]
        ids = tokenizer.apply_chat_template(chat)["input_ids"]
        scores.append(model(torch.tensor([ids])).logits[0, -3, labels].softmax(-1)[0].item())
    return ids[:-2], scores


def skywork_lines(folder, question, paragraphs):
    """The input, and the reward at the end of each paragraph's last line that is not blank."""
    encode = encoder(folder)
    lines = [encode(line) + encode("\n") for line in "".join(paragraphs).split("\n")]
    opening = encode(f"<|endoftext|>{question}\n")
    ids = opening + [token for line in lines for token in line]
    line_ends = [len(opening) + length - 1 for length in accumulate(map(len, lines))]
    weights = load_file(f"{folder}/model.safetensors")
    values = last_hidden_states(folder, ids) @ weights["v_head.summary.weight"][0] + weights["v_head.summary.bias"]
    return ids, [values[line_ends[text.rstrip().count("\n")]].sigmoid().item() for text in accumulate(paragraphs)]


PROCEDURES = {"deepseek_vm": value_guided_search, "rlhflow": rlhflow_chat, "skywork": skywork_lines}


@pytest.fixture
def inputs(monkeypatch):
    """The token ids that models are given."""
    seen = []
    read = TransformersBackend.read

    def recording(backend, queries):
        seen.extend(list(query.tokens) for query in queries)
        return read(backend, queries)

    monkeypatch.setattr(TransformersBackend, "read", recording)
    return seen


def changed(checkpoint, folder, weights=None, **config):
    shutil.copytree(checkpoint.location, folder, dirs_exist_ok=True)
    (folder / "config.json").write_text(json.dumps(checkpoint.config() | config))
    path = folder / "model.safetensors"
    save_file(load_file(f"{checkpoint.location}/model.safetensors") | (weights or {}), path, metadata={"format": "pt"})
    return Checkpoint(str(folder))


@pytest.mark.parametrize("opening", ["", "<think>\n"])
@pytest.mark.parametrize("format", NEW_FORMATS)
def test_the_input_and_the_scores_are_those_of_the_authors(tiny, inputs, format, opening):
    ids, expected = PROCEDURES[format](tiny(format).location, QUESTION, PARAGRAPHS)
    assert max(expected) - min(expected) > 0.02
    [result] = opened(tiny(format), format).score([Solution.of(QUESTION, opening + CHAIN, "blank_line")])
    assert inputs[-1] == ids
    assert result.scores == pytest.approx(expected, abs=1e-5)
    assert result.tokens == len(ids)


@pytest.mark.parametrize("format", ["deepseek_vm", "skywork"])
def test_text_that_is_read_as_written_gives_one_input_under_every_step_rule(tiny, inputs, format):
    ids, _ = PROCEDURES[format](tiny(format).location, QUESTION, PARAGRAPHS)
    for rule in SEGMENTATIONS:
        opened(tiny(format), format).score([Solution.of(QUESTION, CHAIN, rule)])
        assert inputs[-1] == ids


@pytest.mark.parametrize("overflow", ["cut", "window"])
@pytest.mark.parametrize("format", NEW_FORMATS)
def test_a_chain_past_the_context_agrees_with_its_prefixes(tiny, inputs, format, overflow):
    paragraphs = PARAGRAPHS[:3] * 4
    context = 250
    prm = opened(tiny(format), format, context=context, overflow=overflow)
    alone = [prm.score([Solution.of(QUESTION, text, "blank_line")])[0] for text in accumulate(paragraphs)]
    [whole] = opened(tiny(format), format, context=context, overflow=overflow).score(
        [Solution.of(QUESTION, "".join(paragraphs), "blank_line")]
    )
    assert whole.overflowed and not alone[0].overflowed
    assert len(whole.scores) == (12 if overflow == "window" else sum(not each.overflowed for each in alone))
    for steps, prefix in enumerate(alone, 1):
        assert prefix.scores == pytest.approx(whole.scores[:steps], abs=1e-5)
    assert max(map(len, inputs)) <= context


def test_a_window_of_rlhflow_is_a_chat_that_starts_at_its_first_step(tiny, inputs):
    ids, expected = rlhflow_chat(tiny("rlhflow").location, QUESTION, PARAGRAPHS[2:])
    prm = opened(tiny("rlhflow"), "rlhflow", context=len(ids), overflow="window")
    assert flat(prm.score([Solution.of(QUESTION, CHAIN, "blank_line")]))[-1] == pytest.approx(expected[-1], abs=1e-5)
    assert ids in inputs


def test_the_value_model_reads_16384_tokens_and_no_more(tiny, tmp_path):
    checkpoint = changed(tiny("deepseek_vm"), tmp_path, max_position_embeddings=131_072)
    prm = opened(checkpoint, "deepseek_vm", context=TRAITS["deepseek_vm"].context)
    [result] = prm.score([Solution.of(QUESTION, ("7" * 99 + "\n\n") * 200, "blank_line")])
    assert result.overflowed
    assert 16_284 < result.tokens <= 16_384
    assert len(result.scores) == 163


@pytest.mark.parametrize("format", NEW_FORMATS)
def test_text_never_becomes_a_turn_of_the_chat(tiny, inputs, format):
    added = json.loads(Path(tiny(format).location, "tokenizer.json").read_text())["added_tokens"]
    controls = {token["id"]: token["content"] for token in added if "think" not in token["content"]}
    spelled = "".join(controls.values())
    opened(tiny(format), format).score([Solution(spelled, (spelled, *CONTROL_TEXT.steps))])
    hostile = [token for token in inputs[-1] if token in controls]
    opened(tiny(format), format).score([Solution("a", ("a",) * 5)])
    assert hostile == [token for token in inputs[-1] if token in controls] != []


@pytest.mark.parametrize(
    ("format", "layer"),
    [("deepseek_vm", "score.2.weight"), ("rlhflow", "lm_head.weight"), ("skywork", "v_head.summary.bias")],
)
def test_a_model_in_16_bits_tells_100_solutions_apart(tiny, tmp_path, format, layer):
    """Its logits are made as large as a trained model's, where 16 bits are coarse."""
    weight = load_file(f"{tiny(format).location}/model.safetensors")[layer]
    checkpoint = changed(tiny(format), tmp_path, {layer: weight + 3 * weight[0].sign()})
    solutions = [Solution("Count.", (f"The number is {number}.",)) for number in range(100)]
    scores = torch.tensor(flat(opened(checkpoint, format, dtype="bfloat16").score(solutions)), dtype=torch.double)
    assert len(scores.logit().round(decimals=5).unique()) >= 98


def test_a_value_model_with_one_output_gives_its_sigmoid(tiny, tmp_path):
    row = load_file(f"{tiny('deepseek_vm').location}/model.safetensors")["score.2.weight"][:1]
    checkpoint = changed(tiny("deepseek_vm"), tmp_path, {"score.2.weight": row}, id2label={0: "a"}, label2id={"a": 0})
    found = flat(opened(checkpoint, "deepseek_vm").score([Solution.of(QUESTION, CHAIN, "blank_line")]))
    assert found == pytest.approx(value_guided_search(tmp_path, QUESTION, PARAGRAPHS)[1], abs=1e-5)


def test_a_head_with_weights_that_would_be_ignored_is_refused(tiny, tmp_path):
    with pytest.raises(SetupError, match=r"would ignore score\.2\.bias"):
        opened(changed(tiny("deepseek_vm"), tmp_path, {"score.2.bias": torch.ones(3)}), "deepseek_vm")


def test_a_value_model_with_no_tokenizer_borrows_that_of_r1_distill(tiny, tmp_path, monkeypatch):
    whole = tiny("deepseek_vm")
    bare = Checkpoint(str(shutil.copytree(whole.location, tmp_path / "prm", ignore=shutil.ignore_patterns("token*"))))
    assert tokenizer_source(whole, "deepseek_vm") == whole
    assert tokenizer_source(bare, "deepseek_vm").location == "deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B"
    monkeypatch.setitem(TRAITS, "deepseek_vm", replace(TRAITS["deepseek_vm"], usual_tokenizer=whole))
    found = flat(opened(bare, "deepseek_vm").score([Solution.of(QUESTION, CHAIN, "blank_line")]))
    assert found == pytest.approx(value_guided_search(whole.location, QUESTION, PARAGRAPHS)[1], abs=1e-5)


@pytest.mark.parametrize(("format", "fault"), [("deepseek_vm", "not R1-Distill's"), ("skywork", "no start token")])
def test_another_tokenizer_is_refused(tiny, tmp_path, format, fault):
    checkpoint = changed(tiny(format), tmp_path)
    for path in Path(tiny("qwen").location).glob("token*"):
        shutil.copy(path, tmp_path)
    with pytest.raises(SetupError, match=fault):
        opened(checkpoint, format)


def test_a_chat_template_that_drops_earlier_turns_is_refused(tiny, tmp_path):
    checkpoint = changed(tiny("rlhflow"), tmp_path)
    (tmp_path / "chat_template.jinja").write_text(checkpoint.chat_template().replace("messages", "messages[-2:]"))
    with pytest.raises(SetupError, match="drops or changes earlier turns"):
        opened(checkpoint, "rlhflow")


def test_a_plain_language_model_with_a_shipped_module_never_runs_it(tiny, tmp_path):
    names = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    checkpoint = changed(tiny("rlhflow"), tmp_path, auto_map=names)
    (tmp_path / "own.py").write_text("raise SystemExit('code that ships with the model was run')")
    assert len(flat(opened(checkpoint, "rlhflow").score([Solution("a", ("b",))]))) == 1


@given(
    st.lists(st.sampled_from(["a", "a.", " ", "\n", "\n\n", "\r\n", "```", "def f():"]), max_size=14).map("".join),
    st.sampled_from(list(SEGMENTATIONS)),
)
def test_spacing_keeps_each_step_and_the_text_between_them(text, rule):
    solution = Solution.of("q", text, rule)
    for spacing in (with_line_breaks, as_lines):
        assert tuple(piece.strip() for piece in spacing(solution)) == solution.steps
    assert text.startswith("".join(with_line_breaks(solution)))
