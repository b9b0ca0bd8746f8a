"""The server backend against a stand-in on loopback, which can misbehave."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from sampling.engines.server.listing import ServedModel
from sampling.engines.server.patience import Patience
from sampling.errors import SetupError
from sampling.scorers.prm.heads import ClassifierHead
from sampling.scorers.prm.protocol import Query
from sampling.scorers.prm.vllm_server import ServerBackend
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
def stand_in():
    state = SimpleNamespace()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, reply = state.answer(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        state.model = ServedModel(f"http://127.0.0.1:{server.server_port}", "prm", "prm", None, "0")
        yield state
        server.shutdown()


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
    assert 1 < max(loads) <= 3
    assert backend.computed_tokens == 16
    backend.close()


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
