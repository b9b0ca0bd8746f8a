"""A bare vLLM script: every request in one call of `LLM.generate`, and nothing graded or stored."""

import gc
from collections.abc import Sequence

import vllm
from vllm.distributed import cleanup_dist_env_and_memory
from vllm.platforms import current_platform

from sampling.checkpoints import Checkpoint
from sampling.engines.protocol import Request, Tokens

_OF_THE_CPU_BUILD = {"enforce_eager": True, "block_size": 32, "enable_chunked_prefill": False}


class BareVllm:
    def __init__(self, checkpoint: Checkpoint, *, dtype: str, context: int, prefix_cache: bool) -> None:
        self._llm = vllm.LLM(
            checkpoint.location,
            revision=checkpoint.commit,
            dtype=dtype,
            max_model_len=context,
            generation_config="vllm",
            enable_prefix_caching=prefix_cache,
            use_tqdm_on_load=False,
            **(_OF_THE_CPU_BUILD if current_platform.is_cpu() else {}),
        )

    def generate(self, requests: Sequence[Request]) -> list[Tokens]:
        prompts = [{"prompt_token_ids": list(request.prefix)} for request in requests]
        settings = [
            vllm.SamplingParams(
                seed=request.seed,
                max_tokens=request.max_tokens,
                temperature=request.params.temperature,
                stop=list(request.params.stop),
                stop_token_ids=list(request.params.stop_token_ids),
            )
            for request in requests
        ]
        return [tuple(output.outputs[0].token_ids) for output in self._llm.generate(prompts, settings, use_tqdm=False)]

    def close(self) -> None:
        self._llm.llm_engine.engine_core.shutdown()
        del self._llm
        gc.collect()
        cleanup_dist_env_and_memory()
