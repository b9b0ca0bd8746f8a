"""RFC 3161 timestamps of the ledger's head. The message is the head's 64 hexadecimal digits, with no line end."""

import urllib.request
from dataclasses import dataclass
from http.client import HTTPException
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from harness.errors import HarnessError, UsageError
from harness.files import content_digest, write_atomically
from harness.lock.ledger.entries import Entry
from harness.lock.ledger.ledger import Ledger, writing
from harness.plan.study import Study
from harness.text import markdown

MOST_BYTES = 1_000_000
_SECONDS = 30


@dataclass(frozen=True, slots=True)
class Authority:
    """A timestamping service, with the root certificates that its tokens must lead to."""

    url: str
    roots: list[Any]

    @classmethod
    def named(cls, url: str | None, root: Path | None) -> "Authority | None":
        """Return the authority that the options name, or None: there is no default.

        Its root is needed at once, since a token is verified on receipt, while another authority can still be asked.
        """
        if url is None and root is None:
            return None
        if url is None or root is None or not url.lower().startswith(("http://", "https://")):
            raise UsageError(
                "give both --tsa, an http or https address, and --tsa-root, that authority's root certificate."
            )
        return cls(url, trusted_roots(root))


def trusted_roots(path: Path) -> list[Any]:
    if not find_spec("rfc3161_client"):
        remedy = 'In a clone of guidance-headroom, run: pip install ".[timestamp]"'
        raise UsageError(f"timestamps need rfc3161-client, which this install lacks. {remedy}")
    from cryptography import x509

    try:
        with path.open("rb") as file:
            return x509.load_pem_x509_certificates(file.read(MOST_BYTES))
    except (OSError, ValueError) as error:
        raise UsageError(
            f"{path} is no readable PEM certificate. Give the authority's root, from the authority."
        ) from error


def token_path(study: Study, head: str) -> Path:
    return study.root / "witness" / f"{head}.tsr"


def stamp(study: Study, authority: Authority) -> Entry:
    """Get a timestamp of the ledger and record it. The ledger is changed only once the token has been verified."""
    from rfc3161_client import TimestampRequestBuilder

    before = Ledger.read(study)
    if not before.entries:
        raise UsageError("the ledger is empty, so there is nothing to stamp. Lock a plan first.")
    request = TimestampRequestBuilder().data(before.last_hash.encode()).build()
    headers = {"Content-Type": "application/timestamp-query"}
    try:
        with urllib.request.urlopen(
            urllib.request.Request(authority.url, request.as_bytes(), headers), timeout=_SECONDS
        ) as reply:
            token = reply.read(MOST_BYTES)
        time, signer = verified(token, before.last_hash, authority.roots, request.nonce)
    except (OSError, HTTPException, ValueError) as error:
        raise HarnessError(
            f"{urlsplit(authority.url).hostname} gave no valid timestamp ({error}). None was added to the ledger. "
            "Try again, or ask another authority: harness stamp --tsa URL --tsa-root FILE"
        ) from error
    last = before.entries[-1]
    digest = content_digest(token)
    with writing(study) as ledger:
        if any(entry.kind == "timestamp" and entry.body["head"] == before.last_hash for entry in ledger.entries):
            return ledger.entries[-1]  # another command was quicker
        write_atomically(token_path(study, before.last_hash), token)
        body = {"entry": last.index, "head": before.last_hash, "time": time, "authority": signer, "token": digest}
        prose = f"{markdown(signer)} attests that entries 1 to {last.index} existed at {time}."
        ledger.append("timestamp", last.plan, f"Timestamp of entry {last.index}", prose, body, {})
        return ledger.entries[-1]


def verified(token: bytes, head: str, roots: list[Any], nonce: int | None = None) -> tuple[str, str]:
    """Return a token's time and its signer's name. Raises ValueError unless it stamps `head` under one of `roots`."""
    from cryptography import x509
    from rfc3161_client import VerificationError, VerifierBuilder, decode_timestamp_response

    try:
        response = decode_timestamp_response(token)
        VerifierBuilder(roots=list(roots), nonce=nonce).build().verify_message(response, head.encode())
    except VerificationError as error:
        raise ValueError(" ".join(str(error).split())[:200]) from error
    [signer] = response.signed_data.signer_infos
    certificates = map(x509.load_der_x509_certificate, response.signed_data.certificates)
    own = next(
        each for each in certificates if (each.issuer, each.serial_number) == (signer.issuer, signer.serial_number)
    )
    return response.tst_info.gen_time.strftime("%Y-%m-%dT%H:%M:%SZ"), own.subject.rfc4514_string()[:200]
