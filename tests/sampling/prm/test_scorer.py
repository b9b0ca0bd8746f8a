"""The cache and the overflow rules, on a backend whose score is a digest of all that it has read."""

from zlib import crc32

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sampling.errors import EngineError
from sampling.scorers.prm.passes import Fitter
from sampling.scorers.prm.scorer import CachingPrm
from sampling.scorers.protocol import Solution, StepScores


def value(text):
    return crc32(text.encode()) / 2**32


class Letters:
    def opening(self, question):
        return tuple(f"{question}:".encode())

    def step(self, text, number, first):
        return tuple(f"{text};".encode())


class Digests:
    def __init__(self):
        self.provenance = {}
        self.computed_tokens = 0
        self.inputs = []

    def read(self, queries):
        texts = [bytes(query.tokens).decode() for query in queries]
        self.inputs += texts
        self.computed_tokens += sum(map(len, texts))
        return [[value(text[: at + 1]) for at in query.positions] for text, query in zip(texts, queries, strict=True)]


def scorer(context=100, overflow="cut", **options):
    backend = Digests()
    return CachingPrm(Fitter(Letters(), context=context, overflow=overflow, causal=True), backend, **options), backend


def test_each_prefix_is_scored_once_and_charged_every_time():
    prm, backend = scorer()
    short = Solution("q", ("a",))
    full = Solution("q", ("a", "b"))
    first = prm.score([short, full, full, Solution("q", ())])
    assert [result.tokens for result in first] == [4, 6, 6, 0]
    assert first[3] == StepScores((), 0, False)
    assert prm.score([full, short]) == [first[1], first[0]]
    assert (backend.inputs, prm.computed_tokens) == (["q:a;b;"], 6)


def test_the_cache_drops_what_was_used_longest_ago():
    prm, backend = scorer(cached_steps=2)
    for step in "abacab":
        prm.score([Solution("q", (step,))])
    assert backend.inputs == ["q:a;", "q:b;", "q:c;", "q:b;"]
    assert len(prm.score([Solution("q", tuple("wxyz"))])[0].scores) == 4


@pytest.mark.parametrize(
    ("overflow", "question", "steps", "inputs", "tokens"),
    [
        ("cut", "q", "a b ccc d", ["q:a;", "q:a;b;"], 6),
        ("window", "q", "a b ccc d", ["q:a;", "q:a;b;", "q:b;ccc;", "q:ccc;d;"], 22),
        ("cut", "q", "abcdefg h", [], 0),
        ("window", "q", "abcdefg h i", ["q:cdefg;", "q:h;", "q:h;i;"], 14),
        *[(rule, "1234567", "a b", [], 0) for rule in ("cut", "window")],
    ],
)
def test_overflow_rules(overflow, question, steps, inputs, tokens):
    expected = StepScores(tuple(map(value, inputs)), tokens, overflowed=True)
    assert scorer(8, overflow)[0].score([Solution(question, tuple(steps.split()))]) == [expected]


def test_an_exact_fit_does_not_overflow():
    assert scorer(8)[0].score([Solution("q", ("abcde",))]) == [StepScores((value("q:abcde;"),), 8, False)]


@given(
    st.lists(st.lists(st.text("ab", min_size=1, max_size=7), max_size=6), max_size=5),
    st.integers(1, 16),
    st.sampled_from(["cut", "window"]),
)
def test_results_depend_on_neither_the_cache_nor_later_steps(chains, context, overflow):
    prm, backend = scorer(context, overflow, cached_steps=3)
    solutions = [Solution("q", tuple(steps)) for steps in chains]
    for solution, result in zip(solutions * 2, prm.score(solutions) + prm.score(solutions), strict=True):
        alone, shorter = (
            scorer(context, overflow)[0].score([Solution("q", steps)])[0]
            for steps in (solution.steps, solution.steps[:-1])
        )
        assert result == alone
        assert result.scores[: len(solution.steps) - 1] == shorter.scores
    assert all(len(text) <= context for text in backend.inputs)


@given(st.lists(st.text("ab", min_size=1, max_size=7), max_size=30), st.sampled_from(["last", "min", "product"]))
def test_steps_that_were_never_read_change_no_score(unread, rule):
    read = ("a", "b", "ccc")  # the last of these is already past the context
    cut, longer = scorer(8)[0].score([Solution("q", read), Solution("q", (*read, *unread))])
    assert longer.aggregated(rule) == cut.aggregated(rule) > 0


@pytest.mark.parametrize("answer", [[], [[0.5]], [[0.5] * 3], [[0.5, float("nan")]], [[0.5, float("inf")]]])
def test_a_bad_answer_is_raised_and_not_kept(answer):
    prm, backend = scorer()
    backend.read = lambda queries: answer
    with pytest.raises(EngineError):
        prm.score([Solution("q", ("a", "b"))])
    del backend.read
    assert prm.score([Solution("q", ("a",))])[0].scores == (value("q:a;"),)


@pytest.mark.parametrize("step", ["", " a", "a\n"])
def test_steps_must_be_stripped_text(step):
    with pytest.raises(ValueError, match="step 2"):
        Solution("q", ("a", step))
