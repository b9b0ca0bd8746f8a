import json

import pytest
from hypothesis import settings

from harness.report import render
from tests.engines import INSTRUCT
from tests.vllm_server import vllm_server

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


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
