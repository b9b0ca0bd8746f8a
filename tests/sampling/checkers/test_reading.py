"""Conventions that all checkers share, and the checkers that need no worker. The cases are model-labelled."""

import time

import pytest

from sampling.checkers.catalogue import open_checker
from sampling.errors import SetupError

FORMS = {
    "integer": ("Answer: {}", "1", "2"),
    "math": (r"So $\boxed{{{}}}$.", "1", "2"),
    "choice": ("The answer is ({}).", "A", "B"),
    "code": ("```python\n{}\n```", "print(1)", "print(2)"),
}


@pytest.mark.parametrize("name", FORMS)
@pytest.mark.parametrize(
    ("layout", "answered"),
    [
        ("{other}\nNo.\n{right}", True),
        ("<think>{right}", False),
        ("<think>{right}</think>", False),
        ("<think>{other}</think>\n{right}", True),
        ("{other}\n</think>\n{right}", True),
        ("<think>a</think>{right}\n<think>wait", False),
        ("<think>{other}\nQuestion: why?\n</think>\n{right}", True),
        ("<think>a</think>\n{right}\n\nQuestion: more?\n<think>b</think>\n{other}", True),
        ("{right}\n\nQ: more?\n{other}", True),
        ("{right}\n\n**Problem 2:** more?\n{other}", True),
        ("{right}\n\n### Question\nmore?\n{other}", True),
        ("{right}\nHuman: more?\n{other}", True),
        ("{right}<|endoftext|>{other}", True),
        ("Let me restate it.\nProblem: add them.\n{right}", True),
        ("Question: add them.\n{right}\nQuestion: more?\n{other}", True),
        ("I do not know.\n\nQuestion: more?\n{right}", False),
        ("{other}\nProblem: this leaves out the ends.\n{right}", True),
        ("{other}\n\n**Problem:** two cases overlap.\n\n{right}", True),
        ("{other}\nProblem: I forgot one. Let me redo it.\nSolution: add it.\n{right}", True),
        ("{other}\nQuestion: did I count the ends?\n{right}", True),
        ("{right}\n\nProblem: Find the next prime.\n{other}", True),
        ("{right}\nProblem: It takes 3 days to dig one. How long do two take?\n{other}", True),
        ("{right}\nProblem: The square of 9.\nSolution:\n{other}", True),
    ],
)
def test_the_part_that_counts(name, layout, answered, request):
    form, right, other = FORMS[name]
    response = layout.format(right=form.format(right), other=form.format(other))
    assert request.getfixturevalue(f"{name}_checker").answers([response]) == [right if answered else None]


@pytest.mark.parametrize("name", FORMS)
def test_extraction_is_linear(name, request):
    checker = request.getfixturevalue(f"{name}_checker")
    units = [*" \n{}$1*`(a", r"\boxed{", r"\boxed{1},", "\\[", "1,", "answer is ", "answer: a b ", "\nQ:", "```\n"]
    for unit in [
        *units,
        "<think>",
        "</think>\nQ:<think>",
        "\n####",
        "\n#",
        "\\boxed ",
        "\nProblem: x",
        "if answer would be B ",
    ]:
        for start in ("", "The answer is "):
            started = time.process_time()
            checker.answers([start + unit * (100_000 // len(unit))])
            assert time.process_time() - started < 10, unit  # a stall takes minutes at this size


@pytest.mark.parametrize(
    ("response", "letter"),
    [
        ("(b)", "B"),
        ("**C.**", "C"),
        ("C) 42 joules", "C"),
        ("It must be the heavier one.\n\nD", "D"),
        ("The answer is: **(J)** 5 m", "J"),
        ("The correct option is B.", "B"),
        ("The answer is option (d)", "D"),
        (r"\boxed{\textbf{(E) } 12}", "E"),
        ("Answer:\n\nA", "A"),
        ("**Final Answer**\nB", "B"),
        ("Answer: $A$", "A"),
        ("The answer is A because it is lighter.", "A"),
        ("The answer is a bit subtle.", None),
        ("Answer: A catalyst lowers the barrier.", None),
        ("Answer: I think it is unclear.", None),
        ("Answer: E. coli grows faster.", None),
        ("The answer is B. The answer is a consequence of symmetry.", "B"),
        ("The answer is (B), and (C) is a trap.", "B"),
        ("The answer is (B). Answer C is wrong.", "B"),
        ("The answer is B. A common wrong answer is C.", "B"),
        ("The answer is not A.", None),
        ("The answer is A or B.", None),
        ("Therefore, option C is correct.", "C"),
        ("The answer is (A). Wait, that is wrong. Option C is the correct answer.", "C"),
        ("A catalyst does nothing here.", None),
        ("Answer: I think it is C", "C"),
        ("Answer: I believe it's probably (b).", "B"),
        ("Answer: I think it is a base.", None),
        ("The answer is B. Hmm, actually it should be D", "D"),
        ("Answer: B\nWait, it must be (D) as the spin flips.", "D"),
        ("The answer is B. No, it's A.", "A"),
        ("The answer is B. Actually it is C that binds the proton.", "B"),
        ("The answer is B. Actually, it is not C.", "B"),
        ("The answer is C. If it were heavier, the answer would be B.", "C"),
        ("Answer: C\nWith friction the answer would be B.", "C"),
        ("Option C is correct. The answer would be B if it were heavier.", "C"),
        ("If it were heavier, the answer would be B.", None),
        ("If we take the gas as ideal, the answer would be B.", "B"),
        ("The answer is C. That ignores spin, so the answer would be B.", "B"),
        ("", None),
    ],
)
def test_choice(choice_checker, response, letter):
    assert choice_checker.answers([response]) == [letter]


@pytest.mark.parametrize("name", ["integer", "math", "choice"])
@pytest.mark.parametrize(
    ("between", "runs_on"),
    [
        (" Question: What is 5 times 6? ", True),
        (" **Problem 2:** Find the next prime. ", True),
        (" Now back to the Question: what is asked? ", False),
        (" Problem: that counts one twice. ", False),
    ],
)
def test_a_heading_on_the_line_of_the_answer(name, between, runs_on, request):
    form, first, second = FORMS[name]
    response = form.format(first) + between + form.format(second)
    assert request.getfixturevalue(f"{name}_checker").answers([response]) == [first if runs_on else second]


@pytest.mark.parametrize("space", ["\u00a0", "\u202f"])
@pytest.mark.parametrize(("name", "answer"), [("integer", "25"), ("math", "25"), ("choice", "B")])
def test_no_break_spaces(name, answer, space, request):
    response = f"The answer is {answer}.\nI checked it 2 times.".replace(" ", space)
    assert request.getfixturevalue(f"{name}_checker").answers([response]) == [answer]


def test_integer(integer_checker):
    grades = integer_checker.grade("025", ["Answer: 25", "Answer: 1,025", "Answer: 25.5", "25"])
    assert [grade.correct for grade in grades] == [True, False, False, False]
    assert integer_checker.pool([grade.answer for grade in grades] + ["25"]) == [0, 1, None, None, 0]


@pytest.mark.parametrize(
    ("name", "gold"), [("integer", "1/2"), ("choice", "K"), ("code", '{"tests": []}'), ("code", "[")]
)
def test_malformed_gold(name, gold, request):
    checker = request.getfixturevalue(f"{name}_checker")
    with pytest.raises(ValueError, match="; "):
        checker.validate_gold(gold)
    assert checker.grade(gold, ["Answer: 1"])[0].correct is None


def test_unknown_checker():
    with pytest.raises(SetupError, match="integer, math, choice, code"):
        open_checker("essay")
