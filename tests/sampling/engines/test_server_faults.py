"""The server engine against a stand-in that misbehaves. The client's clock runs 100 times as fast."""

import asyncio
import sys
import threading
import time
from contextlib import closing, contextmanager
from email.utils import formatdate
from random import Random

import pytest

from sampling.engines.protocol import Completion, Request, SamplingParams
from sampling.engines.server import timing
from sampling.engines.server.engine import ServerEngine
from sampling.engines.server.listing import served_models
from sampling.engines.server.patience import Patience
from sampling.errors import EngineError, EngineLostError, RequestError, SetupError
from tests.engines import choice, faulty_server, generate, hurry
from tests.long_server import END, LongServer, Reply
from tests.vllm_server import free_port

REQUEST = Request((1, 2, 3), 9, 5, SamplingParams())


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    hurry(monkeypatch)


def long_requests(seeds):
    return [Request((5, 6, 7), seed, 32_768, SamplingParams(stop_token_ids=(END,))) for seed in seeds]


@contextmanager
def engine_on(url, concurrency=8, **patience):
    notices = []
    patience = Patience(**{"wait": 60, "warn": notices.append, **patience})
    with closing(ServerEngine(served_models(url + "/v1/")[0], concurrency=concurrency, patience=patience)) as engine:
        engine.notices = notices
        yield engine


def sample(server, seeds, **options):
    """Checks that each chain is the one that its seed gives, and returns what the user was told."""
    requests = long_requests(seeds)
    with server, engine_on(server.url, **options) as engine:
        done = generate(engine, requests)
    for request, completion in zip(requests, done, strict=True):
        chain = server.chain({"prompt": request.prefix, "seed": request.seed, "max_tokens": request.max_tokens})
        assert completion == Completion(tuple(chain), "stop")
    return "\n".join(engine.notices)


def sent_again(server):
    return {seed: attempts - 1 for seed, attempts in server.attempts.items() if seed and attempts > 1}


def test_concurrency_is_used_and_bounded():
    peaks = []
    together = threading.Barrier(3)

    def in_threes(call):
        if call.sent == 1000:
            together.wait(10)
            peaks.append(len(server.active))

    server = LongServer(in_threes)
    assert sample(server, range(1, 13), concurrency=3) == ""
    assert max(peaks) == 3


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (lambda body: (500, {"error": {"message": "out of memory"}}), EngineLostError, "500: out of memory.*--wait"),
        (lambda body: (400, {"error": {"message": "too long"}}), RequestError, "400: too long"),
        (lambda body: (401, {}), SetupError, "VLLM_API_KEY"),
        (lambda body: (200, choice(body, tokens=None)), RequestError, "no token ids"),
        (lambda body: (200, choice(body, tokens=["a", 2])), RequestError, "something else than token ids"),
        (lambda body: (200, choice(body, tokens=[2**40, 2])), RequestError, "that the model does not have"),
        (lambda body: (200, choice({"prompt": [0, *body["prompt"]]})), RequestError, "changed the prompt"),
        (lambda body: (200, choice({"prompt": body["prompt"], "max_tokens": 9}, [7] * 6)), RequestError, "past the"),
        (lambda body: (200, choice(body, finish_reason="abort")), EngineLostError, "'abort'"),
        (lambda body: (200, choice(body, [], None)), EngineLostError, "broke off"),
        (lambda body: (200, choice(body, finish_reason="length")), RequestError, "at 2 of 5 tokens"),
    ],
)
def test_a_bad_answer_is_never_a_rollout(monkeypatch, answer, error, message):
    hurry(monkeypatch, 10)
    monkeypatch.setattr(timing, "SILENCE", 60)
    with faulty_server(answer) as url, engine_on(url, wait=0) as engine, pytest.raises(error, match=message):
        generate(engine, [REQUEST])


