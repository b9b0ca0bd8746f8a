"""A solution's steps with the white space around them, for the PRMs that were trained on text as it was written."""

from collections.abc import Iterator
from itertools import pairwise

from sampling.scorers.protocol import Solution


def with_line_breaks(solution: Solution) -> list[str]:
    """Give each step all the line breaks that follow it.

    Qwen's vocabulary joins them to a full stop before them, so only pieces cut here encode as the whole text does.
    """
    text = _written(solution)
    ends = [max(end, text.rfind("\n", end, following) + 1) for end, following in _gaps(text, solution.steps)]
    return [text[start:end] for start, end in pairwise([0, *ends])]


def as_lines(solution: Solution) -> list[str]:
    """Give each step its whole lines, and the blank lines before them. The break after its last line is left out."""
    text = _written(solution)
    pieces = []
    start = 0
    for end, following in _gaps(text, solution.steps):
        line_end = text.find("\n", end, following)
        pieces.append(text[start : max(end, line_end)])
        start = max(end, line_end + 1)
    return pieces


def _written(solution: Solution) -> str:
    return solution.text or "".join(step + "\n\n" for step in solution.steps)


def _gaps(text: str, steps: tuple[str, ...]) -> Iterator[tuple[int, int]]:
    """Yield where the white space after each step starts and ends."""
    start = len(text) - len(text.lstrip())
    for step, following in pairwise([*steps, ""]):
        end = start + len(step)
        start = text.index(following, end) if following else len(text)
        yield end, start
