"""Grading of programs, and the sandbox's guards, tried only on files and a listener made here."""

import json
import socket

import pytest

from sampling.checkers.catalogue import open_checker
from sampling.checkers.code.checker import CodeChecker
from sampling.checkers.code.outputs import same_output
from sampling.checkers.code.sandbox import Limits
from sampling.checkers.worker import Worker, WorkerError
from sampling.errors import SetupError


def suite(output, given="", **more):
    return json.dumps({"tests": [{"input": given, "output": output}], **more})


def grade(checker, program, output, given="", **more):
    return checker.grade(suite(output, given, **more), [f"```python\n{program}\n```"])[0]


@pytest.fixture(scope="module")
def tight():
    return CodeChecker(limits=Limits(cpu_seconds=1, memory_bytes=256 << 20, output_bytes=1000, threads=4))


@pytest.mark.parametrize(
    "program",
    [
        "print(open(0).read())",
        "print(open('/dev/stdin').read())",
        "import os\nos.write(1, os.read(0, os.fstat(0).st_size))",
        "print(7)\nexit()",
        "out = open(1, 'w')\nout.write('7')",
        "print('noise', file=sys.stderr)\nprint(pow(7, 1, 10))",
        "from __future__ import annotations\nprint(Counter([1] * 7)[1])",
        "import numpy as np\nprint(np.ones(7, int).sum())",
        "import threading\nthreading.stack_size(1 << 28)\nthreading.Thread(target=lambda: print(7)).start()",
        "@cache\ndef f(n):\n    return n and f(n - 1)\nprint(f(20000) + 7)",
        "print(str(7 * 10**5000)[0])",
    ],
)
def test_contest_idioms(code_checker, program):
    assert grade(code_checker, program, "7\n", "7\n").reason == "passed every test"


@pytest.mark.parametrize(
    ("program", "fault"),
    [
        ("while True: pass", "time limit"),
        ("import time\ntime.sleep(20)", "time limit"),
        ("x = bytearray(400 << 20)", "memory limit"),
        ("print(' ' * 5000)", "output limit"),
        ("sys.exit(1)", "runtime error"),
        ("import threading as t\nfor _ in range(8): t.Timer(0.8, int).start()", "thread limit"),
    ],
)
def test_a_program_over_a_cap_is_wrong(tight, program, fault):
    result = grade(tight, f"print(7, flush=True)\n{program}", "7")
    assert (result.correct, result.reason) == (False, f"{fault} on test 1")


def test_a_method_may_print_and_return_a_tuple(code_checker):
    program = "class Solution:\n def f(self, a, b):\n  print(a)\n  return b, a\nif __name__ == '__main__':\n input()"
    assert grade(code_checker, program, '["x", 1]', '1\n"x"\n', fn_name="f").correct is True
    assert grade(code_checker, "print(1)\nexit()", "1", "1", fn_name="f").correct is False


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [
        ("1 2\n3\n", "1 2 \r\n3\n\n", True),
        ("1 2", "1\n2", False),
        ("0.5 x", "0.5000004 x", True),
        ("0.5", "0.500002", False),
        ("0.5", "nan", False),
        ("2", "2.0", False),
        ("2.0", "2", True),
        ("1000000.5", "1000001.4", False),
        ("1000000.5", "1000000.5000009", True),
        ("123456789012.5", "123456789012.50002", True),
        ("1000000000000000001", "1e18", False),
        ("0110", "110", False),
        ("Yes", "YES", False),
        ("# #", "#  #", False),
    ],
)
def test_printed_output(expected, actual, same):
    assert same_output(expected, actual, returned=False) is same


def test_returned_integers_are_exact():
    assert not same_output("[1000000000]", "[1000000001]", returned=True)


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [
        ("true", "1", False),
        ("[0, 1]", "[false, true]", False),
        ('{"a": 1.0}', '{"a": true}', False),
        ("5", "5.0", False),
        ("[5.0, true, null]", "[5, true, null]", True),
    ],
)
def test_returned_values_keep_their_kind(expected, actual, same):
    assert same_output(expected, actual, returned=True) is same


