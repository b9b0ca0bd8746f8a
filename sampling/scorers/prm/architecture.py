"""Whether a checkpoint is the kind of model that a format needs, from its config and the names of its weights."""

from sampling.checkpoints import Checkpoint
from sampling.errors import SetupError
from sampling.scorers.prm.protocol import FormatName
from sampling.weights import weight_names

_CLASS_ENDINGS: dict[FormatName, str] = {
    "qwen": "Qwen2ForProcessRewardModel",
    "math_shepherd": "ForCausalLM",
    "token_classification": "ForTokenClassification",
    "deepseek_vm": "Qwen2ForClassifier",
    "rlhflow": "LlamaForCausalLM",
    "skywork": "Qwen2ForPrmModel",
}
_OWN_HEADS: dict[FormatName, tuple[str, ...]] = {
    "qwen": ("score.0.weight", "score.0.bias", "score.2.weight", "score.2.bias"),
    "deepseek_vm": ("score.0.weight", "score.2.weight"),
    "skywork": ("v_head.summary.weight", "v_head.summary.bias"),
}
_LLAMA_3_TURN = "<|start_header_id|>"


def check_architecture(checkpoint: Checkpoint, format: FormatName) -> None:
    """Refuse a checkpoint that the format cannot read, before any weights are fetched and on every engine alike."""
    config = checkpoint.config()
    if not config:
        raise SetupError(f"{checkpoint.location} has no config.json. Name a folder written by `save_pretrained`.")
    classes = config.get("architectures")
    name = str(classes[0]) if isinstance(classes, list) and classes else "model of unnamed architecture"
    fitting = _fitting_format(checkpoint, name)
    if fitting != format:
        if name.endswith(_CLASS_ENDINGS[format]):
            name += f" {'with' if fitting == 'rlhflow' else 'without'} Llama 3's chat template"
        remedy = f"If it is a PRM, its format may be `{fitting}`." if fitting else "Name another model."
        raise SetupError(f"{checkpoint.location} is a {name}, which the format `{format}` cannot read. {remedy}")
    names = weight_names(checkpoint)
    missing = _missing_head(format, names, config) if names else []
    if missing:
        raise SetupError(
            f"{checkpoint.location} has no weights for {', '.join(missing)}, so its scores would be random. "
            "Name a trained PRM, or get the model again."
        )


def is_causal(checkpoint: Checkpoint) -> bool:
    """Tell whether the model is one in which later tokens cannot change a score.

    In doubt the answer is no, which costs time but never gives a wrong score.
    """
    # By its full name: without torch, its package has only a placeholder for this module, which itself needs none.
    from transformers.models.auto.modeling_auto import (
        MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
        MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    )

    config = checkpoint.config()
    kind = config.get("model_type")
    return (
        kind in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES
        and kind not in MODEL_FOR_MASKED_LM_MAPPING_NAMES
        and config.get("is_causal") is not False
        and not config.get("use_bidirectional_attention")
        and config.get("attn_type") != "bi"
    )


def _fitting_format(checkpoint: Checkpoint, class_name: str) -> FormatName | None:
    """Two formats read a plain language model, and either would give scores on the other's. The chat tells which."""
    if class_name.endswith(_CLASS_ENDINGS["rlhflow"]) and _LLAMA_3_TURN in checkpoint.chat_template():
        return "rlhflow"
    return next((format for format, ending in _CLASS_ENDINGS.items() if class_name.endswith(ending)), None)


def _missing_head(format: FormatName, names: set[str], config: dict[str, object]) -> list[str]:
    if format in _OWN_HEADS:
        return [name for name in _OWN_HEADS[format] if name not in names]
    if format in ("math_shepherd", "rlhflow"):
        needs_own_head = config.get("tie_word_embeddings") is False
        return ["lm_head.weight"] if needs_own_head and "lm_head.weight" not in names else []
    return [] if any(name.startswith(("score.", "classifier.")) for name in names) else ["score.weight"]
