import re

import pytest

from sampling.benchmarks.arithmetic import Arithmetic
from sampling.checkers.integer import IntegerChecker


@pytest.mark.parametrize(("steps", "count"), [(1, 77), (3, 2000)])
def test_problems_are_distinct_right_and_not_in_the_prompt(steps, count):
    problems = Arithmetic(steps).problems()
    prompt = Arithmetic(steps).templates().few_shot
    assert len({problem.text_hash for problem in problems}) == len(problems) == count
    assert all(int(p.gold) == sum(map(int, re.findall(r"\d", p.question))) for p in problems)
    assert not any(problem.question in prompt for problem in problems)


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("13 + 4 = 17\nAnswer: 17", "17"),
        ("**Answer:** 017.", "17"),
        ("The answer is $\\boxed{1,017}$", "1017"),
        ("Answer: 17\nQ: Start with 2.\nAnswer: 2", "17"),
        ("Answer: 17.5", None),
        ("Answer: 17 + 2", None),
        ("13 + 4 = 17", None),
    ],
)
def test_the_integer_checker_reads_the_first_stated_answer(response, answer):
    [grade] = IntegerChecker().grade("17", [response])
    assert (grade.answer, grade.correct) == (answer, answer == "17")
