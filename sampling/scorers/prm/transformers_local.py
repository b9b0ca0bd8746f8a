"""A PRM on transformers in this process: the reference for the other engines. No remote code is run."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
import transformers
from torch import nn

from sampling.checkpoints import Checkpoint
from sampling.engines.transformers_local import loading_dtype
from sampling.errors import EngineError, SetupError
from sampling.scorers.prm.heads import Head, VocabularyHead
from sampling.scorers.prm.protocol import FormatName, Query
from sampling.scorers.prm.transformers_models import Qwen2ForClassifier, Qwen2ForPrmModel, Qwen2ForProcessRewardModel

_GPU_BATCH_TOKENS = 16384
_CPU_BATCH_TOKENS = 4096
_CLASSES: dict[FormatName, Any] = {
    "qwen": Qwen2ForProcessRewardModel,
    "math_shepherd": transformers.AutoModelForCausalLM,
    "token_classification": transformers.AutoModelForTokenClassification,
    "deepseek_vm": Qwen2ForClassifier,
    "rlhflow": transformers.AutoModelForCausalLM,
    "skywork": Qwen2ForPrmModel,
}


class _Float32Rows(nn.Module):
    """Some outputs of a linear layer, in float32: 16-bit logits are coarse enough to tie different steps."""

    def __init__(self, layer: nn.Linear, rows: list[int]) -> None:
        super().__init__()
        self.weight = nn.Parameter(layer.weight[rows].detach().float())
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias[rows].detach().float())

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(hidden.float(), self.weight, self.bias)


class TransformersBackend:
    def __init__(
        self, checkpoint: Checkpoint, format: FormatName, head: Head, *, dtype: str, device: int | None
    ) -> None:
        on_gpu = torch.cuda.is_available()
        if device is not None:
            count = torch.cuda.device_count()
            if device >= count:
                raise SetupError(f"the PRM is to run on CUDA device {device}, but {count} are visible. Choose another.")
        self._device = torch.device("cuda", device or 0) if on_gpu else torch.device("cpu")
        self._batch_tokens = _GPU_BATCH_TOKENS if on_gpu else _CPU_BATCH_TOKENS
        self._positive = 0 if isinstance(head, VocabularyHead) else head.positive_label
        model = _load(checkpoint, format, loading_dtype(checkpoint, dtype, on_gpu=on_gpu))
        self.provenance = {
            "engine": "transformers",
            "version": transformers.__version__,
            "device": torch.cuda.get_device_name(self._device) if on_gpu else "cpu",
            "dtype": str(model.dtype).removeprefix("torch."),
        }
        if isinstance(head, VocabularyHead):  # the rest of the vocabulary's logits are never computed
            model.set_output_embeddings(_Float32Rows(model.get_output_embeddings(), [head.good, head.bad]))
        elif format == "qwen":
            model.score[-1] = _Float32Rows(model.score[-1], [0, 1])
        elif format == "token_classification":
            for name in ("score", "classifier"):
                if isinstance(layer := getattr(model, name, None), nn.Linear):
                    setattr(model, name, _Float32Rows(layer, list(range(layer.out_features))))
        model.config.use_cache = False
        self._model: Any = model.to(self._device)
        self.computed_tokens = 0

    def read(self, queries: Sequence[Query]) -> list[list[float]]:
        scores: dict[Query, list[float]] = {}
        for batch in _batches(queries, self._batch_tokens):
            try:
                scores.update(zip(batch, self._forward(batch), strict=True))
            except torch.OutOfMemoryError as error:
                raise EngineError("the PRM ran out of GPU memory. Give it its own device, or more room.") from error
            self.computed_tokens += sum(len(query.tokens) for query in batch)
        return [scores[query] for query in queries]

    def close(self) -> None:
        self._model = None
        torch.cuda.empty_cache()

    @torch.inference_mode()
    def _forward(self, batch: Sequence[Query]) -> list[list[float]]:
        rows = [torch.tensor(query.tokens) for query in batch]
        tokens = nn.utils.rnn.pad_sequence(rows, batch_first=True)  # on the right, so positions stay as they are
        mask = nn.utils.rnn.pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        logits = self._model(input_ids=tokens.to(self._device), attention_mask=mask.to(self._device)).logits
        logits = logits.cpu().double()
        correct = (logits.softmax(-1) if logits.shape[-1] > 1 else logits.sigmoid())[..., self._positive]
        return [correct[row, list(query.positions)].tolist() for row, query in enumerate(batch)]


def _load(checkpoint: Checkpoint, format: FormatName, dtype: str) -> Any:
    transformers.logging.disable_progress_bar()
    model, report = _CLASSES[format].from_pretrained(
        checkpoint.location, revision=checkpoint.commit, dtype=dtype, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):
        raise SetupError(
            f"{checkpoint.location} has no weights for {', '.join(missing[:4])}, so its scores would be random. "
            "Check the PRM's format, or get the model again."
        )
    if unused := sorted(name for name in report["unexpected_keys"] if name.startswith(("score.", "v_head."))):
        raise SetupError(
            f"the format `{format}` would ignore {', '.join(unused[:4])} in the head of {checkpoint.location}, "
            "so its scores would be wrong. Check the PRM's format."
        )
    return model


def _batches(queries: Sequence[Query], cap: int) -> Iterator[list[Query]]:
    """Group queries of like length into batches of at most `cap` tokens with padding. A longer one goes alone."""
    ordered = sorted(queries, key=lambda query: -len(query.tokens))
    start = 0
    while start < len(ordered):
        rows = max(1, cap // len(ordered[start].tokens))
        yield ordered[start : start + rows]
        start += rows
