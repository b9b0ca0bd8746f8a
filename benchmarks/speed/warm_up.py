"""A few requests that start an engine's kernels, and share no prefix with the work that is timed."""

from sampling.engines.protocol import Engine, Request, SamplingParams

REQUESTS = [
    Request(tuple(range(100 + seed, 120 + seed)), seed, 3, SamplingParams(temperature=0.7, stop=("\n\n",)))
    for seed in range(4)
]
_UNUSED_TICKETS = 1 << 40


def warm_up(engine: Engine) -> None:
    for ticket, request in enumerate(REQUESTS, _UNUSED_TICKETS):
        engine.submit(ticket, request)
    done = 0
    while done < len(REQUESTS):
        done += len(engine.collect())
