"""The options of a multiple-choice question."""

import re
from string import ascii_uppercase
from typing import Any

from sampling.benchmarks.cells import text_of, unpacked
from sampling.benchmarks.protocol import Row

LETTERS = tuple(ascii_uppercase[:10])
OPTION_COLUMNS = {
    letter: (letter, *(f"{word}_{label}" for word in ("option", "choice", "answer") for label in (letter, number)))
    for number, letter in enumerate(LETTERS, start=1)
}
_LETTER = re.compile(r"\(?([A-Ja-j])[).]?")
_LABEL = re.compile(r"(?<![A-Za-z0-9])([A-Ja-j])(?:[).:\]}]| [-\u2013] )")


def options_of(row: Row) -> list[str]:
    """Read a row's options from a list or object under `choices`, or else from a column for each letter.

    A row without options gives an empty list.
    """
    listed = unpacked(row.get("choices"), "[", "{")
    cells = _in_order(listed) if text_of(listed) else [row.get(letter) for letter in LETTERS]
    options = [text_of(cell) for cell in cells]
    while options and not options[-1]:
        options.pop()
    if "" in options:
        raise ValueError(f"option {options.index('') + 1} is empty. Fill it in, or move the later ones up")
    labels = [re.match(rf"\(?{letter}[).:] *(?=.)", text) for letter, text in zip(LETTERS, options, strict=False)]
    if len(options) <= len(LETTERS) and all(labels):
        return [label.string[label.end() :] for label in labels if label]
    return options


def with_options(question: str, options: list[str]) -> str:
    if not 2 <= len(options) <= len(LETTERS):
        raise ValueError(f"choices must list 2 to {len(LETTERS)} options, not {len(options)}")
    return f"{question}\n\n" + "\n".join(f"{letter}) {text}" for letter, text in zip(LETTERS, options, strict=False))


def right_letter(gold: str, options: list[str]) -> str:
    """Return the letter of the right option, which `gold` gives by its letter or by its text."""
    letters = LETTERS[: len(options)]
    letter = _LETTER.fullmatch(gold)
    if letter and letter[1].upper() in letters:
        return letter[1].upper()
    if options.count(gold) != 1 or gold in map(str, range(len(options) + 1)):  # a position, from 0 or from 1?
        raise ValueError(f"answer must be the letter of the right choice, A to {letters[-1]}")
    return letters[options.index(gold)]


def names_an_option(row: Row) -> bool:
    gold = text_of(row["answer"])
    return bool(_LETTER.fullmatch(gold)) or gold in [text_of(row.get(letter)) for letter in LETTERS]


def shows_options(question: str, gold: str) -> bool:
    """Whether the text labels an option A, an option B and the right one."""
    shown = {letter.upper() for letter in _LABEL.findall(question)}
    right = _LETTER.fullmatch(gold)
    return shown >= {"A", "B", right[1].upper() if right else "A"}


def _in_order(listed: Any) -> list[Any]:
    match listed:
        case {"text": list(texts)}:  # as in ARC, beside a list of labels
            return texts
        case dict() if sorted(str(key).upper() for key in listed) == list(LETTERS[: len(listed)]):
            return [listed[key] for key in sorted(listed, key=str.upper)]
        case list() if not any(isinstance(option, dict | list) for option in listed):
            return listed
    raise ValueError('choices must be a list of texts, such as ["iron", "zinc"], or have a column for each letter')
