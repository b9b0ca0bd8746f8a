import gc
import json

import pytest
from hypothesis import settings

from harness.report import render
from tests.engines import INSTRUCT
from tests.llama_server import HOSTILE, llama_server, require_llama_cpp, write_gguf
from tests.vllm_server import inspect_models_in_this_process, vllm_server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The longest files go first, so that no worker is left alone with one at the end. Among the vLLM tests, the engine
# contract comes first because it fills vLLM's cache of architectures for the processes that the others start.
FIRST = (
    "sampling/engines/test_contract.py",
    "harness/collect/test_many_workers.py",
    "harness/test_templates.py",
    "harness/collect/test_faults.py",
    "harness/store/test_guidance.py",
    "harness/test_upgrade.py",
    "harness/collect/test_journal.py",
    "harness/collect/test_flaky_servers.py",
    "harness/collect/test_no_sandbox.py",
    "harness/verdict/test_long_world.py",
    "harness/audit/test_threats.py",
    "harness/cli/test_screens.py",
    "harness/collect/test_real_models.py",
    "releases/test_stored_studies.py",
    "examples/test_miniature_study.py",
    "test_install.py",
    "test_docs.py",
)


def pytest_collection_modifyitems(items):
    ranks = {f"tests/{name}": rank for rank, name in enumerate(FIRST)}
    items.sort(key=lambda item: ranks.get(item.nodeid.partition("::")[0], len(FIRST)))


@pytest.fixture(scope="module", autouse=True)
def cheap_garbage_collection():
    """Each full collection would otherwise walk through all of torch, transformers and the tests themselves."""
    gc.set_threshold(50_000)  # as the `harness` command does
    gc.collect()
    gc.freeze()


def pytest_runtest_setup(item):
    if item.get_closest_marker("vllm"):
        inspect_models_in_this_process()


@pytest.fixture(scope="session", autouse=True)
def no_figures():
    """Figures take seconds and hundreds of tests publish a report. The report's own tests switch them on again."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(render, "draw_figures", lambda *_: {})
        yield


@pytest.fixture(scope="session")
def server_url():
    """A real vLLM server whose own defaults would spoil any request that left a setting out."""
    hostile = json.dumps({"temperature": 0.0, "top_k": 1, "top_p": 0.01, "min_p": 0.99, "repetition_penalty": 2.0})
    with vllm_server(
        INSTRUCT, "--dtype", "float32", "--max-model-len", "512", "--override-generation-config", hostile
    ) as url:
        yield url


@pytest.fixture(scope="session")
def gguf_file(tmp_path_factory):
    require_llama_cpp()
    return write_gguf(INSTRUCT, tmp_path_factory.mktemp("gguf"))


@pytest.fixture(scope="session")
def llama_url(gguf_file):
    """A real llama.cpp server, with defaults as hostile, and 512 tokens for each of its slots."""
    with llama_server(gguf_file, "--parallel", "4", "--ctx-size", "2048", *HOSTILE) as url:
        yield url
