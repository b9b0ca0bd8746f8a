import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from transformers import AutoTokenizer

import harness
from estimators.checkup import LEVEL, advise
from estimators.profile import Resolution, resolution
from tests.engines import INSTRUCT, choice, faulty_server
from tests.oracles import REFERENCES, R, beta_roots, reproduces
from tests.shared_data import shared_file
from tests.studies import HARNESS, Folder

SIMULATED = ("checkup", "--model", "sim", "--benchmark", "arithmetic", "--engine", "simulated")


@pytest.mark.parametrize(
    ("v", "go", "no_go"), [(0, 0, 0.727), (0.1, 0.052, 0.084), (0.2, 0.543, 0.003), (0.3, 0.949, 0)]
)
def test_the_rule_is_calibrated(v, go, no_go):
    rng = np.random.default_rng(6)
    found = (resolution(beta_roots(rng, 30, 4, 4, v), seed=seed, level=LEVEL) for seed in range(400))
    counts = Counter(advise(each).recommendation for each in found)
    assert reproduces(counts["GO"] / 400, 400, go, 4000)
    assert reproduces(counts["NO_GO"] / 400, 400, no_go, 4000)


@pytest.mark.parametrize(
    ("v", "informative", "advice"),
    [
        (0.15, 30, ("UNDECIDED", 90)),
        (0.1, 30, ("UNDECIDED", None)),
        (0.5, 6, ("NOT_TESTABLE", 20)),
        (0.5, 10, ("GO", None)),
    ],
)
def test_how_many_more_problems(v, informative, advice):
    found = advise(Resolution(0.5, 0.03, v, 0.4, (v - 0.0999, v + 0.0999), 30, informative, 0, None))
    assert (found.recommendation, found.more_problems) == advice  # half the interval's width takes four times as many


def test_the_command_its_screen_and_the_python_call_agree(tmp_path):
    here = Folder(tmp_path)
    result, screen = here.json(*SIMULATED), here(*SIMULATED).stdout
    deciding = result["profile"][1]
    assert (deciding["depth"], deciding["problems"]) == (result["deciding_depth"], 30)
    assert result["bound"] == pytest.approx(3 / 7**0.5 * max(deciding["sigma2"], 0) ** 0.5)
    assert result["tokens"] == sum(
        pd.read_parquet(p).generated.sum() for p in tmp_path.glob("checkups/runs/*/rollouts/*/*/*")
    )
    assert (tmp_path / result["figure"]).read_bytes().startswith(b"\x89PNG")
    assert len(screen.splitlines()) <= 24
    assert all(part in screen for part in (result["recommendation"], "SIMULATED", "pass@4", "at most", "tokens on 30"))
    called = harness.checkup("sim", "arithmetic", engine="simulated", out=tmp_path / "elsewhere").to_dict()
    assert called | {"figure": None} == result | {"figure": None}


def test_more_problems_add_to_what_was_sampled(tmp_path):
    here = Folder(tmp_path)
    smaller = here.json(*SIMULATED)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("checkups/runs/*/rollouts/*/*/*")}
    assert here.json(*SIMULATED, "--problems", 40)["problems"] == 40
    after = {path: path.stat().st_mtime_ns for path in tmp_path.glob("checkups/runs/*/rollouts/*/*/*")}
    assert before.items() < after.items()
    assert len(after) == len(before) + 2
    assert here.json(*SIMULATED) == smaller
    assert sorted(json.loads(saved)["problems"] for saved in here.files("checkups/*.json").values()) == [30, 40]
    assert len(set(here.files("checkups/*.png").values())) == 2


def test_the_next_command_asks_for_no_more_problems_than_there_are(tmp_path):
    (tmp_path / "quiz.csv").write_text("question,answer\n" + "".join(f"Q{n}?,{n}\n" for n in range(7)))
    command = ["checkup", "--model", "m", "--benchmark", "quiz.csv", "--checker", "integer", "--engine", "simulated"]
    assert Folder(tmp_path)(*command, "--problems", 5).stdout.endswith("with --problems 7\n")
    assert Folder(tmp_path)(*command, "--problems", 7).stdout.endswith("with a larger benchmark\n")


def test_too_few_problems_give_no_bound(tmp_path):
    screen = " ".join(Folder(tmp_path)(*SIMULATED, "--problems", 5).stdout.split())
    assert "this checkup has only 5 problems in all" in screen
    assert "would be enough to measure it" in screen
    assert "Keeping the best" not in screen


def test_running_out_of_tokens_is_not_called_difficulty(tmp_path):
    result = Folder(tmp_path).json(*SIMULATED, "--max-tokens", 8)
    assert (result["recommendation"], result["bound"]) == ("NOT_TESTABLE", None)
    assert result["reasons"][1:] == ["100% of chains ran out of tokens and count as wrong. Raise --max-tokens."]


