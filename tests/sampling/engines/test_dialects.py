"""SGLang against a stand-in written from the source of its release 1.0.1, and servers of no known kind.

llama.cpp is tested on a real server, which is too slow for CI. Here its dialect only reads a reply of that shape.
"""

import shutil
from contextlib import closing

import pandas as pd
import pytest

from sampling.engines.protocol import Request, SamplingParams
from sampling.engines.server.engine import ServerEngine
from sampling.engines.server.faults import Definite
from sampling.engines.server.listing import served_models
from sampling.engines.server.llama_cpp import LlamaCpp
from sampling.engines.server.patience import Patience
from sampling.errors import RequestError, SetupError
from tests.engines import BASE, INSTRUCT, generate, hurry
from tests.long_server import LongServer, Reply
from tests.studies import Folder

PLAN = f"""\
seed: 3
models: [{INSTRUCT}]
benchmarks: [arithmetic]
sampling: {{max_tokens: 100}}
problems: {{oracle: 2}}
oracle: {{roots: 2, continuations: 2}}
criteria: {{c: {{depth: 5}}}}
"""
SHORT = {"length": lambda seed: 30, "event": 7}


class Sglang(LongServer):
    def __init__(self, *, loaded=INSTRUCT, context=1024, matched_stop=2):
        super().__init__(self.validate, **SHORT)
        self.loaded = loaded
        self.context = context
        self.matched_stop = matched_stop

    def get(self, path):
        card = {"id": INSTRUCT, "owned_by": "sglang", "root": INSTRUCT, "parent": None, "max_model_len": self.context}
        return {
            "/v1/models": {"object": "list", "data": [card]},
            "/model_info": {"model_path": self.loaded, "served_model_name": INSTRUCT},
            "/server_info": {"version": "1.0.1", "max_req_input_len": self.context - 6},
        }.get(path)

    def validate(self, call):
        top_k = call.body.get("top_k", -1)
        if top_k < 1 and top_k != -1:
            message = f"top_k must be -1 (disable) or at least 1, got {top_k}."
            raise Reply(400, {"object": "error", "message": message, "type": "BadRequestError", "code": 400})

    def choice(self, body, tokens, finish, is_first):
        matched = self.matched_stop if finish == "stop" else None
        return {**super().choice(body, tokens, finish, is_first), "index": 0, "text": "x", "matched_stop": matched}


class BehindAGateway(Sglang):
    def get(self, path):
        return {"data": [{"id": INSTRUCT, "owned_by": "local"}]} if path == "/v1/models" else None


class ChatOnly(LongServer):
    get = BehindAGateway.get


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    hurry(monkeypatch)


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    study = Folder(tmp_path_factory.mktemp("dialects"), PLAN)
    study("lock")
    return study.root


@pytest.fixture
def study(locked, tmp_path):
    return Folder(shutil.copytree(locked, tmp_path / "study"))


def ask(server, **settings):
    with server, closing(ServerEngine(served_models(server.url)[0], concurrency=1, patience=Patience())) as engine:
        return engine.provenance, generate(engine, [Request((5, 6), 2**63 - 1, 100, SamplingParams(**settings))])


def test_sglang_fills_the_same_units_as_vllm_and_is_named_in_their_version(locked, tmp_path):
    chains = {}
    for server, version in ((LongServer(**SHORT), "stand-in"), (Sglang(), "SGLang 1.0.1")):
        study = Folder(shutil.copytree(locked, tmp_path / version))
        with server:
            study("run", "--server", server.url, code=4)
        units = pd.read_parquet(study.root / "reports/small/evidence/oracle-units.parquet")
        assert (set(units.engine), set(units.version)) == ({"server"}, {version})
        chains[version] = {
            path.name: pd.read_parquet(path).to_json() for path in study.root.glob("runs/small/rollouts/*/*/*")
        }
    assert chains["stand-in"] == chains["SGLang 1.0.1"] != {}


def test_a_model_that_began_on_one_kind_of_server_is_refused_on_another(study):
    study.edit("prereg/small.yaml", "oracle: 2}", "oracle: 2}\nproblems_per_unit: 1")
    study("amend", "--reason", "Two units.")
    with Sglang() as server:
        study("run", "--server", server.url, "--shard", "0/2")
    with LongServer(**SHORT) as server:
        assert "began on a server of SGLang" in study("run", "--server", server.url, code=3).stderr
        assert not server.written


def test_sglang_is_judged_by_what_it_loaded_and_by_the_prompts_that_it_takes(study):
    with Sglang(loaded=BASE) as server:
        assert f"loaded {BASE}" in " ".join(study("run", "--server", server.url, code=2).stderr.split())
    with Sglang(context=105) as server:
        shown = " ".join(study("run", "--server", server.url, code=2).stderr.split())
    assert "at 100 tokens" in shown and "--context-length" in shown


@pytest.mark.parametrize("settings", [{"repetition_penalty": 1.05}, {"top_p": 0.8, "top_k": 20}])
def test_settings_that_sglang_applies_otherwise_are_refused_before_anything_is_sent(settings):
    server = Sglang()
    with pytest.raises(SetupError, match=next(iter(settings))):
        ask(server, **settings)
    assert not server.calls


def test_the_end_token_that_sglang_makes_up_after_a_nan_is_no_rollout():
    with pytest.raises(RequestError, match="NaN"):
        ask(Sglang(matched_stop="NaN happened"))


def test_sglang_behind_a_gateway_is_known_by_its_refusal():
    provenance, [done] = ask(BehindAGateway())
    assert (provenance["version"], len(done.tokens)) == ("SGLang unknown", 30)


@pytest.mark.parametrize(
    "reply",
    [
        Reply(404),
        Reply(400, {"error": {"message": "prompt must be a string"}}),
        Reply(200, {"choices": [{"text": "Hello", "finish_reason": "length"}]}),
    ],
)
def test_a_chat_only_api_is_refused_before_a_chain_is_asked_for(study, reply):
    def refusing(call):
        raise reply

    with ChatOnly(refusing) as server:
        shown = " ".join(study("run", "--server", server.url, code=2).stderr.split())
    assert "cannot continue a chain from its token ids" in shown
    assert {call.body["max_tokens"] for call in server.calls} == {1}


def test_a_reply_of_llama_cpp_is_cut_at_a_stop_token_and_must_repeat_what_was_asked():
    request = Request((5, 6), 2**63 - 1, 4, SamplingParams(stop_token_ids=(8,)))
    body = LlamaCpp().body("m", request)
    assert body["seed"] < 2**32 - 1
    reply = {"tokens": [7, 8, 9, 9], "tokens_predicted": 4, "tokens_evaluated": 2, "tokens_cached": 5}
    reply |= {"truncated": False, "stop_type": "limit", "generation_settings": body}
    assert LlamaCpp().read(reply, request, is_first=True) == ([7, 8], "stop")
    for change, message in (
        ({"tokens_evaluated": 3}, "changed the prompt"),
        ({"tokens": [7, 9, 9]}, "left out"),
        ({"generation_settings": body | {"top_p": 0.95}}, "its own `top_p`"),
    ):
        with pytest.raises(Definite, match=message):
            LlamaCpp().read(reply | change, request, is_first=True)
