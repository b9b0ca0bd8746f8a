"""Tiny random PRMs with the real architectures and the real kinds of tokenizer, built without a network."""

import json
import string
from collections.abc import Iterable
from pathlib import Path

import torch
import transformers
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel

CONTEXT = 2048
FORMATS = ("qwen", "math_shepherd", "token_classification")
TAG = "\u043a\u0438"

LABELS = {0: "incorrect", 1: "correct"}
_WORDS = ("Step", "Start", "Add", "Answer", "with", "the", "The", "is", "and", "of", "step", "answer", "+", "-", "=")
_CHAT_TEMPLATE = (
    "{% for turn in messages %}{{ '<|im_start|>' + turn.role + '\\n' + turn.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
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
    tokenizer = _mistral_tokenizer() if format == "math_shepherd" else _qwen_tokenizer()
    tokenizer.save_pretrained(folder)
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
        else:
            _save_qwen_prm(folder, transformers.Qwen2Config(**shape))
    return folder


def _save_qwen_prm(folder: Path, config: transformers.Qwen2Config) -> None:
    weights = transformers.Qwen2ForCausalLM(config).state_dict()
    for layer, outputs in ((0, config.hidden_size), (2, 2)):
        weights[f"score.{layer}.weight"] = 0.15 * torch.randn(outputs, config.hidden_size)
        weights[f"score.{layer}.bias"] = 0.15 * torch.randn(outputs)
    save_file(weights, folder / "model.safetensors", metadata={"format": "pt"})
    settings = json.loads(config.to_json_string()) | {
        "architectures": ["Qwen2ForProcessRewardModel"],
        "dtype": "float32",
        # As in the real repository. These modules are absent, so trusting remote code would fail.
        "auto_map": {
            "AutoConfig": "configuration_qwen2_rm.Qwen2RMConfig",
            "AutoModel": "modeling_qwen2_rm.Qwen2ForProcessRewardModel",
        },
    }
    (folder / "config.json").write_text(json.dumps(settings, indent=2))


def _qwen_tokenizer() -> transformers.Qwen2Tokenizer:
    space, newline = "\u0120", "\u010a"  # as byte-level BPE spells them
    words = [space + word for word in _WORDS] + [newline * 2, "." + newline, *_WORDS]
    vocab, merges = _byte_pairs(sorted(ByteLevel.alphabet()), words)
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocab, merges=merges)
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