def test_a_dead_server_and_a_mistyped_address_are_told_apart():
    with pytest.raises(EngineError, match="no answer"):
        served_models(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(SetupError, match="http://localhost:8000"):
        served_models("localhost:8000")


@pytest.mark.parametrize(
    ("after", "fault"),
    [(0, Reply(500)), (0, Reply(200, b"<html>")), (0, Reply(200, {})), (2000, Reply(500)), (2000, BrokenPipeError())],
)
def test_only_the_request_with_a_bad_reply_is_sent_again(after, fault):
    def once(call):
        if (call.body["seed"], call.attempt, call.sent) == (3, 0, after):
            raise fault

    server = LongServer(once, pause=0.01)
    assert "That request is sent again" in sample(server, range(1, 9))
    assert sent_again(server) == {3: 1}


def test_a_request_that_fails_for_good_ends_no_other():
    given_up = threading.Event()

    def poisoned(call):
        if call.body["seed"] == 3:
            raise Reply(500)
        if call.sent:
            given_up.wait(20)

    with LongServer(poisoned) as server, engine_on(server.url, timeout=60) as engine:
        for request in long_requests(range(1, 9)):
            engine.submit(request.seed, request)
        with pytest.raises(RequestError, match="answered 500") as failure:
            while True:
                assert not engine.collect()
        given_up.set()
        done = {}
        while len(done) < 7:
            done.update(engine.collect())
    assert (failure.value.ticket, sent_again(server)) == (3, {3: 15})


@pytest.mark.parametrize("status", [500, 429])
def test_after_a_spell_of_errors_all_are_in_flight_before_any_chain_ends(status):
    everyone = threading.Barrier(64)
    refused = []

    def for_a_spell(call):
        if call.began < server.calls[0].began + 60 * timing.TICK:
            refused.append(call)
            raise Reply(status)
        if call.sent == 1000:
            everyone.wait(20)

    server = LongServer(for_a_spell, length=lambda seed: 2000)
    assert f"answered {status}" in sample(server, range(1, 65), concurrency=64, wait=0 if status == 429 else 60)
    assert not everyone.broken
    assert len(refused) < 2 * 64


@pytest.mark.parametrize(("status", "as_date"), [(429, False), (429, True), (503, False)])
def test_retry_after_is_honoured(status, as_date):
    until = []

    def once(call):
        if not until:
            until.append(int(time.time() + 1.4) if as_date else time.time() + 0.4)
            raise Reply(status, headers={"Retry-After": formatdate(until[0], usegmt=True) if as_date else "0.4"})
        assert call.is_trial or time.time() > until[0] - 0.01

    server = LongServer(once)
    sample(server, [1])
    assert sent_again(server) == {1: 1}


def test_a_server_that_takes_only_a_few_at_once_is_kept_busy_and_costs_no_request():
    taken = threading.Semaphore(4)

    def four_at_most(call):
        if not call.is_trial and not call.sent and not taken.acquire(blocking=False):
            raise Reply(429)
        if call.sent == 3000:
            taken.release()

    server = LongServer(four_at_most, length=lambda seed: 4000, pause=0.02)
    assert "Sending fewer" in sample(server, range(1, 25), concurrency=24, wait=0)
    assert [server.written[seed] for seed in range(1, 25)] == [4000] * 24


def test_a_shared_context_that_overflows_halves_the_requests():
    def room_for_two(call):
        if call.sent == 2000 and len(server.active) > 2:
            raise Reply(500, {"error": {"code": 500, "message": "Context size has been exceeded."}})

    server = LongServer(room_for_two, pause=0.03)
    assert "--ctx-size. Sending 2 at a time" in sample(server, range(1, 9))


@pytest.mark.parametrize(("after", "seeds"), [(0, range(1, 9)), (2000, range(1, 9)), (2000, [3])])
def test_a_hung_request_is_shown_and_sent_again_with_its_seed(after, seeds):
    def hanging(call):
        if (call.body["seed"], call.attempt, call.sent) == (3, 0, after):
            server.over.wait()

    server = LongServer(hanging, event=100, pause=0.002)
    assert "silent for" in sample(server, seeds)
    assert sent_again(server) == {3: 1}


@pytest.mark.parametrize("holds_back", [False, True])
def test_a_long_chain_among_short_ones_is_left_alone(holds_back):
    server = LongServer(length=lambda seed: 32_000 if seed == 1 else 4000, event=500, pause=2 * timing.SILENCE / 64)
    server.holds_back = holds_back
    assert sample(server, range(1, 9), concurrency=2) == ""
    assert sent_again(server) == {}


def test_requests_that_are_queued_or_preempted_are_left_alone():
    """The server works on the first for several times the silence that is suspect, and the rest wait their turn."""
    first_is_done = threading.Event()

    def one_at_a_time(call):
        if call.body["seed"] == 1:
            time.sleep(2.5 * timing.SILENCE / 32)
            if call.sent == 31_000:
                first_is_done.set()
        elif (call.body["seed"], call.sent) != (2, 0):  # the second is preempted after its first tokens
            first_is_done.wait(20)

    server = LongServer(one_at_a_time, length=lambda seed: 32_000 if seed == 1 else 4000)
    assert sample(server, range(1, 5)) == ""
    assert server.attempts[0] and sent_again(server) == {}


def test_a_server_that_answers_nothing_is_shown_and_given_up(monkeypatch):
    hurry(monkeypatch, 3)
    server = LongServer(lambda call: server.over.wait())
    with server, engine_on(server.url, wait=0.5) as engine, pytest.raises(EngineLostError, match="answers none"):
        generate(engine, long_requests([1, 2]))
    assert "Waiting up to" in engine.notices[0]


def test_where_seeds_do_not_repeat_a_broken_chain_goes_on_and_is_not_drawn_afresh():
    """A fresh draw would replace just the chains that were long enough to meet the fault."""

    def breaking(call):
        if call.sent == 3000 and len(call.body["prompt"]) == 3:
            raise ConnectionResetError

    with LongServer(breaking, length=lambda seed: 5000) as server, engine_on(server.url, concurrency=1) as engine:
        server.repeats_seeds = False
        requests = long_requests([1, 2])
        done = generate(engine, requests)
    for request, completion in zip(requests, done, strict=True):
        first = server.chain({"prompt": (), "seed": request.seed, "max_tokens": 3000})
        assert (list(completion.tokens[:3000]), len(completion.tokens)) == (first, 5000)
    assert sent_again(server) == {1: 1}  # which showed that it is no use
    assert [call.body["max_tokens"] for call in server.calls if len(call.body["prompt"]) > 3] == [32_768 - 3000] * 2


def test_a_gateway_that_cuts_every_long_reply_does_not_keep_long_chains_out():
    def cutting(call):
        if call.sent == 3000:
            raise ConnectionResetError

    with LongServer(cutting, length=lambda seed: 32_000) as server, engine_on(server.url) as engine:
        [done] = generate(engine, long_requests([1]))
    assert (len(done.tokens), done.finish) == (32_000, "stop")
    assert server.written.total() - server.written[0] == 32_000 + 2 * 3000


def test_ctrl_c_at_any_line_of_the_callers_thread_stays_a_keyboard_interrupt():
    def use(engine, interrupt_at):
        lines = 0

        def trace(frame, event, _):
            nonlocal lines
            lines += event == "line"
            if lines == interrupt_at:
                raise KeyboardInterrupt
            return trace

        before = sys.gettrace()
        sys.settrace(trace)
        try:
            generate(engine, long_requests([1, 2]))
        finally:
            sys.settrace(before)
        return lines

    with LongServer() as server:
        with engine_on(server.url) as engine:
            lines = use(engine, -1)
        for line in Random(0).sample(range(1, lines * 3 // 4), 18):
            with pytest.raises(KeyboardInterrupt), engine_on(server.url) as engine:
                use(engine, line)
    assert "server client" not in [thread.name for thread in threading.enumerate()]


def test_it_works_where_an_event_loop_runs_already_as_in_a_notebook():
    async def cell():
        return sample(LongServer(), [1])

    assert asyncio.run(cell()) == ""
