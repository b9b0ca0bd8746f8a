"""transformers' `generate`, one continuation at a time."""

import torch
import transformers

from sampling.checkpoints import Checkpoint
from sampling.engines.protocol import Request


class PlainGenerate:
    def __init__(self, checkpoint: Checkpoint, dtype: str) -> None:
        self.model = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.location, revision=checkpoint.commit, dtype=dtype
        ).to("cuda" if torch.cuda.is_available() else "cpu")

    def continuation(self, request: Request, length: int) -> list[int]:
        """Generate exactly `length` tokens. Its random numbers are not the engine's, so it would stop elsewhere."""
        prefix = torch.tensor([request.prefix], device=self.model.device)
        torch.manual_seed(request.seed)
        output = self.model.generate(
            prefix,
            attention_mask=torch.ones_like(prefix),
            do_sample=True,
            temperature=request.params.temperature,
            top_k=0,
            min_new_tokens=length,
            max_new_tokens=length,
            pad_token_id=0,
        )
        return output[0, len(request.prefix) :].tolist()
