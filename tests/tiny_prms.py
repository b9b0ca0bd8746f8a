"""Tiny random PRMs with the real architectures and the real kinds of tokenizer, built without a network."""

import json
import string
from collections.abc import Iterable
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from tokenizers import AddedToken
from tokenizers.pre_tokenizers import ByteLevel

CONTEXT = 2048
FORMATS = ("qwen", "math_shepherd", "token_classification", "deepseek_vm", "rlhflow", "skywork")
TAG = "\u043a\u0438"
R1_START, R1_END = (f"<\uff5c{edge}\u2581of\u2581sentence\uff5c>" for edge in ("begin", "end"))
R1_USER, R1_ASSISTANT = "<\uff5cUser\uff5c>", "<\uff5cAssistant\uff5c>"

LABELS = {0: "incorrect", 1: "correct"}
_SPACE, _NEWLINE = "\u0120", "\u010a"  # as byte-level BPE spells them
_WORDS = ("Step", "Start", "Add", "Answer", "with", "the", "The", "is", "and", "of", "step", "answer", "+", "-", "=")
_CHAT_TEMPLATE = (
    "{% for turn in messages %}{{ '<|im_start|>' + turn.role + '\\n' + turn.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
_LLAMA_TEMPLATE = (
    "{{ bos_token }}<|start_header_id|>system<|end_header_id|>\n\nToday Date: 26 Jul 2024\n\n<|eot_id|>"
    "{% for turn in messages %}"
    "{{ '<|start_header_id|>' + turn.role + '<|end_header_id|>\\n\\n' + turn.content | trim + '<|eot_id|>' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|start_header_id|>assistant<|end_header_id|>\\n\\n' }}{% endif %}"
)
_SHAPE = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,  # vLLM's CPU attention needs heads of at least 32
    "num_key_value_heads": 1,
    "max_position_embeddings": CONTEXT,
    "initializer_range": 0.15,  # large, so that a misplaced token moves a score visibly
    "tie_word_embeddings": False,
}


def build_tiny_prm(folder: Path, format: str) -> Path:
    """Write a PRM of one of `FORMATS` into `folder`, the same every time. Any text can be encoded."""
    if format not in FORMATS:
        raise ValueError(f"no tiny PRM has the format {format!r}")
    others = {"math_shepherd": _mistral_tokenizer, "deepseek_vm": _r1_tokenizer, "rlhflow": _llama_3_tokenizer}
    tokenizer = others.get(format, _qwen_tokenizer)()
    if format == "skywork":
        tokenizer.bos_token = "<|endoftext|>"
    tokenizer.save_pretrained(folder)
    if format == "deepseek_vm":  # R1-Distill names a class that does not fit its byte-level vocabulary
        path = folder / "tokenizer_config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"tokenizer_class": "LlamaTokenizerFast"}))
    shape = _SHAPE | {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
    transformers.logging.disable_progress_bar()
    with torch.random.fork_rng():
        torch.manual_seed(0)
        if format == "math_shepherd":
            transformers.MistralForCausalLM(transformers.MistralConfig(**shape)).save_pretrained(folder)
        elif format == "token_classification":
            model = transformers.Qwen2ForTokenClassification(transformers.Qwen2Config(**shape, id2label=LABELS))
            torch.nn.init.normal_(model.score.bias, std=0.5)  # at zero, an engine that dropped it would pass
            model.save_pretrained(folder)
        elif format == "rlhflow":
            transformers.LlamaForCausalLM(transformers.LlamaConfig(**shape)).save_pretrained(folder)
        else:
            _save_with_own_head(folder, format, transformers.Qwen2Config(**shape))
    return folder


def _save_with_own_head(folder: Path, format: str, config: transformers.Qwen2Config) -> None:
    weights = transformers.Qwen2ForCausalLM(config).state_dict()
    width = config.hidden_size
    if format == "qwen":
        name = "Qwen2ForProcessRewardModel"
        head = {"score.0.weight": (width, width), "score.0.bias": (width,)}
        head |= {"score.2.weight": (2, width), "score.2.bias": (2,)}
    elif format == "deepseek_vm":
        name, head = "Qwen2ForClassifier", {"score.0.weight": (width, width), "score.2.weight": (3, width)}
        config.num_labels = 3
        del weights["lm_head.weight"]
    else:
        name, head = "Qwen2ForPrmModel", {"v_head.summary.weight": (1, width), "v_head.summary.bias": (1,)}
    weights |= {key: 0.15 * torch.randn(size) for key, size in head.items()}
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    settings = json.loads(config.to_json_string()) | {
        "architectures": [name],
        "dtype": "float32",
        # As in Qwen's repository. These modules are absent, so trusting remote code would fail.
        "auto_map": {"AutoConfig": "configuration_qwen2_rm.Qwen2RMConfig", "AutoModel": f"modeling_qwen2_rm.{name}"},
    }
    (folder / "config.json").write_text(json.dumps(settings, indent=2))


def _byte_level(*more_words: str, **named_tokens: str | None) -> transformers.Qwen2Tokenizer:
    words = [_SPACE + word for word in _WORDS] + [_NEWLINE * 2, "." + _NEWLINE, *_WORDS, *more_words]
    vocab, merges = _byte_pairs(sorted(ByteLevel.alphabet()), words)
    return transformers.Qwen2Tokenizer(vocab=vocab, merges=merges, **named_tokens)


def _r1_tokenizer() -> transformers.Qwen2Tokenizer:
    tokenizer = _byte_level(_SPACE * 2, bos_token=R1_START, eos_token=R1_END, pad_token=R1_END, unk_token=None)
    marks = (R1_USER, R1_ASSISTANT, "<think>", "</think>")
    tokenizer.add_tokens([AddedToken(mark, normalized=False, special=False) for mark in marks])
    return tokenizer


def _llama_3_tokenizer() -> transformers.PreTrainedTokenizerFast:
    tag = ByteLevel(add_prefix_space=False).pre_tokenize_str(f" {TAG}")[0][0]  # so that Math-Shepherd's input encodes
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=_byte_level(tag).backend_tokenizer,
        bos_token="<|begin_of_text|>",
        eos_token="<|eot_id|>",
        extra_special_tokens=["<|start_header_id|>", "<|end_header_id|>"],
        add_bos_token=True,
    )
    tokenizer.chat_template = _LLAMA_TEMPLATE
    return tokenizer


def _qwen_tokenizer() -> transformers.Qwen2Tokenizer:
    tokenizer = _byte_level()
    tokenizer.add_special_tokens({"extra_special_tokens": ["<|im_start|>", "<|im_end|>", "<extra_0>"]})
    tokenizer.chat_template = _CHAT_TEMPLATE
    return tokenizer


def _mistral_tokenizer() -> transformers.LlamaTokenizer:
    space = "\u2581"  # as SentencePiece spells it
    alphabet = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    alphabet += [space, *TAG, *string.ascii_letters, *string.digits, *string.punctuation]
    vocab, merges = _byte_pairs(alphabet, [*(space + word for word in (TAG, *_WORDS)), TAG, *_WORDS])
    return transformers.LlamaTokenizer(vocab=vocab, merges=merges, add_bos_token=True)


def _byte_pairs(alphabet: Iterable[str], words: Iterable[str]) -> tuple[dict[str, int], list[tuple[str, str]]]:
    """A vocabulary and the merges that build each word from left to right."""
    merges = list(dict.fromkeys((word[:end], word[end]) for word in words for end in range(1, len(word))))
    tokens = dict.fromkeys([*alphabet, *(left + right for left, right in merges)])
    return {token: index for index, token in enumerate(tokens)}, merges
