"""The speed benchmark's own logic. Nothing here depends on how long anything takes."""

import re

import pytest

from benchmarks.speed import gpu, math_answers
from benchmarks.speed.baselines import plain_math_verify
from benchmarks.speed.clock import Seconds
from benchmarks.speed.rows import speedup
from benchmarks.speed.table import markdown
from sampling.checkers.catalogue import open_checker


@pytest.mark.parametrize(("theirs", "cells"), [(10, "5 times | 8 times | yes"), (9.8, "4.9 times | 8 times | NO")])
def test_wall_time_decides_whether_a_target_is_met(theirs, cells):
    row = speedup("work", "baseline", 5, Seconds(wall=2, cpu=1), Seconds(wall=theirs, cpu=8), "sizes")
    assert markdown([row]).splitlines()[-1] == f"| work | baseline | at least 5 times | {cells} | sizes |"


def test_without_real_outputs_the_answers_are_generated_and_say_so(tmp_path, monkeypatch):
    monkeypatch.setenv("HARNESS_TEST_DATA", str(tmp_path))
    answers, checker = math_answers.of_pools(), open_checker("math")
    assert "generated" in answers.source
    grades = [grade.correct for problem in answers.problems[:5] for grade in checker.grade(*problem)]
    checker.close()
    assert grades == [grade for problem in answers.problems[:5] for grade in plain_math_verify.grade(*problem)]
    assert set(grades) == {True, False}


def test_the_gpu_measurement_runs_on_a_tiny_model(tmp_path):
    shape = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "vocab_size": 256}
    row = gpu.against_bandwidth(tmp_path, shape | {"num_attention_heads": 2, "num_key_value_heads": 1}, "float32", 4)
    assert re.search(r"float32; 64 continuations of 4 tokens; [\d,]+ tokens a second", row.detail)
