"""A PRM on transformers in this process: the reference for the other engines. No remote code is run."""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace
from typing import Any

import torch
import transformers
from torch import nn

from sampling.checkpoints import Checkpoint
from sampling.engines.transformers_local import loading_dtype
from sampling.errors import EngineError, SetupError
from sampling.scorers.prm.heads import Head, VocabularyHead
from sampling.scorers.prm.protocol import Query

_GPU_BATCH_TOKENS = 16384
_CPU_BATCH_TOKENS = 4096


class Qwen2ForProcessRewardModel(transformers.Qwen2PreTrainedModel):  # type: ignore[misc]
    _keys_to_ignore_on_load_unexpected = ("lm_head.weight",)

    def __init__(self, config: Any) -> None:
        super().__init__(config)
        self.model = transformers.Qwen2Model(config)
        width = config.hidden_size
        self.score = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))
        self.post_init()

    def forward(self, **inputs: Any) -> SimpleNamespace:
        return SimpleNamespace(logits=self.score(self.model(**inputs).last_hidden_state))


class _Float32Rows(nn.Module):
    """Some outputs of a linear layer, in float32: 16-bit logits are coarse enough to tie different steps."""

    def __init__(self, layer: nn.Linear, rows: list[int]) -> None:
        super().__init__()
        self.weight = nn.Parameter(layer.weight[rows].detach().float())
        self.bias = None if layer.bias is None else nn.Parameter(layer.bias[rows].detach().float())

    def forward(self, hidden: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(hidden.float(), self.weight, self.bias)


class TransformersBackend:
    def __init__(self, checkpoint: Checkpoint, head: Head, *, dtype: str, device: int | None) -> None:
        on_gpu = torch.cuda.is_available()
        if device is not None:
            count = torch.cuda.device_count()
            if device >= count:
                raise SetupError(f"the PRM is to run on CUDA device {device}, but {count} are visible. Choose another.")
        self._device = torch.device("cuda", device or 0) if on_gpu else torch.device("cpu")
        self._batch_tokens = _GPU_BATCH_TOKENS if on_gpu else _CPU_BATCH_TOKENS
        self._positive = 0 if isinstance(head, VocabularyHead) else head.positive_label
        model = _load(checkpoint, head, loading_dtype(checkpoint, dtype, on_gpu=on_gpu))
        self.provenance = {
            "engine": "transformers",
            "version": transformers.__version__,
            "device": torch.cuda.get_device_name(self._device) if on_gpu else "cpu",
            "dtype": str(model.dtype).removeprefix("torch."),
        }
        if isinstance(head, VocabularyHead):  # the rest of the vocabulary's logits are never computed
            model.set_output_embeddings(_Float32Rows(model.get_output_embeddings(), [head.good, head.bad]))
        elif head.marker is not None:
            model.score[-1] = _Float32Rows(model.score[-1], [0, 1])
        else:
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
        correct = logits.cpu().double().softmax(-1)[..., self._positive]
        return [correct[row, list(query.positions)].tolist() for row, query in enumerate(batch)]


def _load(checkpoint: Checkpoint, head: Head, dtype: str) -> Any:
    if isinstance(head, VocabularyHead):
        kind = transformers.AutoModelForCausalLM
    else:
        kind = transformers.AutoModelForTokenClassification if head.marker is None else Qwen2ForProcessRewardModel
    transformers.logging.disable_progress_bar()
    model, report = kind.from_pretrained(
        checkpoint.location, revision=checkpoint.commit, dtype=dtype, trust_remote_code=False, output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):
        raise SetupError(
            f"{checkpoint.location} has no weights for {', '.join(missing[:4])}, so its scores would be random. "
            "Check the PRM's format, or get the model again."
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
