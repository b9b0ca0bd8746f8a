"""Attention for a batch of chains that share prefixes, registered with transformers as an attention function.

The model sees one flat sequence of distinct tokens, so a token that several rows share is computed once and nothing is
spent on padding. What all rows share is also stored once and attended to in one matrix product.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from sampling.engines.protocol import Tokens

ATTENTION_NAME = "shared_prefix"
_PREFILL_WINDOW = 128  # positions per forward pass; bounds the size of the attention scores


@dataclass(slots=True)
class _Step:
    """How one forward pass's flat tokens map to rows and columns of the cache."""

    write_row: Tensor
    write_column: Tensor
    write_token: Tensor
    query_rows: Tensor | slice
    query_token: Tensor  # (query rows, queries); short rows repeat their last token
    query_column: Tensor
    unpad: Tensor  # for each flat token, its place in `query_token` flattened
    width: int
    masks: dict[int | None, Tensor] = field(default_factory=dict)


class PrefixBatch:
    """The keys and values of a batch. `logits` holds each row's next-token logits."""

    def __init__(self, model: Any, prefixes: Sequence[Tokens], room: int) -> None:
        """Run the model over the prefixes. `room` is the most tokens that any row, prefix included, will reach."""
        self._model = model
        self._shared: dict[int, Tensor] = {}  # by layer: (keys and values, heads, positions, size)
        self._own: dict[int, Tensor] = {}  # by layer: (keys and values, rows, heads, columns, size)
        self._offset = 0
        first = min(prefixes)
        last = max(prefixes)
        shortest = min(map(len, prefixes))
        common = next((i for i in range(shortest - 1) if first[i] != last[i]), shortest - 1)
        if common:
            self._shape = 1, common
            self._prefill([first[:common]])
            self._shared = {layer: cache[:, 0] for layer, cache in self._own.items()}
            self._own = {}
            self._offset = common
        self._shape = len(prefixes), room - common
        self.logits = self._prefill([prefix[common:] for prefix in prefixes])
        self._lengths = self._tensor([len(prefix) - common for prefix in prefixes])

    @property
    def layers(self) -> int:
        return len(self._own)

    def extend(self, rows: Sequence[int], tokens: Sequence[int]) -> None:
        """Go on with the old rows `rows`, in that order, each with one more token. Only rows that move are copied."""
        moves = [(new, old) for new, old in enumerate(rows) if new != old]
        if moves:
            new, old = self._tensor(moves).T
            for cache in self._own.values():
                cache[:, new] = cache[:, old]
        columns = self._lengths[self._tensor(rows)]
        each = self._tensor(range(len(rows)))
        self._lengths = columns + 1
        step = _Step(
            write_row=each,
            write_column=columns,
            write_token=each,
            query_rows=slice(len(rows)),
            query_token=each[:, None],
            query_column=columns[:, None],
            unpad=each,
            width=int(columns.max()) + 1,
        )
        self.logits = self._forward(self._tensor(tokens), columns, step, each)

    def _prefill(self, rows: Sequence[Tokens]) -> Tensor:
        """Walk the rows' trie a window of positions at a time; return the logits after each row's last token."""
        node_of = [-1] * len(rows)
        nodes_before = 0
        logits: dict[int, Tensor] = {}
        longest = max(map(len, rows))
        for start in range(0, longest, _PREFILL_WINDOW):
            stop = min(start + _PREFILL_WINDOW, longest)
            flat: dict[tuple[int, int], int] = {}  # (parent node, token) -> place in this pass
            columns: list[int] = []
            writes: list[tuple[int, int, int]] = []  # (row, column, place)
            owned: dict[int, range] = {}  # by row: the places of the tokens that it was the first to have
            for row, tokens in enumerate(rows):
                known = len(flat)
                for column in range(start, min(stop, len(tokens))):
                    place = flat.setdefault((node_of[row], tokens[column]), len(flat))
                    if place == len(columns):
                        columns.append(column)
                    node_of[row] = nodes_before + place
                    writes.append((row, column, place))
                if len(flat) > known:
                    owned[row] = range(known, len(flat))
            most = max(map(len, owned.values()))
            grid = self._tensor([[min(span.start + i, span[-1]) for i in range(most)] for span in owned.values()])
            unpad = [line * most + i for line, span in enumerate(owned.values()) for i in range(len(span))]
            at = self._tensor(columns)
            write_row, write_column, write_token = self._tensor(writes).T
            owners = self._tensor(list(owned))
            step = _Step(
                write_row=write_row,
                write_column=write_column,
                write_token=write_token,
                query_rows=owners,
                query_token=grid,
                query_column=at[grid],
                unpad=self._tensor(unpad),
                width=stop,
            )
            ending = [row for row, tokens in enumerate(rows) if start < len(tokens) <= stop]
            wanted, copies = self._tensor([node_of[row] - nodes_before for row in ending]).unique(return_inverse=True)
            found = self._forward(self._tensor([token for _, token in flat]), at, step, wanted)
            logits.update(zip(ending, found[copies], strict=True))
            nodes_before += len(flat)
        return torch.stack([logits[row] for row in range(len(rows))])

    def _forward(self, tokens: Tensor, columns: Tensor, step: _Step, wanted: Tensor) -> Tensor:
        self._step = step
        positions = (columns + self._offset)[None]
        output = self._model(tokens[None], position_ids=positions, use_cache=False, logits_to_keep=wanted, batch=self)
        logits: Tensor = output.logits[0]
        return logits

    def attend(
        self, layer: int, query: Tensor, key_value: Tensor, scale: float, window: int | None, softcap: float | None
    ) -> Tensor:
        """Store one layer's new keys and values, and attend to all that it holds.

        `query` is (tokens, heads, size) and `key_value` is (2, tokens, key heads, size).
        The result has `query`'s shape.
        """
        step = self._step
        key_heads, size = key_value.shape[2:]
        if layer not in self._own:
            # Small bfloat16 products are slow on a CPU.
            dtype = torch.float32 if query.device.type == "cpu" else query.dtype
            self._own[layer] = query.new_zeros((2, self._shape[0], key_heads, self._shape[1], size), dtype=dtype)
        cache = self._own[layer]
        cache[:, step.write_row, :, step.write_column] = key_value[:, step.write_token].transpose(0, 1).to(cache.dtype)
        keys, values = cache[:, step.query_rows, :, : step.width]
        rows, queries = step.query_token.shape
        grouped = (query.to(cache.dtype) * scale)[step.query_token].view(rows, queries, key_heads, -1, size)
        grouped = grouped.transpose(1, 2).reshape(rows, key_heads, -1, size)

        scores = grouped @ keys.mT
        if self._offset:
            scores = torch.cat([torch.einsum("rhqd,hpd->rhqp", grouped, self._shared[layer][0]), scores], dim=-1)
        if softcap is not None:
            scores = torch.tanh(scores / softcap) * softcap
        scores.view(rows, key_heads, queries, -1, scores.shape[-1]).masked_fill_(self._hidden(window), -torch.inf)
        weights = scores.softmax(-1, dtype=torch.float32).to(cache.dtype)
        mixed: Tensor = weights[..., self._offset :] @ values
        if self._offset:
            mixed += torch.einsum("rhqp,hpd->rhqd", weights[..., : self._offset], self._shared[layer][1])
        mixed = mixed.view(rows, key_heads, queries, -1, size).transpose(1, 2).reshape(rows * queries, -1, size)
        return mixed[step.unpad].to(query.dtype)

    def _hidden(self, window: int | None) -> Tensor:
        step = self._step
        if window not in step.masks:
            columns = torch.arange(-self._offset, step.width, device=step.query_column.device)
            distance = step.query_column[:, None, :, None, None] - columns
            step.masks[window] = distance < 0 if window is None else (distance < 0) | (distance >= window)
        return step.masks[window]

    def _tensor(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._model.device)


def shared_prefix_attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: object, *, batch: PrefixBatch, **options: Any
) -> tuple[Tensor, None]:
    if options.get("s_aux") is not None:
        raise NotImplementedError("attention sinks")
    scale = options.get("scaling") or query.shape[-1] ** -0.5
    key_value = torch.cat([key, value]).transpose(1, 2)
    window = options.get("sliding_window")
    softcap = options.get("softcap")
    return batch.attend(module.layer_idx, query[0].transpose(0, 1), key_value, scale, window, softcap)[None], None
