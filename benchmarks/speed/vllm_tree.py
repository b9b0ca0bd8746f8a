"""A tree on vLLM, against a bare script with and without the prefix cache."""

from collections.abc import Iterator, Sequence
from contextlib import closing

from benchmarks.speed import warm_up
from benchmarks.speed.clock import Seconds, timed
from benchmarks.speed.rows import Row, Setup, require, speedup
from benchmarks.speed.tree_run import SHAPE, TreeRun, run_tree
from sampling.engines.protocol import Completion, Request

_PROBLEMS = 6
_UNCACHED_REQUESTS = 16
_LEAST_SAME = 0.5  # rounding depends on the batch, and in 16 bits it changes many a sample


def measure(setup: Setup) -> Iterator[Row]:
    problems = setup.scaled(_PROBLEMS)
    run = run_tree(setup.scratch, "vllm", problems)
    ours = run.seconds.per(run.tokens)
    bare, replay = _replayed(run, run.exchanges, prefix_cache=True)
    yield speedup(
        "tree on vLLM, grading and storing included",
        "a bare vLLM script that sends the same requests at once",
        0.95,
        ours,
        bare,
        f"vLLM {run.provenance['version']}, {run.provenance['device']}, {run.provenance['dtype']}; {problems} "
        f"problems, {SHAPE}, {run.tokens:,} tokens; {1 / ours.wall:.1f} tokens a second against {replay}",
    )
    uncached, replay = _replayed(run, run.subset(setup.scaled(_UNCACHED_REQUESTS)), prefix_cache=False)
    yield speedup("the same", "that script with no prefix cache", 2, ours, uncached, f"against {replay}")


def _replayed(
    run: TreeRun, exchanges: Sequence[tuple[Request, Completion]], *, prefix_cache: bool
) -> tuple[Seconds, str]:
    """Send the requests to a newly loaded model, whose cache is empty. Return its seconds a token and a summary."""
    from benchmarks.speed.baselines.bare_vllm import BareVllm  # only now: the engine has set what vLLM reads on import

    options = {"dtype": run.provenance["dtype"], "context": run.model.context, "prefix_cache": prefix_cache}
    with closing(BareVllm(run.model.checkpoint, **options)) as bare:
        bare.generate(warm_up.REQUESTS)
        answers, seconds = timed(lambda: bare.generate([request for request, _ in exchanges]))
    same = sum(answer == completion.tokens for answer, (_, completion) in zip(answers, exchanges, strict=True))
    require(same >= _LEAST_SAME * len(answers), f"only {same} of {len(answers)} requests got the same tokens")
    each = seconds.per(sum(map(len, answers)))
    return each, f"{1 / each.wall:.1f} on {len(answers)} of {len(run.exchanges)} requests, {same} with the same tokens"
