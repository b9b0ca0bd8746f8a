"""The server backend against a stand-in on loopback, which can misbehave."""

import time
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest

from sampling.engines.server.listing import SGLANG, served_models
from sampling.engines.server.patience import Patience
from sampling.errors import EngineError, SetupError
from sampling.scorers.prm.heads import ClassifierHead
from sampling.scorers.prm.protocol import Query
from sampling.scorers.prm.vllm_server import ServerBackend
from tests.engines import faulty_server, hurry
from tests.sampling.prm.cases import opened


def pooled(body, row=(0.25, 0.75), extra=0):
    length = len(body["input"])
    return 200, {"data": [{"data": [row] * length}], "usage": {"prompt_tokens": length + extra}}


def top_token_only(body):
    choice = {"logprobs": {"top_logprobs": [{"token_id:0": -1.0}]}}
    return 200, {"choices": [choice], "usage": {"prompt_tokens": len(body["prompt"])}}


def in_16_bits(body):
    good, bad = body["logprob_token_ids"]
    logprobs = {f"token_id:{good}": -0.3127, f"token_id:{bad}": -0.3127 - sum(body["prompt"]) % 50 / 8}
    return 200, {
        "choices": [{"logprobs": {"top_logprobs": [logprobs]}}],
        "usage": {"prompt_tokens": len(body["prompt"])},
    }


@pytest.fixture
def stand_in(monkeypatch):
    hurry(monkeypatch)
    state = SimpleNamespace()
    with faulty_server(lambda body: state.answer(body), model="prm", context=None) as url:
        (state.model,) = served_models(url)
        yield state


def test_requests_are_bounded_and_retried(stand_in):
    seen = set()
    active = []
    loads = []

    def fails_once(body):
        active.append(None)
        loads.append(len(active))
        time.sleep(0.05)
        active.pop()
        again = body["input"][0] in seen
        seen.add(body["input"][0])
        return pooled(body, (1 - body["input"][0] / 8, body["input"][0] / 8)) if again else (503, {})

    stand_in.answer = fails_once
    backend = ServerBackend(stand_in.model, ClassifierHead(1, 2), Patience(), concurrency=3)
    assert backend.read([Query((n, 0), (1,)) for n in range(8)]) == [[n / 8] for n in range(8)]
    assert 1 < max(loads) <= 3 + 1  # and a trial
    assert backend.computed_tokens == 16
    backend.close()


@pytest.mark.parametrize("status", [None, 500, 429])
def test_a_server_that_is_away_is_waited_for(stand_in, status):
    notices = []
    scored = []

    def away_after_two(body):
        if len(scored) >= 2 and time.monotonic() < scored[1][1] + 0.4:
            if status is None:
                raise ConnectionResetError
            return status, {}
        scored.append((body["input"][0], time.monotonic()))
        return pooled(body, (1 - body["input"][0] / 8, body["input"][0] / 8))

    stand_in.answer = away_after_two
    patience = Patience(wait=0 if status == 429 else 60, warn=notices.append)
    with closing(ServerBackend(stand_in.model, ClassifierHead(1, 2), patience, concurrency=1)) as backend:
        assert backend.read([Query((n, 0), (1,)) for n in range(8)]) == [[n / 8] for n in range(8)]
    assert ("Sending fewer" if status == 429 else "Waiting up to 60 s") in notices[0]
    assert [n for n, _ in scored if n] == list(range(1, 8))  # the first is also the trial


def test_a_server_that_stays_away_is_waited_for_only_once(stand_in):
    calls = []
    stand_in.answer = lambda body: calls.append(body) or (500, {})
    with closing(ServerBackend(stand_in.model, ClassifierHead(1, 2), Patience(wait=0.1))) as backend:
        counts = []
        for _ in range(2):  # as when the scheduler halves a batch that failed
            with pytest.raises(EngineError, match="--wait"):
                backend.read([Query((1, 0), (1,))])
            counts.append(len(calls))
    assert counts[0] == counts[1]


def test_only_vllm_serves_a_prm(stand_in):
    with pytest.raises(SetupError, match="is SGLang"):
        ServerBackend(replace(stand_in.model, dialect=SGLANG), ClassifierHead(1, 2), Patience())


@pytest.mark.parametrize(
    ("format", "answer", "remedy"),
    [
        ("qwen", pooled, "step_tag_id"),
        ("qwen", lambda body: (404, {}), "--runner pooling"),
        ("qwen", lambda body: (500, {}), "answered 500"),
        ("qwen", lambda body: (200, {}), "gave no scores"),
        ("token_classification", lambda body: pooled(body, row=(2.0, 0.5)), "not a softmax"),
        ("token_classification", lambda body: pooled(body, extra=1), "changed the PRM's input"),
        ("math_shepherd", top_token_only, "logprob_token_ids"),
        ("math_shepherd", in_16_bits, "head_dtype"),
    ],
)
def test_a_wrong_server_fails_on_opening(tiny, stand_in, format, answer, remedy):
    stand_in.answer = answer
    with pytest.raises(SetupError, match=remedy):
        opened(tiny(format), format, engine="server", served=stand_in.model)
