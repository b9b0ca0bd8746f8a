"""A real vLLM server on loopback, for as long as a test needs it."""

import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from sampling.engines.vllm_local import CPU_ENVIRONMENT

QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1"}
# vLLM in this process sets variables of its own, which a user's new process would not inherit.
USERS_ENVIRONMENT = dict(os.environ)


def inspect_models_in_this_process():
    """To keep CUDA unstarted, vLLM imports itself again in a new process for each architecture not in its cache."""
    for name, value in (CPU_ENVIRONMENT | QUIET | {"VLLM_LOGGING_LEVEL": "ERROR"}).items():
        os.environ.setdefault(name, value)
    from vllm.model_executor.models import registry
    from vllm.platforms import current_platform

    if current_platform.is_cpu():
        registry._run_in_subprocess = lambda inspect: inspect()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def vllm_server(model, *options):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "tests.vllm_server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--model", str(model), "--enforce-eager", "--block-size", "32", "--no-enable-chunked-prefill", *options]
    environment = CPU_ENVIRONMENT | QUIET | USERS_ENVIRONMENT
    checkout = Path(__file__).parents[1]
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(
            command, cwd=checkout, stdout=log, stderr=log, env=environment, start_new_session=True
        )
        try:
            await_health("vLLM", server, url, log, seconds=400)
            yield url
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()


def await_health(name, server, url, log, *, seconds):
    deadline = time.monotonic() + seconds
    while not is_healthy(url):
        if server.poll() is not None or time.monotonic() > deadline:
            log.seek(0)
            raise RuntimeError(f"{name} did not start:\n{log.read().decode(errors='replace')[-4000:]}")
        time.sleep(0.1)


def is_healthy(url):
    try:
        with urllib.request.urlopen(f"{url}/health", timeout=2):
            return True
    except OSError:
        return False


if __name__ == "__main__":
    # vLLM's own server. Its engine is forked, as on a GPU; the CPU build would spawn it and import everything twice.
    with patch("vllm.v1.engine.utils.get_mp_context", return_value=multiprocessing.get_context("fork")):
        runpy.run_module("vllm.entrypoints.openai.api_server", run_name="__main__")
