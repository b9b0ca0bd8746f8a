import pytest
from hypothesis import given
from hypothesis import strategies as st

from sampling.chains import Chains
from sampling.depths import Depth
from sampling.engines.protocol import Completion, SamplingParams
from sampling.steps import SEGMENTATIONS, Tally
from sampling.tree import tree

CODE = '''Plan.

```python
import sys
# a comment (
class Solution:
    def f(self, a,
          b):
        s = """(
def not_one():
"""
        def inner(): return ")"
        return a + \\
            b

    @cache
    def g(self):
        pass
```
Done.'''


@pytest.mark.parametrize(
    ("rule", "text", "starts"),
    [
        ("newline", "a\n\n \nb\nc", ["a", "b", "c"]),
        ("blank_line", "\n\na\nb\n\n\n\nc\n\n", ["a\nb", "c"]),
        ("paragraph", "## H\n\nSo:\n\n$$\nx\n\ny\n$$\n\nb \\[\n\nz\\]\n\nc", ["## H", "b ", "c"]),
        (
            "statement",
            CODE,
            ["Plan", "```", "# a", "def f", "s =", "def inner", "return a", "@cache", "def g", "pass", "```"],
        ),
        ("function", CODE, ["Plan", "```python", "@cache", "Done"]),
    ],
)
def test_where_each_rule_splits(rule, text, starts):
    steps = SEGMENTATIONS[rule].split(text)
    assert [step[: len(start)] for step, start in zip(steps, starts, strict=True)] == starts


PIECES = ["a", " ", "    ", "\n", "\n\n", "```", "def f():", "(", ")", '"""', "'", "#", ":", "$$", "\\[", "\\]", "\\"]


@pytest.mark.parametrize("rule", SEGMENTATIONS)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join), st.booleans())
def test_no_rule_takes_a_boundary_back_or_loses_text(rule, text, fenced):
    if fenced:
        text = "```python\n" + text
    rule = SEGMENTATIONS[rule]
    final = list(rule.boundaries(text))
    tally = Tally(rule.scanner())
    for end in range(len(text)):
        early = list(rule.boundaries(text[:end]))
        assert early == final[: len(early)]
        assert (tally.steps, tally.after(text[end:]).steps) == (len(early), len(final))
        tally = tally.after(text[end])
    assert "".join("".join(rule.split(text)).split()) == "".join(text.split())


class Script:
    """A policy that always writes the same tokens, and stops as an engine does."""

    def __init__(self, *pieces):
        self.pieces = ["", *pieces]

    def decode(self, tokens):
        return "".join(self.pieces[token] for token in tokens)

    def complete(self, request):
        tokens = ()
        for token in [*range(len(request.prefix) + 1, len(self.pieces)), 0][: request.max_tokens]:
            tokens += (token,)
            if token == 0 or any(stop in self.decode(tokens) for stop in request.params.stop):
                return Completion(tokens, "stop")
        return Completion(tokens, "length")

    def trunk(self, segmentation, *depths):
        chains = Chains((), 0, 99, SamplingParams(stop_token_ids=(0,)), self)
        job = tree(chains, [Depth.parse(depth).goal(segmentation, 10) for depth in depths], 1, 1)
        requests = next(job)
        with pytest.raises(StopIteration):
            while True:
                requests = job.send([self.complete(request) for request in requests])
        return chains.rollouts[0]


SCRIPT = Script("a", ".\n\nb", "c", "\n", "\n", "d", ".\n", "\ne", "f", "\n\n", "g")


def test_a_boundary_inside_a_token_keeps_that_token_whole():
    trunk = SCRIPT.trunk("blank_line", "1 step", "2 steps", "3 steps", "4", "25%")
    assert trunk.cuts == (2, 5, 8, 4, 3)
    assert (len(trunk.chain), trunk.finish) == (8, "cut")


def test_a_trunk_stops_at_its_last_step_or_at_its_end():
    assert SCRIPT.trunk("newline", "2 steps").generated == 4
    assert SCRIPT.trunk("3 tokens", "1 step", "2 steps").cuts == (3, 6)
    ended = SCRIPT.trunk("blank_line", "1 step", "9 steps")
    assert (ended.cuts, ended.finish) == ((2, 12), "stop")
