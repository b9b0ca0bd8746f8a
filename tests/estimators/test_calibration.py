import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.calibration import SETTINGS, measure

QUICK = {
    "Profile, V = 0.2": 400,
    "Checkup, V = 0": 200,
    "Checkup, V = 0.2": 200,
    "Pruning, V = 0": 10,
    "Pruning, V = 0.2": 10,
    "(a) 10 models, effect 0": 80,
    "(a) 8 models, effect 1": 60,
    "(b) Delta 0": 30,
    "(b) Delta -0.1": 30,
    "(c) logit SD 7": 10,
    "(c) V = 0.02 and 0.5": 15,
    "Mixed model": 25,
    "CR2": 200,
}


@pytest.mark.parametrize(("name", "replicates"), QUICK.items())
def test_targets_are_reproduced(name, replicates):
    assert [reading for reading in measure(SETTINGS[name], replicates) if not reading.within] == []


def test_a_wrong_target_is_missed():
    wrong = replace(SETTINGS["Profile, V = 0.2"], targets={"mean v": 0.3, "SD v": 0.1, "95% interval covers": 0.5})
    assert [reading.within for reading in measure(wrong, 50)] == [False] * 3


def command(*arguments):
    line = [sys.executable, "-m", "benchmarks.calibration", *arguments]
    return subprocess.run(line, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=False)


def test_the_command_gives_the_same_figure_on_two_processes():
    (expected,) = measure(SETTINGS["CR2"], 40)
    done = command("--only", "CR2", "--share", "0.01", "--processes", "2")
    assert f"| 4.2% | {expected.measured:.1%} | 10.1% | 40 | yes |" in done.stdout
    assert done.returncode == 0


def test_the_command_refuses_an_unknown_setting():
    done = command("--only", "nothing")
    assert done.returncode == 2
    assert "the names are: Profile" in done.stderr