def test_one_path_is_a_file_and_a_short_copy_is_named_as_a_subset(tmp_path, capsys):
    (tmp_path / "a.csv").write_text("problem,answer\n" + "".join(f"Q{n},{n}\n" for n in range(30)))
    result = harness.checkup("sim", "aime", engine="simulated", path=str(tmp_path / "a.csv"), problems=2, out=tmp_path)
    subset = "a subset of aime: 30 problems, where the benchmark has 60"
    assert subset in capsys.readouterr().err
    assert result.benchmark == f"aime ({subset})"


def test_any_change_to_the_tests_starts_a_new_checkup(tmp_path):
    tokenizer = AutoTokenizer.from_pretrained(INSTRUCT)

    def figure(url, hidden, public):
        gold, shown = ({"tests": [{"input": "x" * 300, "output": output}]} for output in (hidden, public))
        rows = [{"question": question, "answer": gold, "public_tests": shown} for question in "ab"]
        (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return harness.checkup(INSTRUCT, tmp_path / "t.jsonl", checker="code", server=url, out=tmp_path).figure

    with faulty_server(lambda body: (200, choice(body, [tokenizer.eos_token_id])), context=8192) as url:
        assert len({figure(url, *outputs) for outputs in ("11", "21", "12", "11")}) == 3


@pytest.mark.parametrize(("gold", "fault"), [("7", "too easy"), ("8", "too hard")])
def test_a_benchmark_that_is_too_easy_or_too_hard_is_named(tmp_path, gold, fault):
    (tmp_path / "mine.csv").write_text("Task;Truth\n" + "".join(f"Q{n};{gold}\n" for n in range(12)))
    tokenizer = AutoTokenizer.from_pretrained(INSTRUCT)
    reply = [*tokenizer.encode("\nAnswer: 7"), tokenizer.eos_token_id]

    def always_seven(body):
        if body["max_tokens"] < len(reply):
            return 200, choice(body, reply[:1] * body["max_tokens"], "length")
        return 200, choice(body, reply)

    with faulty_server(always_seven, context=8192) as url:
        options = "--column", "question=Task", "--column", "answer=Truth", "--checker", "integer", "--server", url
        result = Folder(tmp_path).json("checkup", "--model", INSTRUCT, "--benchmark", "mine.csv", *options)
    assert (result["recommendation"], result["problems"]) == ("NOT_TESTABLE", 12)
    assert fault in result["reasons"][1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--benchmark", "arithmatic"), "did you mean arithmetic?"),
        (("--benchmark", "none.csv"), "there is no file"),
        (("--temperature", "0"), "temperature: must be greater than 0"),
        (("--column", "question"), "FIELD=HEADING"),
        (("--problems", "0"), "at least 2"),
    ],
)
def test_bad_options(tmp_path, options, message):
    assert message in Folder(tmp_path)(*SIMULATED, *options, code=2).stderr


def test_v_of_a_data_frame():
    frame = pd.read_csv(REFERENCES / "rollouts.csv")
    assert harness.profile(frame).v.tolist() == pytest.approx([row["v"] for row in R["profile"]], abs=1e-9)
    with pytest.raises(harness.HarnessError, match="row 5: correct is empty"):
        harness.profile(frame.assign(correct=frame.correct.mask(frame.index == 5)))


@pytest.mark.slow
def test_a_checkup_of_a_real_model(tmp_path):
    result = Folder(tmp_path).json("checkup", "--model", INSTRUCT, "--benchmark", "arithmetic", "--problems", 2)
    assert result["recommendation"] == "NOT_TESTABLE"
    assert 8 <= result["deciding_depth"] <= 10  # of about 36 tokens
    assert 0 < result["profile"][0]["p"] < 1


@pytest.mark.vllm
@pytest.mark.slow
def test_twenty_math500_problems_go_through_vllm_and_the_checker(tmp_path):
    plan = f"""
        seed: 1
        engine: vllm
        models: [{{source: {INSTRUCT}, prompt: few_shot}}]
        benchmarks: [{{source: MATH-500, path: {shared_file("benchmarks/math500.jsonl")}}}]
        sampling: {{max_tokens: 96}}
        problems: {{oracle: 20}}
        oracle: {{roots: 2, continuations: 2}}
        criteria: {{c: {{depth: 16}}}}
    """
    study = Folder(tmp_path, plan)
    study("lock")
    result = study.process(HARNESS, "run", "--criterion", "c", "--json")
    assert json.loads(result.stdout).get("verdict") == "NOT_TESTABLE", result.stderr
    grades = pd.concat(map(pd.read_parquet, tmp_path.glob("runs/*/grades/*/*/*")))
    assert grades.problem.nunique() == 20
    assert grades.correct.notna().all()
    assert grades.answer.notna().sum() >= 10
    study("audit")
