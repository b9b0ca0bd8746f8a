"""A PRM's tokenizer, which keeps text that spells a control token from becoming that token."""

import re

from sampling.checkpoints import Checkpoint
from sampling.engines.protocol import Tokens
from sampling.errors import SetupError
from sampling.tokenizer import Tokenizer


class PrmTokenizer(Tokenizer):
    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        start = self._tokenizer.bos_token_id
        self.start: Tokens = () if start is None else (start,)
        added = self._tokenizer.added_tokens_decoder
        self._controls: dict[str, int] = {token.content: index for index, token in added.items() if token.special}

    def reserve(self, token: str) -> int | None:
        """Make an added token one that `text` never gives, and return its id, or None if there is no such token."""
        if token not in self._tokenizer.get_added_vocab():
            return None
        self._tokenizer.add_special_tokens({"extra_special_tokens": [token]}, replace_extra_special_tokens=False)
        return self._controls.setdefault(token, self._tokenizer.convert_tokens_to_ids(token))

    def text(self, text: str) -> Tokens:
        """Encode text as ordinary tokens only, even where it spells a control token."""
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False))

    def text_after(self, before: str, text: str) -> Tokens:
        """Encode `text` as it reads after `before`. On its own, SentencePiece would put a space in front of it."""
        head = self.text(before)
        whole = self.text(before + text)
        if whole[: len(head)] != head:
            raise SetupError(f"the tokenizer of {self._name} joins {before!r} to what follows. Check the PRM's format.")
        return whole[len(head) :]

    def template(self, template: str, slot: str = "", filling: str = "") -> Tokens:
        """Encode a template, honouring control tokens in it but not in the `filling` that replaces its `slot`."""
        controls = "|".join(map(re.escape, sorted(self._controls, key=len, reverse=True)))
        tokens: list[int] = []
        for part in re.split(f"({controls})", template) if controls else [template]:
            tokens += [self._controls[part]] if part in self._controls else self.text(part.replace(slot, filling))
        return tuple(tokens)

    def conversation(self, *turns: tuple[str, str]) -> str:
        """The chat template's text for these roles and messages."""
        if not self._tokenizer.chat_template:
            raise SetupError(f"{self._name} has no chat template. Check the PRM's format, or get the model again.")
        messages = [{"role": role, "content": content} for role, content in turns]
        return str(self._tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=False))
