"""Beam search with a PRM on many problems at once, against the same search one problem at a time."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from random import Random

import torch
import transformers

from benchmarks.speed.baselines.plain_search import RescoringPrm, search_alone
from benchmarks.speed.clock import timed
from benchmarks.speed.rows import Row, Setup, require, speedup
from benchmarks.speed.tree_run import MODEL
from benchmarks.speed.warm_up import warm_up
from sampling.benchmarks.arithmetic import Arithmetic
from sampling.chains import Chains
from sampling.checkpoints import Checkpoint, hub_commit
from sampling.engines.protocol import Engine, SamplingParams
from sampling.engines.transformers_local import TransformersEngine
from sampling.jobs import Job
from sampling.scheduler import Scheduler
from sampling.scorers.prm.catalogue import open_prm
from sampling.scorers.protocol import Prm, Solution
from sampling.scorers.stepwise import Stepwise
from sampling.search import Shape, beam
from sampling.steps import SEGMENTATIONS, Steps
from sampling.tokenizer import Tokenizer

_PROBLEMS = 8
_PLAIN_PROBLEMS = 2
_SHAPE = Shape(roots=8, keep=2)  # a plan's default
_ROUNDS = 40  # a plan's default
_MOST_TOKENS = 64  # the quickstart's limit
_LEAST_SAME = 0.5  # rounding depends on the batch, and one other token changes all later rounds


def measure(setup: Setup) -> Iterator[Row]:
    checkpoint = Checkpoint(MODEL, hub_commit(MODEL, "main"))
    tokenizer = Tokenizer(checkpoint)
    count = setup.scaled(_PROBLEMS)
    _save_prm(checkpoint, setup.scratch)
    options = {"format": "token_classification", "engine": "transformers", "context": 4096, "overflow": "cut"}
    with (
        closing(TransformersEngine(checkpoint, tokenizer, dtype="auto")) as engine,
        closing(open_prm(Checkpoint(str(setup.scratch)), dtype="auto", **options)) as prm,
    ):
        warm_up(engine)
        together = _problems(tokenizer, count)
        _, ours = timed(lambda: _search_together([_search(chains, prm) for chains in together], engine))
        read = prm.computed_tokens / count

        plain = RescoringPrm(setup.scratch, prm.provenance["dtype"])
        plain.score([Solution("1+1?", ("1+1=2", "2"))])
        plain.computed_tokens = 0
        alone = Random(0).sample(_problems(tokenizer, count), setup.scaled(_PLAIN_PROBLEMS))
        _, theirs = timed(lambda: [search_alone(_search(chains, plain), engine) for chains in alone])

    nodes = {(chains.seed, node.place): node for chains in together for node in chains.rollouts}
    pairs = [(node, nodes.get((chains.seed, node.place))) for chains in alone for node in chains.rollouts]
    same = sum(bool(twin) and node.chain == twin.chain and abs(node.score - twin.score) < 0.02 for node, twin in pairs)
    require(same >= _LEAST_SAME * len(pairs), f"only {same} of {len(pairs)} beams have the same tokens and score")
    tokens = sum(chains.spent for chains in together)
    ours = ours.per(tokens)
    theirs = theirs.per(sum(chains.spent for chains in alone))
    yield speedup(
        "beam search with a PRM",
        "the same search one problem at a time, rescoring every beam each round",
        3,
        ours,
        theirs,
        f"{count} problems, {_SHAPE.roots} beams, {tokens:,} tokens; {1 / ours.wall:.1f} tokens a second against "
        f"{1 / theirs.wall:.1f} on {len(alone)} problems, {same} of {len(pairs)} beams the same; the PRM reads "
        f"{read:,.0f} tokens a problem against {plain.computed_tokens / len(alone):,.0f}",
    )


def _save_prm(checkpoint: Checkpoint, folder: Path) -> None:
    """Save the policy's own body under a random head, so that scoring a token costs what generating one does."""
    torch.manual_seed(0)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for kind in (transformers.AutoModelForTokenClassification, transformers.AutoTokenizer):
        kind.from_pretrained(checkpoint.location, revision=checkpoint.commit).save_pretrained(folder)


def _problems(tokenizer: Tokenizer, count: int) -> list[Chains]:
    task = Arithmetic(steps=3)
    templates = task.templates()
    found = []
    params = SamplingParams(temperature=0.7, stop=templates.stop, stop_token_ids=tokenizer.end_tokens)
    for seed, problem in enumerate(task.problems()[:count]):
        prompt, opening = tokenizer.plain_prompt(templates.few_shot.replace("{question}", problem.question))
        found.append(Chains(prompt, seed, _MOST_TOKENS, params, tokenizer, opening, problem.question))
    return found


def _search(chains: Chains, prm: Prm) -> Job[None]:
    stages = (Steps(SEGMENTATIONS["newline"], done + 1) for done in range(_ROUNDS))
    return beam(chains, Stepwise(prm, "newline", "last"), stages, _SHAPE)


def _search_together(jobs: Sequence[Job[None]], engine: Engine) -> None:
    scheduler = Scheduler(engine)
    waiting = list(jobs)
    while waiting or scheduler.busy:
        while waiting and scheduler.has_room:
            scheduler.start(waiting.pop(0))
        scheduler.advance()
