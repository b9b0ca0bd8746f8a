"""Scoring solutions on any backend, with each distinct prefix scored once."""

import hashlib
from array import array
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from itertools import chain

from sampling.errors import EngineError
from sampling.scorers.prm.passes import Fitter, Pass
from sampling.scorers.prm.protocol import Backend, Query
from sampling.scorers.protocol import Solution, StepScores

CACHED_STEPS = 500_000  # about 100 MB
_TOKENS_PER_CALL = 1 << 20

_Mark = tuple[bytes, int]  # a digest of the input up to a step's end, and the position of that end


class CachingPrm:
    def __init__(self, fitter: Fitter, backend: Backend, *, cached_steps: int = CACHED_STEPS) -> None:
        self.provenance = backend.provenance
        self._fitter = fitter
        self._backend = backend
        self._cache: OrderedDict[bytes, float] = OrderedDict()  # least recently used first
        self._cached_steps = cached_steps

    @property
    def computed_tokens(self) -> int:
        return self._backend.computed_tokens

    def score(self, solutions: Sequence[Solution]) -> list[StepScores]:
        layouts = [self._fitter.lay_out(solution) for solution in solutions]
        marks = {one: _marks(one) for layout in layouts for one in layout.passes}
        for batch in self._missing(marks):
            self._compute(batch)
        results = []
        for layout in layouts:
            scores = [self._recall(key) for one in layout.passes for key, _ in marks[one]]
            tokens = sum(one.length for one in layout.passes)
            results.append(StepScores(self._fitter.filled(layout, scores), tokens, layout.overflowed))
        while len(self._cache) > self._cached_steps:  # only now: this call needed all of its scores
            self._cache.popitem(last=False)
        return results

    def close(self) -> None:
        self._backend.close()

    def _missing(self, marks: dict[Pass, list[_Mark]]) -> Iterator[dict[Query, list[bytes]]]:
        """Batches of queries for the steps not yet scored. Long inputs go first, and so cover their prefixes."""
        asked: set[bytes] = set()
        batch: dict[Query, list[bytes]] = {}
        size = 0
        for one in sorted(marks, key=lambda one: -one.length):
            wanted = {key: position for key, position in marks[one] if key not in self._cache and key not in asked}
            if not wanted:
                continue
            asked.update(wanted)
            positions = tuple(wanted.values())
            batch[Query(tuple(chain(*one.pieces))[: positions[-1] + 1], positions)] = list(wanted)
            size += positions[-1] + 1
            if size >= _TOKENS_PER_CALL:
                yield batch
                batch, size = {}, 0
        if batch:
            yield batch

    def _compute(self, batch: dict[Query, list[bytes]]) -> None:
        answers = self._backend.read(list(batch))
        if len(answers) != len(batch):
            raise EngineError(f"the PRM answered {len(answers)} of {len(batch)} inputs.")
        for keys, scores in zip(batch.values(), answers, strict=True):
            if len(scores) != len(keys):
                raise EngineError(f"the PRM gave {len(scores)} scores for {len(keys)} steps. Check its format.")
            if not all(0 <= score <= 1 for score in scores):  # false for NaN too
                raise EngineError("the PRM gave a score that is no probability. Try `dtype: bfloat16` or `float32`.")
            self._cache.update(zip(keys, scores, strict=True))

    def _recall(self, key: bytes) -> float:
        self._cache.move_to_end(key)
        return self._cache[key]


def _marks(one: Pass) -> list[_Mark]:
    digest = hashlib.blake2b(digest_size=16)
    marks = []
    length = 0
    for piece in one.pieces:
        digest.update(array("I", piece))
        length += len(piece)
        marks.append((digest.digest(), length - 1))
    return marks[-one.scored :]
