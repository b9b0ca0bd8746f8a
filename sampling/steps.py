"""What counts as a step.

Each rule decides from the text so far, and never takes a boundary back. Cutting where a step is first seen to be
complete therefore looks at no token after the cut, and the roots stay fair samples of the policy's prefixes.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_CODE_MARKS = re.compile(r"""\\.|'''|\"\"\"|[#'"()\[\]{}]""")
_DEFINITION = re.compile(r"(?:async +)?def ")
_FENCE = "```"


@dataclass(frozen=True, slots=True)
class Segmentation:
    pause: str  # every boundary comes at or soon after this string, so an engine can stop there
    boundaries: Callable[[str], Iterator[int]]  # where each complete step ends in a text

    def count(self, text: str) -> int:
        return sum(1 for _ in self.boundaries(text))

    def split(self, text: str) -> tuple[str, ...]:
        """Split a text into its steps, stripped and never empty. An unfinished last one is included."""
        pieces = (text[start:end].strip() for start, end in pairwise([0, *self.boundaries(text), len(text)]))
        return tuple(piece for piece in pieces if piece)


def _lines(text: str) -> Iterator[int]:
    return (line.end() for line in _LINE.finditer(text) if line[0].endswith("\n") and not line[0].isspace())


def _blank_lines(text: str) -> Iterator[int]:
    written = False
    for line in _LINE.finditer(text):
        if written and line[0] == "\n":
            yield line.end()
        written = line[0] != "\n" and (written or not line[0].isspace())


def _paragraphs(text: str) -> Iterator[int]:
    """Yield where each paragraph ends, which is at a blank line.

    One after a heading or a lead-in does not count, nor does one inside display math or a code block.
    """
    start = 0
    fences = 0
    dollars = 0
    brackets = 0
    for end in _blank_lines(text):
        block = text[start:end]
        start = end
        fences += block.count(_FENCE)
        dollars += block.count("$$")
        brackets += block.count("\\[") - block.count("\\\\[") - block.count("\\]")
        last = block.rstrip().rpartition("\n")[2].strip()
        if not (fences % 2 or dollars % 2 or brackets > 0 or last.rstrip("*").endswith(":") or last.startswith("#")):
            yield end


def _program_lines(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Classify lines: "start" and "end" of a logical line of code, a closing "fence", and a "break" in prose."""
    in_code = False
    written = False
    continued = False
    quote = ""
    depth = 0
    for line in _LINE.finditer(text):
        content = line[0].strip()
        complete = line[0].endswith("\n")
        if content.startswith(_FENCE):
            if in_code:
                yield "fence", line
            in_code = not in_code
            written = False
            continued = False
            quote = ""
            depth = 0
        elif not in_code:
            if written and line[0] == "\n":
                yield "break", line
            written = line[0] != "\n" and (written or bool(content))
        elif content and (continued or content[0] not in "#`"):
            if not continued:
                yield "start", line
            quote, depth = _nesting_after(line[0], quote, depth)
            continued = bool(quote) or depth > 0 or content.endswith("\\")
            if complete and not continued:
                yield "end", line


def _nesting_after(line: str, quote: str, depth: int) -> tuple[str, int]:
    """The open string and the depth of brackets after a line of Python."""
    for mark in _CODE_MARKS.findall(line):
        if quote:
            quote = "" if mark.startswith(quote) else quote
        elif mark == "#":
            break
        elif mark[0] in "'\"":
            quote = mark
        else:
            depth = max(0, depth + (mark in "([{") - (mark in ")]}"))
    return quote if len(quote) == 3 else "", depth


def _statements(text: str) -> Iterator[int]:
    return (line.end() for kind, line in _program_lines(text) if kind in ("end", "break"))


def _functions(text: str) -> Iterator[int]:
    """Yield where each function ends, which is once a line that is indented no deeper has begun.

    Other code ends with its fenced block.
    """
    indent: int | None = None
    written = False
    for kind, line in _program_lines(text):
        if kind == "break":
            yield line.end()
        elif kind == "fence":
            if written:
                yield line.start() + line[0].index(_FENCE) + len(_FENCE)
            indent = None
            written = False
        elif kind == "start":
            depth = len(line[0]) - len(line[0].lstrip())
            if indent is not None and depth <= indent:
                yield line.start()
                indent = None
            if indent is None and _DEFINITION.match(line[0], depth):
                indent = depth
            written = True


SEGMENTATIONS = {
    "newline": Segmentation("\n", _lines),
    "blank_line": Segmentation("\n\n", _blank_lines),
    "paragraph": Segmentation("\n\n", _paragraphs),
    "statement": Segmentation("\n", _statements),
    "function": Segmentation("\n", _functions),
}


@dataclass(frozen=True, slots=True)
class Steps:
    """The place in a chain where a number of steps are complete."""

    segmentation: Segmentation
    count: int

    def reached_in(self, text: str) -> bool:
        return self.segmentation.count(text) >= self.count
