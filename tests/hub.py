"""A stand-in for the Hugging Face hub on loopback, for the real clients, with a cache of its own."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import unquote, urlsplit

import datasets
from huggingface_hub import HfFileSystem, constants

from tests.vllm_server import free_port

_API = re.compile(r"/api/(?:models|datasets)/([^/]+/[^/]+)(?:/(revision|tree|paths-info)/([^/]+)(/.*)?)?")
_FILE = re.compile(r"(?:/datasets)?/([^/]+/[^/]+)/resolve/([^/]+)/(.+)")


@dataclass
class Hub:
    monkeypatch: object
    folder: object
    url: str = ""
    commits: dict = field(default_factory=dict)  # by repository: the files of each commit, the newest last
    gated: set = field(default_factory=set)
    refused: set = field(default_factory=set)  # names of files
    downloads: list = field(default_factory=list)
    homes: count = field(default_factory=count)

    def commit(self, repository, files):
        sha = hashlib.sha1(repr((repository, sorted(files.items()))).encode()).hexdigest()
        self.commits.setdefault(repository, {})[sha] = files
        return sha

    def new_home(self):
        """Go on as on a machine whose cache is empty."""
        self.home = self.folder / f"home-{next(self.homes)}"
        for name, path in {"HF_HOME": "", "HF_HUB_CACHE": "hub", "HF_ASSETS_CACHE": "assets"}.items():
            self.monkeypatch.setattr(constants, name, str(self.home / path))
        for name, path in {"HF_DATASETS_CACHE": "datasets", "DOWNLOADED_DATASETS_PATH": "datasets/downloads"}.items():
            self.monkeypatch.setattr(datasets.config, name, self.home / path)
        self.downloads.clear()

    def connect(self, how="online"):
        """`how` is online, HF_HUB_OFFLINE or no route."""
        url = f"http://127.0.0.1:{free_port()}" if how == "no route" else self.url
        self.monkeypatch.setattr(constants, "ENDPOINT", url)
        self.monkeypatch.setattr(
            constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}"
        )
        self.monkeypatch.setattr("huggingface_hub.hf_api.api.endpoint", url)
        self.monkeypatch.setattr(datasets.config, "HF_ENDPOINT", url)
        self.monkeypatch.setattr(datasets.config, "HF_UPDATE_DOWNLOAD_COUNTS", False)
        for library in (constants, datasets.config):
            self.monkeypatch.setattr(library, "HF_HUB_OFFLINE", how == "HF_HUB_OFFLINE")
        HfFileSystem.clear_instance_cache()

    def answer(self, method, path):
        """Return a status, headers and a body."""
        api, file = _API.fullmatch(path), _FILE.fullmatch(path)
        if not (api or file):
            return 404, {}, b""
        repository, revision = api.group(1, 3) if api else file.group(1, 2)
        if repository not in self.commits:
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        sha = list(self.commits[repository])[-1] if revision in (None, "main") else revision
        if sha not in self.commits[repository]:
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        files = self.commits[repository][sha]
        lacking = 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha}, b""
        if api:
            document = {"id": repository, "sha": sha, "siblings": [{"rfilename": name} for name in files]}
            if api[2] in ("tree", "paths-info"):
                if api[4]:
                    return lacking
                document = [{"type": "file", "path": name, "size": len(files[name]), "oid": sha} for name in files]
            return 200, {}, json.dumps(document).encode()
        if repository in self.gated:
            return 401, {"X-Error-Code": "GatedRepo"}, b""
        if file[3] not in files:
            return lacking
        if method == "GET":
            if file[3] in self.refused:
                return 403, {}, b""
            self.downloads.append(f"{repository}/{file[3]}")
        return 200, {"X-Repo-Commit": sha, "ETag": hashlib.sha1(files[file[3]]).hexdigest()}, files[file[3]]


@contextmanager
def stand_in_hub(monkeypatch, folder):
    hub = Hub(monkeypatch, folder)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = hub.answer(self.command, unquote(urlsplit(self.path).path))
            self.send_response(status)
            for name, value in (headers | {"Content-Length": len(body)}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body)

        do_HEAD = do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hub.url = f"http://127.0.0.1:{server.server_port}"
        hub.new_home()
        hub.connect()
        try:
            yield hub
        finally:
            server.shutdown()


def table(split, *rows):
    """The files of a dataset with one split."""
    return {"README.md": b"", f"{split}.jsonl": "".join(json.dumps(row) + "\n" for row in rows).encode()}
