"""Fitting a solution into the context: which inputs score which steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from operator import attrgetter

from sampling.engines.protocol import Tokens
from sampling.scorers.prm.formats import Format
from sampling.scorers.prm.protocol import Overflow
from sampling.scorers.protocol import Solution

_REMEMBERED_TEXTS = 16384  # a search scores the same early steps again at every depth

Spacing = Callable[[Solution], Sequence[str]]  # the text of each step, as a format wants it
STRIPPED: Spacing = attrgetter("steps")


@dataclass(frozen=True, slots=True)
class Pass:
    """One input to the model. Its last `scored` pieces are the steps that it scores."""

    pieces: tuple[Tokens, ...]  # not joined yet: windows overlap, and share their pieces
    scored: int

    @property
    def length(self) -> int:
        return sum(map(len, self.pieces))


@dataclass(frozen=True, slots=True)
class Layout:
    passes: tuple[Pass, ...]  # in order, they score the first steps; any others are not read
    overflowed: bool


class Fitter:
    """Lays a solution out as inputs that fit the PRM's context.

    A step's score never depends on later steps, so a solution and its prefixes agree under every overflow rule.
    """

    def __init__(
        self, format: Format, *, context: int, overflow: Overflow, causal: bool, spacing: Spacing = STRIPPED
    ) -> None:
        self._spacing = spacing
        self._opening = lru_cache(_REMEMBERED_TEXTS)(format.opening)
        self._step = lru_cache(_REMEMBERED_TEXTS)(format.step)
        self._context = context
        self._overflow = overflow
        self._causal = causal

    def lay_out(self, solution: Solution) -> Layout:
        if not solution.steps:
            return Layout(passes=(), overflowed=False)
        opening = self._opening(solution.question)
        room = self._context - len(opening)
        texts = self._spacing(solution)
        pieces = [self._step(text, index + 1, index == 0) for index, text in enumerate(texts)]
        ends = list(accumulate(map(len, pieces)))

        def leading(index: int) -> Tokens:
            return self._step(texts[index], index + 1, True)

        passes: list[Pass] = []
        start = 0
        for index, end in enumerate(ends):
            if room <= 0 or (end > room and self._overflow != "window"):
                break
            before = start
            while start < index and len(leading(start)) + end - ends[start] > room:
                start += 1
            # Only a step that is too long on its own is cut, and it keeps its end, where the score is read.
            window = (opening, leading(start)[-room:], *pieces[start + 1 : index + 1])
            extends_last = self._causal and passes and start == before
            scored = passes.pop().scored + 1 if extends_last else 1
            passes.append(Pass(window, scored))
        return Layout(passes=tuple(passes), overflowed=ends[-1] > room)
