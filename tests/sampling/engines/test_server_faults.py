import threading
import time
from contextlib import closing

import pytest

from sampling.engines.protocol import Completion, Request, SamplingParams
from sampling.engines.server.engine import ServerEngine
from sampling.engines.server.listing import served_models
from sampling.engines.server.patience import Patience
from sampling.errors import EngineError, SetupError
from tests.engines import choice, faulty_server, generate
from tests.vllm_server import free_port

REQUEST = Request((1, 2, 3), 9, 5, SamplingParams())


def ask(answer, requests=1, concurrency=4):
    with (
        faulty_server(answer) as url,
        closing(ServerEngine(served_models(url + "/v1/")[0], concurrency=concurrency, patience=Patience())) as engine,
    ):
        return generate(engine, [REQUEST] * requests)


def test_overload_and_errors_are_retried_with_the_same_seed():
    statuses = iter([429, 500, 503, 200])
    seeds = []
    assert ask(lambda body: (seeds.append(body["seed"]) or next(statuses), choice(body))) == [
        Completion((7, 2), "stop")
    ]
    assert seeds == [9] * 4


def test_concurrency_is_used_and_bounded():
    active = set()
    peaks = []

    def answer(body):
        active.add(threading.get_ident())
        time.sleep(0.1)
        peaks.append(len(active))
        active.remove(threading.get_ident())
        return 200, choice(body)

    ask(answer, requests=12, concurrency=3)
    assert max(peaks) == 3


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (lambda body: (500, {"error": {"message": "out of memory"}}), EngineError, "answered 500.*out of memory"),
        (lambda body: (401, {}), SetupError, "VLLM_API_KEY"),
        (lambda body: (200, choice(body, tokens=None)), EngineError, "no token ids"),
        (lambda body: (200, choice({"prompt": [0, *body["prompt"]]})), EngineError, "changed the prompt"),
        (lambda body: (200, choice(body, finish_reason="abort")), EngineError, "'abort'"),
        (lambda body: (200, choice(body, finish_reason="length")), EngineError, "at 2 of 5 tokens"),
    ],
)
def test_a_bad_answer_is_never_a_rollout(answer, error, message):
    with pytest.raises(error, match=message):
        ask(answer)


def test_a_dead_server_and_a_mistyped_address_are_told_apart():
    with pytest.raises(EngineError, match="no answer"):
        served_models(f"http://127.0.0.1:{free_port()}")
    with pytest.raises(SetupError, match="http://localhost:8000"):
        served_models("localhost:8000")