def test_a_whole_number_may_be_a_float_only_among_floats(code_checker):
    def halves(*pairs):
        return json.dumps({"tests": [{"input": given, "output": half} for given, half in pairs]})

    divides, floors = (f"print(int(input()) {sign} 2)" for sign in ("/", "//"))
    golds = halves(("10", "5")), halves(("10", "5"), ("3", "1.5"))
    assert [code_checker.grade(gold, [f"```\n{divides}\n```"])[0].correct for gold in golds] == [False, True]
    assert code_checker.pool([divides, floors], golds[0]) == [0, 1]


def attempt(checker, action):
    program = f"import os, socket\ntry:\n    {action}\n    print('done')\nexcept OSError:\n    print('refused')"
    return "refused" if grade(checker, program, "refused").correct else grade(checker, program, "done").reason


def test_files_and_network_are_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PLANTED", "1")
    (tmp_path / "planted").write_text("1")
    confined = open_checker("code")
    unconfined = open_checker("code", unsafe_no_sandbox=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for action in (
            f"open('{tmp_path}/planted').read()",
            f"open('{tmp_path}/written', 'w').close()",
            f"socket.create_connection({listener.getsockname()}, 1)",
        ):
            assert attempt(confined, action) == "refused"
            assert attempt(unconfined, action) == "passed every test"  # so the refusal is the sandbox's
    assert grade(
        confined, "import os\nprint('PLANTED' in os.environ, os.path.exists('planted'))", "False False"
    ).correct


def test_no_process_can_be_started(code_checker):
    assert attempt(code_checker, "os.fork() or os._exit(0)") == "refused"


def test_expected_outputs_are_never_sent_in(code_checker, monkeypatch):
    sent = []
    ask = Worker.ask
    monkeypatch.setattr(Worker, "ask", lambda self, job, seconds: sent.append(job) or ask(self, job, seconds))
    assert grade(code_checker, "print(1)", "planted output", "planted input").correct is False
    assert "planted input" in str(sent)
    assert "planted output" not in str(sent)


def test_a_broken_sandbox_is_a_failure_and_is_not_remembered(code_checker, monkeypatch):
    def broken(*_):
        raise WorkerError("broken")

    with monkeypatch.context() as patch:
        patch.setattr(Worker, "ask", broken)
        assert grade(code_checker, "print(41)", "41").correct is None
    assert grade(code_checker, "print(41)", "41").correct is True


@pytest.mark.parametrize("installed", [False, True])
def test_without_a_working_bubblewrap(installed, tmp_path, monkeypatch):
    if installed:
        (tmp_path / "bwrap").write_text("#!/bin/sh\necho no namespaces >&2\nexit 1\n")
        (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SetupError, match=r"install bubblewrap.*--unsafe-no-sandbox"):
        open_checker("code")


def test_pool_goes_by_behaviour_and_ignores_the_labels(code_checker):
    programs = ["print(3)", "print(int(input()) * 2)", None, "1 / 0", "print(4)", "print(3)"]
    assert code_checker.pool(programs, suite("9", "2")) == [0, 1, None, None, 1, 0]
    assert code_checker.pool(programs) == [None] * 6


@pytest.mark.parametrize(
    ("response", "program"),
    [
        ("1. Run:\n   ```py\n   x = 1\n   ```\nDone.", "x = 1"),
        ("```\r\nx = 1\r\n```", "x = 1"),
        ("Here: ```python\nx = 1```", "x = 1"),
        ("```python\nQ: int = 1\nQ: int = 2\n```", "Q: int = 1\nQ: int = 2"),
        ("```python\nx = 1", None),
        ("x = 1", None),
    ],
)
def test_fences(code_checker, response, program):
    assert code_checker.answers([response]) == [program]
