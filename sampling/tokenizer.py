"""A model's tokenizer and chat template: text becomes ids once, for the prompt, and never again."""

from collections.abc import Sequence

from transformers import AutoTokenizer

from sampling.checkpoints import Checkpoint
from sampling.engines.protocol import Tokens
from sampling.errors import SetupError


class Tokenizer:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._name = checkpoint.location
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(
                checkpoint.location, revision=checkpoint.commit, trust_remote_code=False
            )
        except (OSError, ValueError) as error:
            raise SetupError(f"cannot load the tokenizer of {self._name}: {error}") from error
        # A model's files often disagree about its end token; any of them ends a chain, on every engine alike.
        ends = [self._tokenizer.eos_token_id]
        for name in ("config.json", "generation_config.json"):
            named = checkpoint.config(name).get("eos_token_id")
            ends += named if isinstance(named, list) else [named]
        self.end_tokens: Tokens = tuple(sorted({token for token in ends if token is not None}))

    def encode(self, text: str) -> Tokens:
        """A plain prompt, with the start token that the model expects, if any."""
        return tuple(self._tokenizer.encode(text))

    def encode_chat(self, user: str) -> Tokens:
        """A user turn and the opening of the reply. The template writes its own start token, so none is added."""
        if not self._tokenizer.chat_template:
            raise SetupError(f"{self._name} has no chat template. Give it `prompt: few_shot`.")
        turns = [{"role": "user", "content": user}]
        text = self._tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def decode(self, tokens: Sequence[int]) -> str:
        if tokens and tokens[-1] in self.end_tokens:
            tokens = tokens[:-1]
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=False, clean_up_tokenization_spaces=False))
