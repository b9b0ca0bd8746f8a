import base64
import json
import os
import pickle
import zlib
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from harness.benchmarks import hub_commits, load_problems
from harness.errors import UsageError
from harness.plan.subjects import Benchmark
from sampling.benchmarks.livecodebench import unpack_tests
from sampling.errors import SetupError
from tests.shared_data import shared_file
from tests.studies import SMALL, Folder

ARITHMETIC = "  - source: arithmetic\n    steps: 3\n"


def load(**fields):
    return load_problems(Path(), Benchmark(**fields), [])


def local(name, *files):
    return load(source=name, path=[str(shared_file(f"benchmarks/{file}")) for file in files])


@pytest.mark.parametrize(
    ("name", "files", "count", "first_gold"),
    [
        ("MATH-500", ["math500.jsonl"], 500, "\\left( 3, \\frac{\\pi}{2} \\right)"),
        ("OlympiadBench", ["olympiadbench.jsonl"], 675, "2"),
        ("aime", ["aime2024.jsonl", "aime2025.jsonl"], 60, "204"),
        ("GSM8K", ["gsm8k.jsonl"], 1319, "18"),
    ],
)
def test_local_copies_of_the_math_benchmarks(name, files, count, first_gold):
    problems = local(name, *files)
    assert (len({problem.id for problem in problems}), problems[0].gold) == (count, first_gold)


def test_livecodebench_rows():
    problems = local("livecodebench", "livecodebench_sample.jsonl")
    assert json.loads(problems[0].full_gold())["fn_name"] == "furthestDistanceFromOrigin"
    assert "class Solution" in problems[0].question
    assert {"fn_name" in json.loads(problem.full_gold()) for problem in problems} == {True, False}


def packed(payload):
    return base64.b64encode(zlib.compress(pickle.dumps(payload))).decode()


def test_private_tests_are_graded_but_never_public(tmp_path):
    public, private = ([{"input": x, "output": x, "testtype": "stdin"}] for x in ("1", "secret"))
    row = {"question_content": "Echo.", "starter_code": "", "metadata": "{}", "public_test_cases": json.dumps(public)}
    rows = [row | {"question_id": id, "private_test_cases": packed(json.dumps(private))} for id in ("new", "abc337_e")]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
    [problem] = load(source="livecodebench", path=str(tmp_path / "t.jsonl"))  # the second is in the errata
    assert [test["input"] for test in json.loads(problem.full_gold())["tests"]] == ["1", "secret"]
    assert "secret" not in problem.public + problem.question


def test_pickled_code_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    with pytest.raises(ValueError, match="would call"):
        unpack_tests(packed(MakesAFolder()))
    assert not (tmp_path / "ran").exists()


def gpqa_file(folder, count):
    wrong = {f"Incorrect Answer {i}": f"wrong {i}" for i in (1, 2, 3)}
    rows = [{"Question": f"Secret question {n}?", "Correct Answer": " the truth\n", **wrong} for n in range(count)]
    pd.DataFrame(rows).to_csv(folder / "gpqa.csv")
    return folder / "gpqa.csv"


def test_gpqa_options_are_shuffled_by_the_question_alone(tmp_path):
    problems = load(source="GPQA-Diamond", path=str(gpqa_file(tmp_path, 200)))
    assert all(f"{problem.gold}) the truth" in problem.question for problem in problems)
    assert min(Counter(problem.gold for problem in problems)[letter] for letter in "ABCD") > 30
    assert load(source="gpqa", path=str(gpqa_file(tmp_path, 5))) == problems[:5]
    assert len(local("gpqa", "gpqa_columns.csv")) == 3


