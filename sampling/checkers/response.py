"""Which part of a response is graded: what follows the thinking, up to any question the model invents."""

import re
from collections.abc import Callable
from itertools import islice

Reader = Callable[[str], str | None]

_THINK_TAG = re.compile(r"(</?think>)")
_NEW_QUESTION = re.compile(
    r"\n[ \t#*>\[]{0,8}(?:(?:new|next|another|practice|follow-up) )?"
    r"(?:(?:question|problem|exercise)(?: ?#?\d{1,4})?[ *\]]{0,4}(?::|\r?(?=\n))"
    r"|(?:question|problem|exercise) #?\d{1,4}[.)]|(?:(?-i:Q)\d{0,3}|human|user)\*{0,2}:)",
    re.IGNORECASE,
)
_END_OF_TURN = re.compile(r"<\|(?:im_end|endoftext|eot_id|end_of_text)\|>")
GIVES_UP = re.compile(
    r"\b(?:I|we)(?: am|'m| are| was)? (?:unable|not able|not sure|unsure|stuck|cannot|can ?not|can't|could not"
    r"|couldn't|do not know|don't know|give up|ran out)\b",
    re.IGNORECASE,
)
_MAX_CUTS = 8  # each cut tried reads the text again, so their number is bounded


def final_answer(response: str, read: Reader) -> str | None:
    """Apply `read` to the part of the response that counts."""
    if "<|" in response:
        response = _END_OF_TURN.split(response, maxsplit=1)[0]
    if "think>" in response:
        parts = _THINK_TAG.split(response)
        tags = ["</think>", *parts[1::2], ""]
        for before, text, after in zip(tags, parts[::2], tags[1:], strict=False):
            # Thinking that belongs to an invented question cannot undo the answer to the first.
            if (before, after) == ("</think>", "<think>") and (head := _first_question(text, read)) is not None:
                return read(head)
        if tags[-2] == "<think>":
            return None
        response = parts[-1]
    head = _first_question(response, read)
    return read(response if head is None else head)


def _first_question(text: str, read: Reader) -> str | None:
    """The text before an invented question, or None if there is none."""
    if _NEW_QUESTION.search(text) is None:
        return None
    for heading in islice(_NEW_QUESTION.finditer(text), _MAX_CUTS):
        head = text[: heading.start()]
        # A heading inside a code block is code, and one before any answer only restates the question.
        if head.count("```") % 2 == 0 and (read(head) is not None or GIVES_UP.search(head[-200:])):
            return head
    return None
