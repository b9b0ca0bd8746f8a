"""A stand-in for a vLLM server that streams long chains, can misbehave, and counts what it is asked for twice."""

import json
import threading
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from itertools import count
from random import Random

from tests.engines import INSTRUCT, serving
from tests.vllm_server import free_port

END = 2


class Reply(Exception):
    """Raised by a hook to answer with this in place of a chain."""

    def __init__(self, status, document=None, headers=None):
        self.status = status
        self.document = {"error": {"message": "no", "code": status}} if document is None else document
        self.headers = headers or {}


@dataclass
class Call:
    body: dict
    number: int  # among all but trials
    attempt: int  # with this seed
    sent: int = 0  # tokens
    began: float = field(default_factory=time.monotonic)

    @property
    def is_trial(self):
        return self.body["seed"] == 0


class LongServer:
    """`hook` is called before a reply and before each later event. It may wait, or raise a `Reply` or an OSError.

    A chain has `length(seed)` tokens in all, however much of it the prompt holds.
    """

    def __init__(self, hook=lambda call: None, *, length=lambda seed: 4000 + seed % 4000, event=1000, pause=0.0):
        self.hook = hook
        self.length = length
        self.event = event  # tokens
        self.pause = pause
        self.model = INSTRUCT
        self.repeats_seeds = True
        self.holds_back = False  # as a gateway that passes a stream on only when it has ended
        self.written = Counter()  # tokens, by seed
        self.attempts = Counter()
        self.calls = []
        self.active = set()
        self.over = threading.Event()
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._numbers = count()
        self._lock = threading.Lock()
        self._listening = ExitStack()
        self._life = 0

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.over.set()
        self.stop()

    def start(self):
        if not self.over.is_set():
            self._listening.enter_context(serving(self._handler(), self._port))

    def stop(self):
        """Refuse connections, and break off the replies under way."""
        self._life += 1
        self._listening.close()

    def restart_after(self, seconds, model=INSTRUCT):
        self.stop()
        self.model = model
        timer = threading.Timer(seconds, self.start)
        timer.daemon = True
        timer.start()

    def get(self, path):
        card = {"id": self.model, "root": self.model, "max_model_len": 40_000, "owned_by": "vllm"}
        return {"/v1/models": {"data": [card]}, "/version": {"version": "stand-in"}}.get(path)

    def chain(self, body, attempt=0):
        draw = Random(f"{body['seed']} {0 if self.repeats_seeds else attempt}")
        begun = sum(token >= 40_000 for token in body["prompt"])
        length = max(1, self.length(body["seed"]) - begun)
        return [*draw.choices(range(40_000, 41_000), k=min(length - 1, body["max_tokens"])), END][: body["max_tokens"]]

    def choice(self, body, tokens, finish, is_first):
        return {"token_ids": tokens, "finish_reason": finish, "prompt_token_ids": body["prompt"] if is_first else None}

    def _events(self, body):
        life = self._life
        seed = body["seed"]
        with self._lock:
            call = Call(body, next(self._numbers) if seed else -1, self.attempts[seed])
            self.attempts[seed] += 1
            self.calls.append(call)
        self.hook(call)
        chain = self.chain(body, call.attempt)
        self.active.add(id(call))
        try:
            while call.sent < len(chain):
                if call.sent:
                    time.sleep(self.pause)
                    self.hook(call)
                if life != self._life:
                    raise ConnectionResetError
                tokens = chain[call.sent : call.sent + self.event]
                is_first = not call.sent
                call.sent += len(tokens)
                with self._lock:
                    self.written[seed] += len(tokens)
                finish = None if call.sent < len(chain) else "stop" if chain[-1] == END else "length"
                yield {"choices": [self.choice(body, tokens, finish, is_first)]}
        finally:
            self.active.discard(id(call))

    def _handler(server):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                document = server.get(self.path)
                self.whole(Reply(404) if document is None else Reply(200, document))

            def do_POST(self):
                events = server._events(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
                try:
                    held = list(events) if server.holds_back else [next(events)]
                except Reply as reply:
                    return self.whole(reply)
                self.send_response(200)
                self.send_header("Content-Type", "text/event-stream")
                self.end_headers()
                try:
                    for part in (held, events):
                        for event in part:
                            self.event(json.dumps(event))
                except Reply as reply:
                    self.event(json.dumps(reply.document))
                return self.event("[DONE]")

            def event(self, text):
                self.wfile.write(f"data: {text}\n\n".encode())

            def whole(self, reply):
                is_raw = isinstance(reply.document, bytes)
                self.send_response(reply.status)
                for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply.document if is_raw else json.dumps(reply.document).encode())

            def log_message(self, *_):
                pass

        return Handler