def test_gpqa_text_reaches_no_published_file(tmp_path):
    source = f"  - {{source: gpqa, path: {gpqa_file(tmp_path, 20)}}}\n"
    study = Folder(tmp_path / "study", SMALL.replace(ARITHMETIC, source))
    study("lock")
    study("run", code=4)
    tables = [pd.read_parquet(path).to_csv() for path in study.root.glob("reports/**/*.parquet")]
    published = "".join(tables) + b"".join((study.files("**/*.md") | study.files("**/*.json")).values()).decode()
    assert not any(text in published for text in ("Secret", "the truth", str(tmp_path)))


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_a_users_own_file_with_a_column_mapping(tmp_path, suffix):
    frame, path = pd.DataFrame({"Task": ["1+1?", "2+2?", "1+1?"], "Truth": [2.0, 4.0, 2.0]}), tmp_path / f"t.{suffix}"
    {"csv": frame.to_csv, "parquet": frame.to_parquet}.get(
        suffix, lambda p: frame.to_json(p, orient="records", lines=True)
    )(path)
    problems = load(source=str(path), columns={"question": "task", "answer": "truth"})
    assert [(problem.question, float(problem.gold)) for problem in problems] == [("1+1?", 2), ("2+2?", 4)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("question,result\na,1", "line 1: there is no column answer"),
        ("question,answer\na,1\nb,", "line 3: answer is empty"),
        ("question,answer\na,1\nA,2", "line 3: an earlier row has the same question"),
        ("id,question,answer\n1,a,1\n1,b,2", "line 3: an earlier problem has the id"),
        ("question,choices,answer\na,\"['x', 'y']\",1", "line 2: answer must be the letter"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(UsageError, match=message):
        load(source=str(tmp_path / "t.csv"))


def test_a_named_benchmark_is_read_at_its_pinned_commits(monkeypatch):
    """The hub's datasets are out of the tests' reach, so its two entry points are replaced."""
    calls = []

    def load_dataset(id, config, split, revision):
        calls.append((id, config, split, revision))
        return [{"id": 1, "problem": f"From {id}", "answer": 25}]

    monkeypatch.setattr(
        "huggingface_hub.dataset_info", lambda id, revision, timeout: SimpleNamespace(sha=f"{id}@{revision}")
    )
    monkeypatch.setattr("datasets.load_dataset", load_dataset)
    aime = Benchmark(source="aime", revision=["v1", "f" * 40])
    assert [problem.gold for problem in load_problems(Path(), aime, hub_commits(aime))] == ["25", "25"]
    assert calls == [
        ("HuggingFaceH4/aime_2024", "default", "train", "HuggingFaceH4/aime_2024@v1"),
        ("yentinglin/aime_2025", "default", "train", "f" * 40),
    ]
    monkeypatch.setattr("huggingface_hub.dataset_info", lambda *_, **__: (_ for _ in ()).throw(OSError("offline")))
    with pytest.raises(SetupError, match="use a local copy"):
        hub_commits(Benchmark(source="math500"))


def own_file(folder, name, count, answer="{n}"):
    (folder / name).write_text(
        "question,answer\n" + "".join(f"{name} {n}?,{answer.format(n=n)}\n" for n in range(count))
    )
    return name


def test_what_lock_refuses_of_a_benchmark(tmp_path):
    study = Folder(tmp_path, SMALL)
    for entry, message in {
        own_file(
            tmp_path, "few.csv", 13
        ): "has 13 distinct problems, but the plan asks for 6 predictor + 5 outcome + 3",
        own_file(tmp_path, "letters.csv", 20, "B"): "Set the checker to choice",
        "math5000": "did you mean math500?",
        "gsm8k": "cannot be used in criterion a",
        "gone.csv": "there is no file",
    }.items():
        study.plan.write_text(SMALL.replace(ARITHMETIC, f"  - {entry}\n"))
        assert message in study("lock", code=2).stderr


def test_gsm8k_is_profiled_but_decides_nothing_and_a_changed_copy_is_refused(tmp_path):
    study = Folder(tmp_path, SMALL.replace(ARITHMETIC, ARITHMETIC + "  - {source: gsm8k, path: g.csv}\n"))
    own_file(tmp_path, "g.csv", 6, "So #### {n}")
    study("lock")
    study.edit("g.csv", "#### 3", "#### 4")
    assert "have changed since the lock" in study("run", code=3).stderr
    study.edit("g.csv", "3?,So #### 4", "3?,So #### 3")
    a, c = (verdict["statistics"] for verdict in study.json("run", code=4)["verdicts"])
    assert {row["dataset"] for row in a["profile"]} == {"arithmetic", "gsm8k"}
    assert {row["dataset"] for row in a["gains"] + c["tightness"]} == {"arithmetic"}
