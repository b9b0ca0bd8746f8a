"""Answering a unit's jobs from its journal, so that a run that was cut short pays for nothing twice.

A job asks for the same things whenever it gets the same answers. So it is simply started again, and runs through all
that is in the journal before anything reaches the engine or a PRM.
"""

import json
from array import array
from collections.abc import Mapping
from dataclasses import astuple
from functools import cache
from hashlib import blake2b

from harness.collect.setups import Setup
from harness.store.journal import KEY_BYTES, Journal
from sampling.engines.protocol import Completion, Request, SamplingParams
from sampling.jobs import Job, Need, Scoring, Watched
from sampling.scorers.protocol import Solution, StepScores


class Replay:
    """One unit's journal, in front of the engine and the PRM."""

    def __init__(self, journal: Journal, unit_name: str, provenance: Mapping[str, str]) -> None:
        self._journal = journal
        self._folder = journal.folder(unit_name)
        self._earlier = journal.read(self._folder)
        self._setup = " ".join(Setup.of(provenance))  # a unit never mixes two

    def run(self, job: Job[None]) -> Job[None]:
        try:
            need = next(job)
            while True:
                try:
                    answer = yield from self._answer(need)
                except Exception as error:
                    need = job.throw(error)
                else:
                    need = job.send(answer)
        except StopIteration:
            return
        finally:
            job.close()

    def discard(self) -> None:
        """Drop the journal, once the unit is stored."""
        self._journal.discard(self._folder)

    def _answer(self, need: Need) -> Job[object]:
        if isinstance(need, list):
            return (yield from self._completions(need))
        if isinstance(need, Scoring):
            return (yield from self._scores(need))
        return (yield need)

    def _completions(self, requests: list[Request]) -> Job[list[Completion]]:
        if not self._earlier:
            completions: list[Completion] = yield Watched(requests, self._keep)
            return completions
        kept = [self._earlier.pop(self._request_key(request), None) for request in requests]
        missing = [request for request, value in zip(requests, kept, strict=True) if value is None]
        fresh = iter((yield Watched(missing, self._keep)) if missing else ())
        return [next(fresh) if value is None else _completion(value) for value in kept]

    def _keep(self, request: Request, completion: Completion) -> None:
        value = array("I", (completion.finish == "stop", *completion.tokens)).tobytes()
        self._journal.add(self._folder, self._request_key(request), value)

    def _scores(self, asked: Scoring) -> Job[list[StepScores]]:
        """Keep a search's scores too. In another batch they can round otherwise, and steer it off its paid path."""
        key = _key(*map(_solution_text, asked.solutions))
        if value := self._earlier.get(key):
            return [
                StepScores(scores=tuple(scores), tokens=tokens, overflowed=overflowed)
                for scores, tokens, overflowed in json.loads(value)
            ]
        results: list[StepScores] = yield asked
        value = json.dumps([(each.scores, each.tokens, each.overflowed) for each in results]).encode()
        self._journal.add(self._folder, key, value)
        return results

    def _request_key(self, request: Request) -> bytes:
        prefix = hash(request.prefix) if request.lineage is None else request.lineage
        return _key(f"{self._setup} {request.seed} {request.max_tokens} {prefix} {_spelled(request.params)}")


def _completion(value: bytes) -> Completion:
    stopped, *tokens = array("I", value)
    return Completion(tuple(tokens), "stop" if stopped else "length")


def _solution_text(solution: Solution) -> str:
    return "\0".join([solution.question, *solution.steps])


@cache
def _spelled(params: SamplingParams) -> str:
    return json.dumps(astuple(params))


def _key(*texts: str) -> bytes:
    return blake2b("\1".join(texts).encode(errors="surrogatepass"), digest_size=KEY_BYTES).digest()
