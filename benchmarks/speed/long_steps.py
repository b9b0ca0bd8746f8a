"""Sampling long chains by steps, with a pause at each: a tree's trunks, and a beam that is guided to its end."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.speed.lengths import at_both_lengths
from benchmarks.speed.rows import Row, Setup
from benchmarks.speed.stand_in import STEP_TOKENS, StandIn
from harness.collect.replay import Replay
from harness.store.journal import Journal
from sampling.chains import Branch, Chains
from sampling.engines.protocol import SamplingParams
from sampling.jobs import Job
from sampling.scheduler import Scheduler
from sampling.scorers.simulated import SimulatedPrm
from sampling.scorers.stepwise import Stepwise
from sampling.search import Shape, beam
from sampling.steps import SEGMENTATIONS, Steps
from sampling.tokenizer import Tokenizer

PROMPT = tuple(range(1000, 1200))
_PROBLEMS = 8
_SHAPE = Shape(roots=8, keep=2)  # a plan's default
_ROUNDS = 16  # as in the pilot and the full plan
_RULE = "paragraph"
_QUESTION = "5000 0"  # the simulated PRM reads a pass rate and a stride from it


def measure(setup: Setup) -> Iterator[Row]:
    for name, job in {"trunks cut by steps": trunks, f"a beam of {_ROUNDS} rounds": guided}.items():
        yield from at_both_lengths(name, partial(sample, job), setup.scaled(_PROBLEMS), len(PROMPT))


def trunks(chains: Chains, steps: int) -> Job[None]:
    goals = [Steps(SEGMENTATIONS[_RULE], steps)]
    yield from chains.grow("trunk", [Branch(f"r{root}", goals=goals) for root in range(_SHAPE.roots)])


def guided(chains: Chains, steps: int) -> Job[None]:
    stages = (Steps(SEGMENTATIONS[_RULE], steps * (done + 1) // _ROUNDS) for done in range(_ROUNDS))
    return beam(chains, Stepwise(SimulatedPrm(0, 0), _RULE, "last"), stages, _SHAPE)


def sample(
    job: Callable[[Chains, int], Job[None]], tokenizer: Tokenizer, engine: StandIn, length: int, problems: int
) -> None:
    params = SamplingParams(stop_token_ids=tokenizer.end_tokens)
    unit = [Chains(PROMPT, seed, 2 * length, params, tokenizer, question=_QUESTION) for seed in range(problems)]
    waiting = [job(chains, length // STEP_TOKENS - 1) for chains in unit]
    scheduler = Scheduler(engine)
    with TemporaryDirectory() as runs, closing(Journal(Path(runs))) as journal:
        replay = Replay(journal, "unit", engine.provenance)
        while waiting or scheduler.busy:
            while waiting and scheduler.has_room:
                scheduler.start(replay.run(waiting.pop()))
            scheduler.advance()
