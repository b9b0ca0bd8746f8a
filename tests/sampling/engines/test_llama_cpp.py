"""What is peculiar to llama.cpp, on a real server. The engine contract runs on it too."""

import subprocess
import threading
from contextlib import closing

import pandas as pd
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from sampling.engines.protocol import Request, SamplingParams
from sampling.engines.server import timing
from sampling.engines.server.engine import ServerEngine
from sampling.engines.server.listing import served_models
from sampling.engines.server.pace import Pace
from sampling.engines.server.patience import Patience
from sampling.engines.token_choice import choose_tokens
from sampling.errors import RequestError, SetupError
from tests.engines import INSTRUCT, generate, hurry
from tests.llama_server import llama_server
from tests.studies import Folder

pytestmark = pytest.mark.slow
GREEDY = SamplingParams(temperature=0.0)
PLAN = f"""\
seed: 3
models: [{INSTRUCT}]
benchmarks: [arithmetic]
sampling: {{max_tokens: 6}}
problems: {{oracle: 2}}
oracle: {{roots: 2, continuations: 2}}
criteria: {{c: {{depth: 2}}}}
"""


def opened(url, **patience):
    return closing(ServerEngine(served_models(url)[0], concurrency=64, patience=Patience(**patience)))


@pytest.fixture(scope="module")
def engine(llama_url):
    with opened(llama_url) as engine:
        yield engine


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(INSTRUCT)


@pytest.fixture(scope="module")
def model():
    return AutoModelForCausalLM.from_pretrained(INSTRUCT, dtype="float32")


def test_it_is_known_by_its_replies(llama_url, gguf_file, engine):
    [served] = served_models(llama_url)
    assert (served.root, served.context, engine.capacity) == (str(gguf_file), 512, 4)
    assert (engine.provenance["engine"], engine.provenance["version"].split()[0]) == ("server", "llama.cpp")


@pytest.mark.parametrize(
    ("text", "penalty"), [("∮" * 8, 1.0), ("One two three. " * 20 + "One", 1.0), ("cat " * 9, 9.0)]
)
def test_greedy_tokens_are_those_of_transformers_even_inside_a_character(engine, tokenizer, model, text, penalty):
    prompt = tokenizer.encode(text.strip())
    params = SamplingParams(temperature=0.0, repetition_penalty=penalty)
    [done] = generate(engine, [Request(tuple(prompt), 1, 5, params)])
    expected = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=5, repetition_penalty=penalty)
    assert list(done.tokens) == expected[0, len(prompt) :].tolist()


@pytest.mark.parametrize("settings", [{"top_p": 0.5}, {"top_p": 0.6, "top_k": 4}, {"min_p": 0.3}])
def test_the_temperature_comes_before_each_cut(engine, tokenizer, model, settings):
    prompt = tokenizer.encode("My favourite colour is")
    params = SamplingParams(temperature=0.5, **settings)
    with torch.no_grad():
        logits = model(torch.tensor([prompt])).logits[0, -1:].repeat(100, 1)
    allowed = set(choose_tokens(logits, torch.linspace(0.005, 0.995, 100), params, None).tolist())
    done = generate(engine, [Request(tuple(prompt), seed, 1, params) for seed in range(60)])
    assert {each.tokens[0] for each in done} == allowed


def test_seeds_that_differ_only_beyond_32_bits_or_mean_none_to_it(engine, tokenizer):
    prompt = tuple(tokenizer.encode("My favourite colour is"))
    seeds = [5, 5 + 2**32, 2**32 - 1, 2**32 - 1]
    done = [generate(engine, [Request(prompt, seed, 8, SamplingParams())]) for seed in seeds]
    assert done[0] != done[1]
    assert done[2] == done[3]


def test_a_chain_may_fill_a_slot_but_is_never_cut_short_or_shifted(gguf_file, monkeypatch):
    hurry(monkeypatch)
    monkeypatch.setattr(timing, "SILENCE", 60)
    prompt = tuple(range(1000, 1252))
    for option, message in (("--no-context-shift", "cut a request off"), ("--context-shift", "dropped the start")):
        with llama_server(gguf_file, "--parallel", "1", "--ctx-size", "256", option) as url, opened(url) as engine:
            assert len(generate(engine, [Request(prompt, 1, 4, GREEDY)])[0].tokens) == 4
            with pytest.raises(RequestError, match=message):
                generate(engine, [Request(prompt, 1, 8, GREEDY)])


def test_chains_that_overflow_a_shared_context_are_sent_fewer_at_once(gguf_file):
    notices = []
    requests = [Request(tuple(range(start, start + 120)), 1, 16, GREEDY) for start in (1000, 2000)]
    options = "--parallel", "2", "--ctx-size", "256", "--kv-unified"
    with llama_server(gguf_file, *options) as url, opened(url, warn=notices.append) as engine:
        assert [len(each.tokens) for each in generate(engine, requests)] == [16, 16]
    assert "Sending 1 at a time" in notices[0]


def test_a_request_that_a_slot_works_on_is_not_taken_for_hung(llama_url, tokenizer, monkeypatch):
    hurry(monkeypatch)
    monkeypatch.setattr(timing, "SILENCE", 600)  # the server as a whole is not under suspicion
    asked = threading.Event()
    monkeypatch.setattr(Pace, "is_overdue", lambda *_: True)
    monkeypatch.setattr(Pace, "is_overtaken", lambda *_: asked.set() or True)
    notices = []
    with opened(llama_url, warn=notices.append) as engine:
        generate(engine, [Request(tuple(tokenizer.encode("One two three. " * 4)), 2**62, 30, GREEDY)])
    assert asked.is_set() and not notices


def test_a_grammar_that_no_request_can_lift_is_noticed(gguf_file):
    with (
        llama_server(gguf_file, "--ctx-size", "256", "--grammar", 'root ::= "a"+') as url,
        opened(url) as engine,
        pytest.raises(RequestError, match="its own `grammar`"),
    ):
        generate(engine, [Request((1000, 1001), 1, 1, GREEDY)])


def test_a_quantised_file_under_the_models_own_name_is_refused(gguf_file, tmp_path):
    file = tmp_path / gguf_file.name
    subprocess.run(["llama-quantize", gguf_file, file, "Q8_0", "1"], check=True, capture_output=True)
    with llama_server(file, "--ctx-size", "256") as url, pytest.raises(SetupError, match=r"quantised to 8\.5 bits"):
        served_models(url)


def test_a_study_runs_on_it_and_a_slot_too_short_is_refused(llama_url, tmp_path):
    study = Folder(tmp_path / "short", PLAN)
    study("lock")
    study("run", "--server", llama_url, code=4)
    units = pd.read_parquet(study.root / "reports/small/evidence/oracle-units.parquet")
    assert units.version.str.startswith("llama.cpp").all()
    assert study.json("audit")["clean"]
    study = Folder(tmp_path / "long", PLAN.replace("max_tokens: 6", "max_tokens: 600"))
    study("lock")
    assert "--ctx-size" in study("run", "--server", llama_url, code=2).stderr
