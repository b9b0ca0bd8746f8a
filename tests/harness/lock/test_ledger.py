import shutil
import subprocess
import sys
import time

import pytest

from benchmarks.fuzz import fuzz
from harness.lock.ledger.ledger import Ledger
from harness.plan.study import Study
from tests.studies import TINY, Folder

APPENDING = """
import sys
from pathlib import Path
from harness.lock.ledger.ledger import writing
from harness.plan.study import Study
for _ in range(int(sys.argv[1])):
    with writing(Study(Path.cwd())) as ledger:
        ledger.append("decision", "small", "Decision", "x" * int(sys.argv[2]), {"decision": "GO", "reason": "r"}, {})
    print(flush=True)
"""


def writer(study, *arguments):
    return subprocess.Popen(
        [sys.executable, "-c", APPENDING, *map(str, arguments)], cwd=study.root, stdout=subprocess.PIPE
    )


def test_writers_at_once_lose_no_entry(locked):
    for process in [writer(locked, 25, 1) for _ in range(3)]:
        process.communicate()
    assert len(Ledger.read(Study(locked.root)).entries) == 1 + 75


def test_a_kill_in_mid_write_leaves_a_whole_ledger_that_can_be_added_to(locked):
    count = 1
    for delay in (0, 0.002, 0.005, 0.01):
        process = writer(locked, 2000, 200_000)
        process.stdout.readline()
        time.sleep(delay)
        process.kill()
        process.communicate()
        assert count < (count := len(Ledger.read(Study(locked.root)).entries))


def test_a_crlf_checkout_zipped_and_moved_audits_clean_and_goes_on(finished, tmp_path):
    for name, content in finished.files().items():
        if not name.endswith(".parquet"):
            (finished.root / name).write_bytes(content.replace(b"\n", b"\r\n"))
    archive = shutil.make_archive(tmp_path / "study", "zip", finished.root.parent, finished.root.name)
    head = Folder(tmp_path).json("audit", archive)["head"]
    shutil.unpack_archive(archive, tmp_path / "else where")
    moved = Folder(tmp_path / "else where" / finished.root.name)
    moved.edit("prereg/small.yaml", "A small study", "Moved")
    moved("amend", "--reason", "Moved.")
    assert head in Ledger.read(Study(moved.root)).hashes.values()


@pytest.mark.parametrize("private", ["see /home/alice/notes", "hf_" + "a" * 34, "the key is 0123456789abcdef0123"])
def test_nothing_private_enters_the_ledger(tmp_path, monkeypatch, private):
    monkeypatch.setenv("VLLM_API_KEY", "0123456789abcdef0123")
    study = Folder(tmp_path, TINY + f"rationale: {private}\n")
    assert "public for good" in study("lock", code=2).stderr
    study.edit("prereg/small.yaml", private, "none")
    study("lock")
    study.edit("prereg/small.yaml", "none", "some")
    assert "public for good" in study("amend", "--reason", private, code=2).stderr


def test_mangled_plans_and_ledgers_are_read_or_refused():
    outcomes = fuzz(range(300))
    assert all(outcomes[kind, result] for kind in ("plan", "ledger") for result in ("read", "refused"))
