"""The same work on long chains and on short ones: a token may cost little more, and the memory is bounded."""

import resource
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.speed.clock import Seconds, timed
from benchmarks.speed.rows import Row, require, times
from benchmarks.speed.stand_in import StandIn, real_tokenizer
from sampling.tokenizer import Tokenizer

SHORT = 3_000
LONG = 30_000
MOST_RATIO = 1.3
MOST_BYTES = 1e9

Work = Callable[[Tokenizer, StandIn, int, int], None]  # is also given the chains' length and the number of problems


def at_both_lengths(name: str, work: Work, problems: int, prompt_tokens: int) -> Iterator[Row]:
    """Time `work` at both lengths. Short chains get more problems, so that fixed costs weigh the same on both."""
    tokenizer = real_tokenizer()

    def run(length: int, count: int) -> tuple[Seconds, int]:
        engine = StandIn(tokenizer, length, prompt_tokens)
        seconds = timed(partial(work, tokenizer, engine, length, count))[1]
        return seconds.per(engine.generated), engine.generated

    run(SHORT, 2)  # for the imports
    short, short_tokens = run(SHORT, problems * LONG // SHORT)
    long, tokens = run(LONG, problems)
    require(0.5 < tokens / short_tokens < 2, f"long chains took {tokens:,} tokens, and short ones {short_tokens:,}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    yield from judged(name, short, long, peak, f"{problems} problems, {tokens:,} tokens")


def judged(name: str, short: Seconds, long: Seconds, peak_bytes: int, size: str) -> Iterator[Row]:
    """Make the rows for the seconds that a token took at each length, and for the memory."""
    yield Row(
        work=f"{name} at {LONG:,} tokens",
        against=f"itself at {SHORT:,}",
        target=f"at most {times(MOST_RATIO)} the time a token",
        measured=times(long.wall / short.wall),
        by_cpu=times(long.cpu / short.cpu),
        met=long.wall <= MOST_RATIO * short.wall,
        detail=f"a stand-in engine and a real tokenizer; {size}; {1 / long.cpu:,.0f} tokens a CPU-second against "
        f"{1 / short.cpu:,.0f}",
    )
    yield Row(
        work="the same",
        target=f"under {MOST_BYTES / 1e9:g} GB",
        measured=f"{peak_bytes / 1e9:.2f} GB",
        met=peak_bytes < MOST_BYTES,
        detail="the peak of the whole process",
    )
