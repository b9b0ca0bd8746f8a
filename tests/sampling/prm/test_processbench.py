import pytest

from sampling.errors import SetupError
from sampling.scorers.prm.processbench import processbench_f1
from sampling.scorers.protocol import StepScores


class Literal:
    """Each step spells its own score."""

    def score(self, solutions):
        return [StepScores(tuple(map(float, solution.steps)), 1, False) for solution in solutions]


def row(name, label, *steps):
    return {"id": name, "problem": "p", "steps": list(steps), "label": label}


ROWS = [
    row("gsm8k-0", 1, ".9", ".1", ".1"),  # found
    row("gsm8k-1", 1, ".4", ".1"),  # too early
    row("gsm8k-2", 0, ".9"),  # missed
    row("gsm8k-3", 0, ".6", ".1"),  # too late
    row("gsm8k-4", -1, ".5"),  # the threshold itself counts as correct
    row("omni-math-0", 2, ".9", " ", ".2\n"),  # the blank step keeps its place
    row("omni-math-1", -1, ".9"),
    row("omni-math-2", -1, ".3"),
]


def test_against_a_case_worked_out_in_full():
    result = processbench_f1(Literal(), ROWS)
    assert {name: split.f1 for name, split in result.splits.items()} == pytest.approx(
        {"gsm8k": 2 * 25 * 100 / 125, "omni-math": 2 * 100 * 50 / 150}
    )
    assert (result.mean_f1, result.reason) == (pytest.approx(160 / 3), None)


def test_an_undefined_split_leaves_the_mean_undefined():
    result = processbench_f1(Literal(), [*ROWS, row("math-0", -1)])
    assert (result.splits["math"].f1, result.mean_f1) == (None, None)
    assert result.reason == "math has no solution with an error"
    assert processbench_f1(Literal(), []).reason == "there are no rows"


def test_a_prm_that_is_always_wrong_scores_zero():
    assert processbench_f1(Literal(), [row("a-0", 0, ".9"), row("a-1", -1, ".1")]).mean_f1 == 0


@pytest.mark.parametrize(
    "bad", [{"id": "a-0"}, row("a", -1), row("a-0", 1, ".5"), row("a-0", "0", ".5"), row("a-0", 0, 3)]
)
def test_a_malformed_row_is_named(bad):
    with pytest.raises(SetupError, match="row 2"):
        processbench_f1(Literal(), [ROWS[0], bad])
