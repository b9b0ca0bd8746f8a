"""A study whose lock measures PRMs on a stand-in server, for tests of an install that cannot run them itself."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import log
from zlib import crc32

from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import read_lock
from harness.plan.study import Study
from tests.studies import Folder
from tests.tiny_prms import build_tiny_prm

SERVED = ("qwen", "math_shepherd", "token_classification", "rlhflow")
_PLAN = """\
seed: 3
models: [token_classification]
benchmarks: [arithmetic]
problems: {predictor: 2, outcome: 2}
guidance: [{method: best_of_n, name: rerank, scorer: qwen}]
criteria: {a: {outcomes: [rerank]}}
scorers:
"""


def study_of_served_prms(folder):
    scorers = "".join(f"  - {{source: {each}, format: {each}, processbench: rows.jsonl}}\n" for each in SERVED)
    study = Folder(folder, _PLAN + scorers)
    rows = (
        {"id": f"sums-{n}", "problem": f"Add {n}.", "steps": ["Start.", f"The answer is {n}."], "label": n % 3 - 1}
        for n in range(6)
    )
    (folder / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for format in SERVED:
        build_tiny_prm(folder / format, format)
    return study


def measured_f1(study):
    pins = read_lock(Ledger.read(Study(study.root)), "small").pins.scorers
    return {name: pin.processbench_f1 for name, pin in pins.items()}


@contextmanager
def digest_server(folder):
    """Serve a study's PRMs. Yields the address and the inputs so far, of which each score is a digest."""
    from sampling.checkpoints import Checkpoint
    from sampling.scorers.prm.tokenizer import PrmTokenizer

    marker = PrmTokenizer(Checkpoint(str(folder / "qwen"))).reserve("<extra_0>")
    inputs = set()

    def answer(body):
        tokens = body.get("input") or body["prompt"]
        inputs.add((body["model"], tuple(tokens)))
        score = (crc32(str(tokens).encode()) + 1) / (2**32 + 1)
        usage = {"prompt_tokens": len(tokens)}
        if "input" in body:
            rows = tokens.count(marker) if body["model"] == "qwen" else len(tokens)
            return {"data": [{"data": [[1 - score, score]] * rows}], "usage": usage}
        good, bad = body["logprob_token_ids"]
        logprobs = {f"token_id:{good}": log(score), f"token_id:{bad}": log(1 - score)}
        return {"choices": [{"logprobs": {"top_logprobs": [logprobs]}}], "usage": usage}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply({"version": "0", "data": [{"id": name, "owned_by": "vllm"} for name in SERVED]})

        def do_POST(self):
            self.reply(answer(json.loads(self.rfile.read(int(self.headers["Content-Length"])))))

        def reply(self, content):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", inputs
        finally:
            server.shutdown()
