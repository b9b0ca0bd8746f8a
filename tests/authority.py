"""An RFC 3161 authority on loopback, made of OpenSSL's own commands."""

import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

_CONFIG = (
    "[tsa]\ndefault_tsa=t\n[t]\nserial=serial\nsigner_digest=sha256\ndefault_policy=1.2.3.4.1\ness_cert_id_alg=sha256\n"
)
_KEY = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"


class Authority:
    def __init__(self, folder):
        if not shutil.which("openssl"):
            pytest.skip("the openssl command is missing")
        self.folder, self.root = folder, folder / "ca.pem"
        self.openssl(f"{_KEY} -subj /CN=Root -keyout ca.key -out ca.pem -addext keyUsage=critical,keyCertSign")
        self.openssl(
            f"{_KEY} -subj /CN=Stamper -keyout tsa.key -out tsa.pem -CA ca.pem -CAkey ca.key "
            "-addext basicConstraints=critical,CA:FALSE -addext extendedKeyUsage=critical,timeStamping"
        )
        (folder / "serial").write_text("01\n")

    def openssl(self, command, given=b""):
        return subprocess.run(
            ["openssl", *command.split()], cwd=self.folder, input=given, capture_output=True, check=True
        ).stdout

    def reply(self, query, digests="sha512"):
        (self.folder / "tsa.cnf").write_text(f"{_CONFIG}digests={digests}\n")
        (self.folder / "query").write_bytes(query)
        return self.openssl("ts -reply -config tsa.cnf -queryfile query -signer tsa.pem -inkey tsa.key")

    @contextmanager
    def serving(self, answer=None):
        """Yields the options that name it. `answer` maps a query to the reply."""
        answer = answer or self.reply

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                reply = answer(self.rfile.read(int(self.headers["Content-Length"])))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(reply)

            def log_message(self, *_):
                pass

        with HTTPServer(("127.0.0.1", 0), Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            try:
                yield "--tsa", f"http://127.0.0.1:{server.server_port}", "--tsa-root", self.root
            finally:
                server.shutdown()
