"""A tree on the transformers engine, against `generate` and against the processor's matrix-multiply limit."""

from collections.abc import Iterator

import torch

from benchmarks.speed import warm_up
from benchmarks.speed.baselines.plain_generate import PlainGenerate
from benchmarks.speed.clock import timed
from benchmarks.speed.limits import seconds_an_operation
from benchmarks.speed.rows import Row, Setup, require, speedup
from benchmarks.speed.tree_run import SHAPE, run_tree

_PROBLEMS = 4
_PLAIN_REQUESTS = 6


def measure(setup: Setup) -> Iterator[Row]:
    problems = setup.scaled(_PROBLEMS)
    run = run_tree(setup.scratch, "transformers", problems)
    ours = run.seconds.per(run.tokens)
    dtype = run.provenance["dtype"]

    plain = PlainGenerate(run.model.checkpoint, dtype)
    plain.continuation(warm_up.REQUESTS[0], 3)
    subset = [(request, len(completion.tokens)) for request, completion in run.subset(setup.scaled(_PLAIN_REQUESTS))]
    lengths, seconds = timed(lambda: [len(plain.continuation(*each)) for each in subset])
    require(lengths == [length for _, length in subset], "`generate` wrote another number of tokens")
    theirs = seconds.per(sum(lengths))
    yield speedup(
        "tree on the transformers engine",
        "`generate`, one continuation at a time, same precision",
        8,
        ours,
        theirs,
        f"torch {torch.__version__}, {run.provenance['device']}, {dtype}; {problems} problems, {SHAPE}, {run.tokens:,} "
        f"tokens; {1 / ours.wall:.1f} tokens a second against {1 / theirs.wall:.1f} on {len(subset)} of "
        f"{len(run.exchanges)} requests",
    )

    operation = seconds_an_operation(plain.model.dtype, plain.model.device)
    operations = 2 * sum(layer.weight.numel() for layer in plain.model.modules() if isinstance(layer, torch.nn.Linear))
    limit = operation.per(1 / operations)
    yield Row(
        work="the same",
        against="the matrix-multiply limit",
        measured=f"{limit.wall / ours.wall:.0%}",
        by_cpu=f"{limit.cpu / ours.cpu:.0%}",
        detail=f"{1e-9 / operation.wall:,.0f} GFLOP/s at {operations / 1e9:.2f} GFLOP a token allows "
        f"{1 / limit.wall:,.0f} tokens a second",
    )
