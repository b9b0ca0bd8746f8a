"""What counts as a step.

Each rule decides from the text so far, and never takes a boundary back. Cutting where a step is first seen to be
complete therefore looks at no token after the cut, and the roots stay fair samples of the policy's prefixes.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_CODE_MARKS = re.compile(r"""\\.|'''|\"\"\"|[#'"()\[\]{}]""")
_DEFINITION = re.compile(r"(?:async +)?def ")
_FENCE = "```"


@dataclass(slots=True)
class _Scanner(ABC):
    """A rule, with all that it remembers of the lines that it has read."""

    @abstractmethod
    def scan(self, text: str) -> Iterator[int]:
        """Read on from the start of a line, and yield where in `text` each step ends."""


@dataclass(frozen=True, slots=True)
class Segmentation:
    pause: str  # every boundary comes at or soon after this string, so an engine can stop there
    scanner: Callable[[], _Scanner]

    def boundaries(self, text: str) -> Iterator[int]:
        """Yield where each complete step ends in a text."""
        return self.scanner().scan(text)

    def count(self, text: str) -> int:
        return sum(1 for _ in self.boundaries(text))

    def split(self, text: str) -> tuple[str, ...]:
        """Split a text into its steps, stripped and never empty. An unfinished last one is included."""
        pieces = (text[start:end].strip() for start, end in pairwise([0, *self.boundaries(text), len(text)]))
        return tuple(piece for piece in pieces if piece)


class Tally(NamedTuple):
    """The count of steps in a growing text. Only an unfinished line is ever read again."""

    scanner: _Scanner  # as it stands after the last whole line
    in_whole_lines: int = 0
    open_line: str = ""
    steps: int = 0

    def after(self, added: str) -> "Tally":
        lines, newline, open_line = (self.open_line + added).rpartition("\n")
        scanner = replace(self.scanner)
        in_whole_lines = self.in_whole_lines + len(list(scanner.scan(lines + newline)))
        in_open_line = len(list(replace(scanner).scan(open_line))) if open_line else 0
        return Tally(scanner, in_whole_lines, open_line, in_whole_lines + in_open_line)


@dataclass(slots=True)
class _Lines(_Scanner):
    def scan(self, text: str) -> Iterator[int]:
        return (line.end() for line in _LINE.finditer(text) if line[0].endswith("\n") and not line[0].isspace())


@dataclass(slots=True)
class _BlankLines(_Scanner):
    written: bool = False

    def scan(self, text: str) -> Iterator[int]:
        for line in _LINE.finditer(text):
            if self.written and line[0] == "\n":
                yield line.end()
            self.written = line[0] != "\n" and (self.written or not line[0].isspace())


@dataclass(slots=True)
class _Paragraphs(_Scanner):
    """A paragraph ends at a blank line.

    One after a heading or a lead-in does not count, nor does one inside display math or a code block.
    """

    last: str = ""  # the last line with any text since a blank one
    fences: int = 0
    dollars: int = 0
    brackets: int = 0

    def scan(self, text: str) -> Iterator[int]:
        for line in _LINE.finditer(text):
            if content := line[0].strip():
                self.last = content
                self.fences += content.count(_FENCE)
                self.dollars += content.count("$$")
                self.brackets += content.count("\\[") - content.count("\\\\[") - content.count("\\]")
            elif self.last and line[0] == "\n":
                is_inside = self.fences % 2 or self.dollars % 2 or self.brackets > 0
                if not (is_inside or self.last.rstrip("*").endswith(":") or self.last.startswith("#")):
                    yield line.end()
                self.last = ""


@dataclass(slots=True)
class _Program(_Scanner):
    in_code: bool = False
    written: bool = False
    continued: bool = False
    quote: str = ""
    depth: int = 0

    def lines(self, text: str) -> Iterator[tuple[str, re.Match[str]]]:
        """Classify lines: "start" and "end" of a logical line of code, a closing "fence", and a "break" in prose."""
        for line in _LINE.finditer(text):
            content = line[0].strip()
            complete = line[0].endswith("\n")
            if content.startswith(_FENCE):
                if self.in_code:
                    yield "fence", line
                self.in_code = not self.in_code
                self.written = False
                self.continued = False
                self.quote = ""
                self.depth = 0
            elif not self.in_code:
                if self.written and line[0] == "\n":
                    yield "break", line
                self.written = line[0] != "\n" and (self.written or bool(content))
            elif content and (self.continued or content[0] not in "#`"):
                if not self.continued:
                    yield "start", line
                self.quote, self.depth = _nesting_after(line[0], self.quote, self.depth)
                self.continued = bool(self.quote) or self.depth > 0 or content.endswith("\\")
                if complete and not self.continued:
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


@dataclass(slots=True)
class _Statements(_Program):
    def scan(self, text: str) -> Iterator[int]:
        return (line.end() for kind, line in self.lines(text) if kind in ("end", "break"))


@dataclass(slots=True)
class _Functions(_Program):
    """A function ends once a line that is indented no deeper has begun. Other code ends with its fenced block."""

    indent: int | None = None
    has_code: bool = False

    def scan(self, text: str) -> Iterator[int]:
        for kind, line in self.lines(text):
            if kind == "break":
                yield line.end()
            elif kind == "fence":
                if self.has_code:
                    yield line.start() + line[0].index(_FENCE) + len(_FENCE)
                self.indent = None
                self.has_code = False
            elif kind == "start":
                depth = len(line[0]) - len(line[0].lstrip())
                if self.indent is not None and depth <= self.indent:
                    yield line.start()
                    self.indent = None
                if self.indent is None and _DEFINITION.match(line[0], depth):
                    self.indent = depth
                self.has_code = True


SEGMENTATIONS = {
    "newline": Segmentation("\n", _Lines),
    "blank_line": Segmentation("\n\n", _BlankLines),
    "paragraph": Segmentation("\n\n", _Paragraphs),
    "statement": Segmentation("\n", _Statements),
    "function": Segmentation("\n", _Functions),
}


@dataclass(frozen=True, slots=True)
class Steps:
    """The place in a chain where a number of steps are complete."""

    segmentation: Segmentation
    count: int
