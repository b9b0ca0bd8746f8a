"""How each kind of PRM wants a solution written.

An input is the opening and then one piece per step, and a step's score is read at the last token of its piece.
Positions come from lengths, never from a search for the marker, so no text can add or remove a score.
"""

import re
from typing import Protocol

from sampling.engines.protocol import Tokens
from sampling.errors import SetupError
from sampling.prompts import THINK
from sampling.scorers.prm.tokenizer import PrmTokenizer

_QWEN_SYSTEM = "Please reason step by step, and put your final answer within \\boxed{}."
_QWEN_MARKER = "<extra_0>"
_QUESTION = "\x00question\x00"
_REPLY = "\x00reply\x00"
_SHEPHERD_TAG = " \u043a\u0438"
_R1_TURNS = ("<\uff5cbegin\u2581of\u2581sentence\uff5c>", "<\uff5cUser\uff5c>", "<\uff5cAssistant\uff5c>")
_VALUE_REQUEST = " Please think step-by-step and put your final answer within \\boxed{}."
_ANY_WORD = "a"
# "Step 3:", also as a Markdown heading or in bold; but not "Step 3 gave 12" or "Step 3.1".
_STEP_LABEL = re.compile(
    r"#*\s*(?P<bold>\*\*)?step *\d+(?P<early>\*\*)?(?: *:|[.)](?!\d)| +[-\u2013\u2014] | *$)(?P<late>\*\*)?\s*",
    re.IGNORECASE | re.MULTILINE,
)


class Format(Protocol):
    def opening(self, question: str) -> Tokens:
        """Encode all that precedes the first step."""

    def step(self, text: str, number: int, first: bool) -> Tokens:
        """Encode step `number`, counted from 1. `first` says that it directly follows the opening."""


class QwenFormat:
    """The chat template, with a marker after every step. What follows the last marker changes no score."""

    def __init__(self, tokenizer: PrmTokenizer) -> None:
        marker = tokenizer.reserve(_QWEN_MARKER)
        if marker is None:
            raise SetupError(f"the PRM's tokenizer has no {_QWEN_MARKER} token, so its format is not `qwen`.")
        self.marker = marker
        self._tokenizer = tokenizer
        chat = tokenizer.conversation(("system", _QWEN_SYSTEM), ("user", _QUESTION), ("assistant", _REPLY))
        self._template, reply, _ = chat.partition(_REPLY)
        if not reply or _QUESTION not in self._template:
            raise SetupError("the PRM's chat template drops the question or the reply, so its format is not `qwen`.")

    def opening(self, question: str) -> Tokens:
        return self._tokenizer.template(self._template, _QUESTION, question)

    def step(self, text: str, number: int, first: bool) -> Tokens:
        return (*self._tokenizer.text(text), self.marker)


class ShepherdFormat:
    """The question, a space, then numbered steps that each end in a tag, joined by newlines."""

    def __init__(self, tokenizer: PrmTokenizer) -> None:
        self._tokenizer = tokenizer
        self.tag = self._single(_SHEPHERD_TAG)
        self.good = self._single(" +")
        self.bad = self._single(" -")

    def opening(self, question: str) -> Tokens:
        # SentencePiece opens a text with a space, which transformers 5 can lose when it converts a tokenizer.model.
        return self._tokenizer.start + self._tokenizer.text_after(_ANY_WORD, " " + question.rstrip(" "))

    def step(self, text: str, number: int, first: bool) -> Tokens:
        line = f"Step {number}: {_unnumbered(text)}".rstrip()
        return (*self._tokenizer.text_after(_ANY_WORD, (" " if first else "\n") + line), self.tag)

    def _single(self, text: str) -> int:
        tokens = self._tokenizer.text_after(_ANY_WORD, text)
        if len(tokens) != 1:
            raise SetupError(f"{text!r} is not one token for the PRM, so its format is not `math_shepherd`.")
        return tokens[0]


class SeparatorFormat:
    """The question, then each step followed by the separator. Parts are encoded apart, as in TRL's trainer."""

    def __init__(self, tokenizer: PrmTokenizer, separator: str) -> None:
        self._tokenizer = tokenizer
        self._separator = tokenizer.template(separator)
        if not self._separator:
            raise SetupError(f"the separator {separator!r} is no token for the PRM. Give the one it was trained with.")

    def opening(self, question: str) -> Tokens:
        return self._tokenizer.start + self._tokenizer.text(question)

    def step(self, text: str, number: int, first: bool) -> Tokens:
        return self._tokenizer.text(text) + self._separator


class ValueFormat:
    """R1-Distill's prompt, which opens the reasoning, and then the chain as it was written. Steps have no marks."""

    def __init__(self, tokenizer: PrmTokenizer) -> None:
        if None in map(tokenizer.reserve, _R1_TURNS) or len(tokenizer.text("<think></think>")) != 2:
            raise SetupError("the PRM's tokenizer is not R1-Distill's, so its format is not `deepseek_vm`.")
        start, user, assistant = _R1_TURNS
        self._template = start + user + _QUESTION + _VALUE_REQUEST + assistant + THINK
        self._tokenizer = tokenizer

    def opening(self, question: str) -> Tokens:
        return self._tokenizer.template(self._template, _QUESTION, question)

    def step(self, text: str, number: int, first: bool) -> Tokens:
        return self._tokenizer.text(text)


class RlhflowFormat:
    """A chat in which each step is a user's turn, answered `+`. The first follows the question and a space.

    A step's piece ends where its answer is predicted, so that answer opens the next piece.
    """

    def __init__(self, tokenizer: PrmTokenizer) -> None:
        labels = [tokenizer.text(label) for label in "+-"]
        if any(len(tokens) != 1 for tokens in labels):
            raise SetupError("`+` or `-` is not one token for the PRM, so its format is not `rlhflow`.")
        (self.good,), (self.bad,) = labels
        chat = tokenizer.conversation(*[("user", _QUESTION), ("assistant", _REPLY)] * 2)
        parts = re.split(f"{_QUESTION}|{_REPLY}", chat)
        if len(parts) != 5 or parts[1] != parts[3]:
            raise SetupError("the PRM's chat template drops or changes earlier turns, so its format is not `rlhflow`.")
        before_question, before_answer, after_answer = parts[:3]
        self._opening = before_question + _QUESTION
        self._first = " " + _REPLY + before_answer
        self._later = "+" + after_answer + _REPLY + before_answer
        self._tokenizer = tokenizer

    def opening(self, question: str) -> Tokens:
        return self._tokenizer.template(self._opening, _QUESTION, question.lstrip())  # Llama's template trims a turn

    def step(self, text: str, number: int, first: bool) -> Tokens:
        return self._tokenizer.template(self._first if first else self._later, _REPLY, text)


class SkyworkFormat:
    """The start token, the question and a line break; then each line, encoded apart, and the token of a line break."""

    def __init__(self, tokenizer: PrmTokenizer) -> None:
        if not tokenizer.start:
            raise SetupError("the PRM's tokenizer has no start token, so its format is not `skywork`.")
        self._tokenizer = tokenizer
        self._line_break = tokenizer.text("\n")[-1]

    def opening(self, question: str) -> Tokens:
        return self._tokenizer.start + self._tokenizer.text(question + "\n")

    def step(self, text: str, number: int, first: bool) -> Tokens:
        return tuple(token for line in text.split("\n") for token in (*self._tokenizer.text(line), self._line_break))


def _unnumbered(step: str) -> str:
    label = _STEP_LABEL.match(step)
    if not label:
        return step
    still_bold = label["bold"] and not (label["early"] or label["late"])
    return ("**" if still_bold else "") + step[label.end() :]
