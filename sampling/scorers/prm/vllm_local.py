"""A PRM on vLLM in this process, beside any policy that is open."""

from collections.abc import Sequence
from typing import Any

from sampling.checkpoints import Checkpoint
from sampling.engines.vllm_local import LoadedModel
from sampling.errors import EngineError
from sampling.scorers.prm.heads import ClassifierHead, Head, VocabularyHead
from sampling.scorers.prm.protocol import Query


class VllmBackend:
    def __init__(
        self,
        checkpoint: Checkpoint,
        head: Head,
        *,
        dtype: str,
        context: int,
        device: int | None,
        memory_share: float | None,
    ) -> None:
        options: dict[str, Any] = {} if device is None else {"device_ids": [device]}
        if isinstance(head, VocabularyHead):
            options |= {"runner": "generate", "enable_prefix_caching": True}
            options["hf_overrides"] = {"head_dtype": "float32"}  # 16-bit logits tie many different solutions
        else:
            options |= {"runner": "pooling", "enable_prefix_caching": False}  # a cached token would give no row
            options["pooler_config"] = {"task": "token_classify", "step_tag_id": head.marker}
        self._model = LoadedModel(checkpoint, dtype=dtype, context=context, memory_share=memory_share, **options)
        self._head = head
        self.provenance = self._model.provenance
        self.computed_tokens = 0

    def read(self, queries: Sequence[Query]) -> list[list[float]]:
        from vllm.v1.engine.exceptions import EngineDeadError, EngineGenerateError

        try:
            if isinstance(self._head, VocabularyHead):
                return [scores for group in self._head.groups(queries) for scores in self._complete(self._head, group)]
            return self._pool(self._head, queries)
        except (EngineDeadError, EngineGenerateError) as error:
            raise EngineError(f"the PRM's vLLM engine stopped: {error}") from error

    def close(self) -> None:
        self._model.close()

    def _pool(self, head: ClassifierHead, queries: Sequence[Query]) -> list[list[float]]:
        prompts = [{"prompt_token_ids": list(query.tokens)} for query in queries]
        outputs = self._model.llm.encode(prompts, pooling_task="token_classify", use_tqdm=False)
        if len(outputs) != len(queries):
            raise EngineError("vLLM lost a request")
        self.computed_tokens += sum(len(query.tokens) for query in queries)
        return [head.scores(query, out.outputs.data.tolist()) for query, out in zip(queries, outputs, strict=True)]

    def _complete(self, head: VocabularyHead, queries: Sequence[Query]) -> list[list[float]]:
        from vllm.sampling_params import SamplingParams

        prompts = [{"prompt_token_ids": list(prompt)} for prompt in head.prompts(queries)]
        outputs = self._model.llm.generate(prompts, SamplingParams(**head.settings(), detokenize=False), use_tqdm=False)
        self.computed_tokens += sum(len(out.prompt_token_ids) - (out.num_cached_tokens or 0) for out in outputs)
        entries = [(out.outputs[0].logprobs or [{}])[0] for out in outputs]
        return head.scores(queries, [{token: entry.logprob for token, entry in one.items()} for one in entries])
