"""transformers in this process, on CPU or CUDA: batched, with each shared prefix computed once."""

from collections import deque
from collections.abc import Sequence
from random import Random
from typing import Any

import torch
import transformers

from sampling.checkpoints import Checkpoint
from sampling.engines.protocol import Completion, Decoder, Request
from sampling.engines.shared_attention import ATTENTION_NAME, PrefixBatch, shared_prefix_attention
from sampling.engines.token_choice import choose_tokens
from sampling.errors import EngineError, SetupError
from sampling.stops import has_stop

_CPU_CACHE_BYTES = 4 << 30


class TransformersEngine:
    capacity = 192

    def __init__(self, checkpoint: Checkpoint, decoder: Decoder, *, dtype: str) -> None:
        on_gpu = torch.cuda.is_available()
        if dtype == "auto" and not on_gpu:
            native = torch.cpu._is_avx512_bf16_supported()  # emulated bfloat16 is many times slower than float32
            dtype = "auto" if native and "bfloat16" in checkpoint.config().values() else "float32"
        transformers.logging.disable_progress_bar()
        transformers.AttentionInterface.register(ATTENTION_NAME, shared_prefix_attention)
        self._model: Any = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.location, revision=checkpoint.commit, dtype=dtype, trust_remote_code=False
        ).to("cuda" if on_gpu else "cpu")
        self._use_shared_attention(checkpoint)
        self._decoder = decoder
        self._queue: deque[tuple[int, Request]] = deque()
        self.provenance = {
            "engine": "transformers",
            "version": transformers.__version__,
            "device": torch.cuda.get_device_name() if on_gpu else "cpu",
            "dtype": str(self._model.dtype).removeprefix("torch."),
        }
        config = self._model.config
        head_size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        key_heads = getattr(config, "num_key_value_heads", None) or config.num_attention_heads
        token_bytes = (
            2 * config.num_hidden_layers * key_heads * head_size * (self._model.dtype.itemsize if on_gpu else 4)
        )
        self._cache_tokens = (torch.cuda.mem_get_info()[0] // 2 if on_gpu else _CPU_CACHE_BYTES) // token_bytes

    def submit(self, ticket: int, request: Request) -> None:
        self._queue.append((ticket, request))

    def collect(self) -> list[tuple[int, Completion]]:
        params = self._queue[0][1].params
        tickets: list[int] = []
        requests: list[Request] = []
        room = 0
        while self._queue and len(requests) < self.capacity and self._queue[0][1].params == params:
            ticket, request = self._queue[0]
            wider = max(room, len(request.prefix) + request.max_tokens)
            if requests and wider * (len(requests) + 1) > self._cache_tokens:
                break
            self._queue.popleft()
            tickets.append(ticket)
            requests.append(request)
            room = wider
        return list(zip(tickets, self._generate(requests, room), strict=True))

    def close(self) -> None:
        self._model = None
        torch.cuda.empty_cache()

    @torch.inference_mode()
    def _use_shared_attention(self, checkpoint: Checkpoint) -> None:
        """Refuse a model that mixes positions anywhere but in attention: flattening a batch would corrupt it."""
        model = self._model
        try:
            model.set_attn_implementation(ATTENTION_NAME)
            one, other = (PrefixBatch(model, [neighbour, (5, 6)], 2) for neighbour in ((1, 2), (3, 4)))
            change, leak = (one.logits - other.logits).abs().amax(-1)
            supported = one.layers == model.config.num_hidden_layers and not leak > 0.02 * change
        except (NotImplementedError, TypeError, ValueError):
            supported = False
        if not supported:
            raise SetupError(
                f"the transformers engine runs only plain-attention models, and {checkpoint.location} "
                f"({type(model).__name__}) is not one. Use vLLM."
            )

    @torch.inference_mode()
    def _generate(self, requests: Sequence[Request], room: int) -> list[Completion]:
        params = requests[0].params
        batch = PrefixBatch(self._model, [request.prefix for request in requests], room)
        streams = [Random(request.seed) for request in requests]
        outputs: list[list[int]] = [[] for _ in requests]
        finished: dict[int, Completion] = {}
        live = list(range(len(requests)))  # the request in each row
        tail = max((len(stop.encode()) for stop in params.stop), default=0) + 1  # a token is at least one byte
        seen = None
        if params.repetition_penalty != 1:
            seen = torch.zeros_like(batch.logits, dtype=torch.bool)
            for row, request in enumerate(requests):
                seen[row, list(request.prefix)] = True

        while True:
            if not batch.logits.amax(-1).isfinite().all():
                raise EngineError("the model's logits are not finite. Try `dtype: bfloat16` or `float32`.")
            uniforms = torch.tensor([streams[index].random() for index in live], device=batch.logits.device)
            chosen = choose_tokens(batch.logits, uniforms, params, None if seen is None else seen[live]).tolist()
            if seen is not None:
                seen[live, chosen] = True
            for index, token in zip(live, chosen, strict=True):
                output = outputs[index]
                output.append(token)
                if token in params.stop_token_ids or (
                    params.stop and has_stop(self._decoder.decode(output[-tail:]), params.stop)
                ):
                    finished[index] = Completion(tuple(output), "stop")
                elif len(output) == requests[index].max_tokens:
                    finished[index] = Completion(tuple(output), "length")
            rows = _fill_gaps([index not in finished for index in live])
            if not rows:
                return [finished[index] for index in range(len(requests))]
            live = [live[row] for row in rows]
            batch.extend(rows, [chosen[row] for row in rows])


def _fill_gaps(going_on: Sequence[bool]) -> list[int]:
    """The rows that go on, with the last ones moved into the gaps so that the others stay where they are."""
    count = sum(going_on)
    spare = (row for row in range(count, len(going_on)) if going_on[row])
    return [row if going_on[row] else next(spare) for row in range(count)]
