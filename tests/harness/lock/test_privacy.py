"""What a study publishes must not give away a private benchmark."""

import json
import re
import shutil
import subprocess

import pytest

import harness
from harness.lock.pins.problem_digests import gold_digest
from sampling.benchmarks.protocol import text_hash
from tests.studies import Folder

PLAN = """\
seed: 1
engine: simulated
models: [m]
benchmarks: [{source: quiz.jsonl, checker: integer}]
problems: {oracle: 40}
oracle: {roots: 2, continuations: 2}
bootstrap_draws: 200
criteria: {c: {depth: 4}}
"""
QUIZ = [
    {"id": f"q{number}", "question": f"Secret question {number}?", "answer": str(7 * number)} for number in range(40)
]


def with_quiz(folder, rows=QUIZ):
    (folder / "quiz.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def changed(index, **fields):
    return [row | fields if number == index else row for number, row in enumerate(QUIZ)]


@pytest.fixture
def study(tmp_path):
    study = Folder(tmp_path / "study", PLAN)
    with_quiz(study.root)
    study("lock")
    return study


def test_no_digest_of_one_problem_is_published(study):
    study("run", code=(0, 1, 4))
    with_quiz(study.root, changed(3, answer="5"))
    study("amend", "--reason", "A wrong answer.")
    study("run", code=(0, 1, 4))
    public = b"".join((study.files("LOCKFILE.md") | study.files("prereg/*") | study.files("reports/**/*")).values())
    for row in changed(3, answer="5"):
        assert gold_digest(row["id"], row["answer"]).encode() not in public
        assert text_hash(row["question"]).encode() not in public
    [first_lock, *_] = re.findall(r'"pins":.*', (study.root / "LOCKFILE.md").read_text())
    assert len(set(re.findall(r"[0-9a-f]{12,}", first_lock))) < 10
    assert study.json("audit")["clean"]


@pytest.mark.parametrize(("edit", "stale", "regraded"), [({"answer": "5"}, 0, 1), ({"question": "Mended?"}, 1, 0)])
def test_an_amendment_still_tells_which_problem_changed(study, tmp_path, edit, stale, regraded):
    elsewhere = Folder(shutil.copytree(study.root, tmp_path / "cluster", ignore=shutil.ignore_patterns("runs")))
    elsewhere("run", "--shard", "0/1")
    with_quiz(elsewhere.root, changed(3, **edit))
    amendment = elsewhere.json("amend", "--reason", "Mended.")
    assert amendment["changes"] == ["the text or answer of 1 problem of quiz"]
    assert (amendment["stale"], amendment["regraded"]) == (stale, regraded)
    with_quiz(elsewhere.root)
    assert elsewhere.json("amend", "--reason", "It was right before.")["to_collect"]["units"] == 0


def test_without_the_private_digests_only_a_changed_benchmark_cannot_be_amended(study):
    shutil.rmtree(study.root / "runs")
    with_quiz(study.root, changed(3, answer="5"))
    assert "Amend where the plan was locked or run" in " ".join(
        study("amend", "--reason", "Mended.", code=2).stderr.split()
    )
    with_quiz(study.root)
    study.edit("prereg/small.yaml", "oracle: 40", "oracle: 30")
    study("amend", "--reason", "Fewer.")


def untracked(folder):
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    listed = subprocess.run(
        ["git", "ls-files", "--others", "--exclude-standard"], cwd=folder, capture_output=True, text=True
    )
    return listed.stdout.split()


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_sees_no_chain_of_a_study_or_a_checkup(study):
    study("run", "--shard", "0/1")
    harness.checkup("m", "arithmetic", engine="simulated", problems=2, out=study.root / "checkups")
    assert not [name for name in untracked(study.root) if name.startswith(("runs/", "checkups/"))]

    (study.root / "notes").mkdir()
    (study.root / "notes/mine.txt").touch()
    harness.checkup("m", "arithmetic", engine="simulated", problems=2, out=study.root / "notes")
    seen = untracked(study.root)
    assert "notes/mine.txt" in seen and not any(name.startswith("notes/runs/") for name in seen)
