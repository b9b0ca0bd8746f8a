import pytest
from rfc3161_client import TimestampRequestBuilder

from harness.lock.ledger.ledger import Ledger
from harness.plan.study import Study
from tests.authority import Authority
from tests.studies import TINY, Folder
from tests.tampering import findings, first


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("stranger"))


def test_a_lock_is_stamped_and_only_the_auditors_own_root_vouches_for_it(authority, stranger, tmp_path):
    study = Folder(tmp_path, TINY)
    with authority.serving() as options:
        study("lock", *options)
    token, head = first(study, "witness/*"), Ledger.read(Study(tmp_path)).hashes[1]
    assert head in (tmp_path / "prereg/small.registration.md").read_text()
    (authority.folder / "head").write_text(head)
    assert b"OK" in authority.openssl(f"ts -verify -data head -in {tmp_path / token} -CAfile ca.pem")
    assert "127.0.0.1" not in (tmp_path / "LOCKFILE.md").read_text()

    assert "no --tsa-root was given" in study.json("audit")["not_checked"][-1]
    assert "entries 1 to 1 existed at 20" in study.json("audit", "--tsa-root", authority.root)["checked"][-1]
    assert "not valid under the trusted root" in findings(study, "--tsa-root", stranger.root)[token]
    ledger = (tmp_path / "LOCKFILE.md").read_text()
    (tmp_path / "LOCKFILE.md").write_text(ledger[: ledger.index("## 2.")])
    body = Ledger.read(Study(tmp_path))
    (tmp_path / "LOCKFILE.md").write_text(ledger)
    body.append("timestamp", "small", "Forged", "", Ledger.read(Study(tmp_path)).entries[1].body | {"time": "1999"}, {})
    assert "misstates its token" in findings(study, "--tsa-root", authority.root)["LOCKFILE.md"]


def test_no_bad_reply_damages_the_lock(authority, stranger, tmp_path):
    study = Folder(tmp_path, TINY)
    with authority.serving(lambda _: b"<html>Bad gateway</html>") as options:
        failed = study("lock", *options, code=5)
    assert "NOT TIMESTAMPED: 127.0.0.1 gave no valid timestamp" in failed.stderr
    assert "small is locked" in failed.stdout
    head, before = Ledger.read(Study(tmp_path)).last_hash.encode(), study.files()

    def other_message(query):
        at = query.index(b"\x04\x40") + 2  # the SHA-512 imprint
        return authority.reply(query[:at] + bytes([query[at] ^ 1]) + query[at + 1 :])

    def flipped_signature(query):
        reply = authority.reply(query)
        return reply[:-1] + bytes([reply[-1] ^ 1])

    for answer, cause in (
        (other_message, "Mismatch between messages"),
        (stranger.reply, "verifying certificates"),
        (lambda _: authority.reply(TimestampRequestBuilder().data(head).build().as_bytes()), "Nonce mismatch"),
        (flipped_signature, "verifying certificates"),
        (lambda query: authority.reply(query)[:-40], ""),
        (lambda query: authority.reply(query, digests="sha256"), ""),
    ):
        with authority.serving(answer) as options:
            message = study("stamp", *options, code=5).stderr
        assert "gave no valid timestamp" in message and cause in message
        assert study.files() == before
    assert "gave no valid timestamp" in study("stamp", *options, code=5).stderr  # it has stopped
    with authority.serving() as options:
        assert study.json("stamp", *options)["head"] == head.decode()


def test_there_is_no_default_authority_and_a_bad_root_stops_the_lock(tmp_path):
    study = Folder(tmp_path, TINY)
    assert "no default authority" in study("stamp", code=2).stderr
    assert "give both" in study("lock", "--tsa", "http://127.0.0.1:1", code=2).stderr
    assert "no readable PEM" in study("lock", "--tsa", "http://127.0.0.1:1", "--tsa-root", study.plan, code=2).stderr
    assert list(study.files()) == ["prereg/small.yaml"]
