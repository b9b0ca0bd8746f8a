"""How many requests a local engine is given after it has failed."""

from contextlib import suppress

from sampling.engines.protocol import Completion, Request, SamplingParams
from sampling.errors import RequestError
from sampling.recovery import RecoveringEngine


def batches(requests, fails):
    """Returns the size of each batch that passed, and the tickets answered. `fails` gives a batch's error, if any."""
    sizes = []

    class Batching:
        capacity = 128
        provenance = None

        def __init__(self):
            self.queue = []

        def submit(self, ticket, request):
            self.queue.append(ticket)

        def collect(self):
            batch, self.queue = self.queue, []
            if message := fails(batch):
                raise RuntimeError(message)
            sizes.append(len(batch))
            return [(ticket, Completion((2,), "stop")) for ticket in batch]

        def close(self):
            pass

    engine = RecoveringEngine(Batching, lambda text: None)
    for ticket in range(requests):
        engine.submit(ticket, Request((1,), ticket, 1, SamplingParams()))
    answered = []
    while requests - 1 not in answered[-1:]:
        with suppress(RequestError):
            answered += [ticket for ticket, _ in engine.collect()]
    return sizes, answered


def test_the_full_width_is_back_one_batch_after_failures_stop():
    errors = iter(["lost", "lost"])
    assert batches(528, lambda batch: next(errors, None))[0] == [16, 256, 256]


def test_the_full_width_comes_back_after_memory_was_short_for_a_while():
    errors = iter(["out of memory"])
    assert batches(16 * 128 + 512, lambda batch: next(errors, None))[0] == [128] * 16 + [256] * 2


def test_memory_that_stays_short_is_tried_ever_more_rarely():
    failed = []
    sizes, _ = batches(128 * 200, lambda batch: len(batch) > 128 and (failed.append(batch) or "out of memory"))
    assert (set(sizes), len(failed)) == ({128}, 4)


def test_a_request_that_breaks_the_engine_is_the_only_one_lost():
    sizes, answered = batches(1000, lambda batch: 100 in batch and "illegal memory access")
    assert answered == [ticket for ticket in range(1000) if ticket != 100]
    assert sizes[-2] == 256
