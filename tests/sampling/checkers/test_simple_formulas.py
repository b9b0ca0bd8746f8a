"""What is decided without math-verify's parser, against that parser."""

from random import Random
from string import ascii_letters
from unittest.mock import patch

import pytest

from sampling.checkers.math import evaluation
from sampling.checkers.math.comparison import is_series, may_use
from sampling.checkers.math.simple import read_simple
from sampling.checkers.math.values import Number, decode, same_sample

NUMBERS = ["0", "1", "2", "3", "4", "9", "12", "0.5", "2.50", "07"]
FORMS = ["#+#", "# - #", "-#", "##", "# #", r"#\cdot #", r"# \times #", "#*#", "#/#", "(#)", "#(#)", "(#)#"]
FORMS += [r"\frac{#}{#}", r"#\frac{#}{#}", r"\sqrt{#}", r"#\sqrt{#}", "#^2", "#^{-1}", "@^@", "(#)^{@}", "@^{@-@}"]


def formula(rng, depth):
    if depth <= 0:
        return rng.choice(rng.choice([NUMBERS, NUMBERS, ["x", "n", "i", r"\pi "], ascii_letters]))
    fill = {"#": lambda: formula(rng, depth - rng.choice((1, 2))), "@": lambda: formula(rng, 0)}
    return "".join(fill[mark]() if mark in fill else mark for mark in rng.choice(FORMS))


def differs(text, cased):
    ours = decode(evaluation.evaluate(text, cased=cased))
    with patch.object(evaluation, "read_simple", return_value=None):
        theirs = decode(evaluation.evaluate(text, cased=cased))
    if (ours.state, ours.variables) != (theirs.state, theirs.variables):
        return True
    return not all(
        a == b or (isinstance(a, Number) and isinstance(b, Number) and a.exact == b.exact and same_sample(a, b))
        for a, b in zip(ours.samples, theirs.samples, strict=True)
    )


@pytest.mark.parametrize("count", [40, pytest.param(500, marks=pytest.mark.slow)])
def test_what_it_reads_has_the_value_that_the_parser_gives(count):
    rng = Random(0)
    while count:
        text, cased = formula(rng, rng.choice((1, 2, 2, 3))), rng.random() < 0.5
        if read_simple(evaluation._rewritten(text), cased=cased) is not None:
            assert not differs(text, cased), text
            count -= 1


@pytest.mark.parametrize(
    "text", [r"\frac{3\pi}{2}", "-3q^2p + 3q^2 - 1", r"\frac{1}{8} (p^3 q)", r"3\sqrt{10}", "1/2x"]
)
def test_school_algebra_never_reaches_the_parser(text):
    assert not differs(text, cased=False)
    with patch.object(evaluation, "_parse", side_effect=AssertionError):
        assert evaluation.evaluate(text)["state"] == "sampled"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "x+",
        "(x",
        "x)",
        r"\frac{d}{dx}x",
        "2e3",
        "A^T",
        "f(x)",
        r"\pi(x)",
        r"2\frac{-1}{-2}",
        "x^2^3",
        "1 or 2",
        "x_1",
    ],
)
def test_what_is_malformed_or_has_a_meaning_of_its_own_is_left_to_the_parser(text):
    assert read_simple(text, cased=False) is None


@pytest.mark.parametrize("count", [8, pytest.param(150, marks=pytest.mark.slow)])
def test_a_series_has_no_value_and_no_letter_that_its_text_lacks(count):
    rng = Random(0)
    for _ in range(count):
        operator = rng.choice([r"\sum_{j = 1}^\infty ", r"\prod_{k=1}^{3} ", r"\int ", r"\int_0^1 ", r"\sum "])
        around = rng.choice(["#", "0#", r"\frac{#}{2}", "(#)^0", "1 - #", r"\sqrt{#}", "2^{#}", "# dx"])
        text = around.replace("#", operator + formula(rng, 1))
        assert is_series(text)
        value = decode(evaluation.evaluate(text))
        if value.state != "unreadable":
            assert value.state == "symbolic", text
            assert all(may_use(text, name) for name in value.variables), text
