"""Scoring solutions on any backend, with each distinct prefix scored once."""

import hashlib
from array import array
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

from cachetools import LRUCache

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
        self._cache: LRUCache[bytes, float] = LRUCache(cached_steps)

    @property
    def computed_tokens(self) -> int:
        return self._backend.computed_tokens

    def score(self, solutions: Sequence[Solution]) -> list[StepScores]:
        layouts = [self._fitter.lay_out(solution) for solution in solutions]
        marks = {one: _marks(one) for layout in layouts for one in layout.passes}
        keys = [key for layout in layouts for one in layout.passes for key, _ in marks[one]]
        # This call keeps its own copy of its scores, since it may need more of them than the cache holds.
        known = {key: self._cache[key] for key in dict.fromkeys(keys) if key in self._cache}
        for batch in _missing(marks, known):
            known.update(self._compute(batch))
        for key in keys:  # so that the cache forgets scores in the order of their use
            self._cache[key] = known[key]
        results = []
        for layout in layouts:
            scores = [known[key] for one in layout.passes for key, _ in marks[one]]
            tokens = sum(one.length for one in layout.passes)
            results.append(StepScores(scores=tuple(scores), tokens=tokens, overflowed=layout.overflowed))
        return results

    def close(self) -> None:
        self._backend.close()

    def _compute(self, batch: dict[Query, list[bytes]]) -> dict[bytes, float]:
        """Score a batch, and cache its scores at once so that they outlive a later batch's failure."""
        computed: dict[bytes, float] = {}
        answers = self._backend.read(list(batch))
        if len(answers) != len(batch):
            raise EngineError(f"the PRM answered {len(answers)} of {len(batch)} inputs.")
        for keys, scores in zip(batch.values(), answers, strict=True):
            if len(scores) != len(keys):
                raise EngineError(f"the PRM gave {len(scores)} scores for {len(keys)} steps. Check its format.")
            if not all(0 <= score <= 1 for score in scores):  # false for NaN too
                raise EngineError("the PRM gave a score that is no probability. Try `dtype: bfloat16` or `float32`.")
            computed.update(zip(keys, scores, strict=True))
            self._cache.update(zip(keys, scores, strict=True))
        return computed


def _missing(marks: dict[Pass, list[_Mark]], known: Mapping[bytes, float]) -> Iterator[dict[Query, list[bytes]]]:
    """Yield batches of queries for the steps not yet scored. Long inputs go first, and so cover their prefixes."""
    asked: set[bytes] = set()
    batch: dict[Query, list[bytes]] = {}
    size = 0
    for one in sorted(marks, key=lambda one: -one.length):
        wanted = {key: position for key, position in marks[one] if key not in known and key not in asked}
        if not wanted:
            continue
        asked.update(wanted)
        positions = tuple(wanted.values())
        batch[Query(tokens=tuple(chain(*one.pieces))[: positions[-1] + 1], positions=positions)] = list(wanted)
        size += positions[-1] + 1
        if size >= _TOKENS_PER_CALL:
            yield batch
            batch = {}
            size = 0
    if batch:
        yield batch


def _marks(one: Pass) -> list[_Mark]:
    digest = hashlib.blake2b(digest_size=16)
    marks = []
    length = 0
    for piece in one.pieces:
        digest.update(array("I", piece))
        length += len(piece)
        marks.append((digest.digest(), length - 1))
    return marks[-one.scored :]
