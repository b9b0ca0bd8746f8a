from types import SimpleNamespace

from sampling.engines.protocol import Request, SamplingParams
from sampling.jobs import scored
from sampling.scheduler import Scheduler
from sampling.scorers.protocol import Solution
from sampling.scorers.simulated import SimulatedPrm


class Endless:
    capacity = 64

    def submit(self, ticket, request):
        pass

    def collect(self):
        return []


def test_a_search_waits_for_a_fuller_batch_but_not_for_long_chains_to_end(monkeypatch):
    scheduler = Scheduler(Endless())
    now = [0.0]
    scores = []
    monkeypatch.setattr("sampling.scheduler.time", SimpleNamespace(monotonic=lambda: now[0]))

    def long_chains():
        yield [Request((1,), seed, 32_000, SamplingParams()) for seed in range(5)]

    def search():
        scores.extend((yield from scored(SimulatedPrm(1, 0), [Solution("5000 3000", ("..+",))])))

    scheduler.start(long_chains())
    scheduler.start(search())
    scheduler.advance()
    assert not scores
    now[0] = 3
    scheduler.advance()
    assert len(scores) == 1
