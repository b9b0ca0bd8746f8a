"""Responses to grade: real ones where $HARNESS_TEST_DATA has them, else generated ones."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from random import Random

from benchmarks.speed.studies import ROOT

_OF_A_TREE = 8 * 8 * 3
_FORMS = (
    "{a}",
    r"\frac{{{a}}}{{{b}}}",
    r"{a}\sqrt{{{b}}}",
    r"\left({a}, \frac{{\pi}}{{{b}}}\right)",
    "x^2 + {a}x - {b}",
)
_WRONG_ANSWERS = 30


@dataclass(frozen=True, slots=True)
class Answers:
    source: str
    problems: list[tuple[str, list[str]]]  # each gold with its responses


def of_trees() -> Answers:
    """Return as many responses to a problem as R = m = 8 gives at three depths.

    The real ones are independent samples, and so more varied than a tree's.
    """
    real = _real("search_and_learn_n256.jsonl", "answer", _OF_A_TREE)
    return Answers("real Llama-3.2-1B-Instruct outputs on MATH-500", real) if real else _generated(5, _OF_A_TREE)


def of_pools() -> Answers:
    real = _real("scored.jsonl", "gold", 8)
    return Answers("real Qwen2.5-Math outputs on MATH", real) if real else _generated(65, 8)


def _real(name: str, gold: str, most: int) -> list[tuple[str, list[str]]]:
    path = Path(os.environ.get("HARNESS_TEST_DATA") or ROOT.parent / "shared" / "data", "best_of_n", name)
    rows = map(json.loads, path.read_text().splitlines()) if path.is_file() else ()
    return [(row[gold], row["completions"][:most]) for row in rows]


def _generated(problems: int, each: int) -> Answers:
    """Make up responses. Half are right, and the others spread over a few common and many rare mistakes."""
    rng = Random(each)
    found = []
    for number in range(problems):
        form = _FORMS[number % len(_FORMS)]
        answers = [form.format(a=a, b=rng.choice((2, 3, 5, 7))) for a in rng.sample(range(2, 999), 1 + _WRONG_ANSWERS)]
        odds = [1 / rank for rank in range(1, 1 + _WRONG_ANSWERS)]
        found.append((answers[0], [_solution(a, rng) for a in rng.choices(answers, [sum(odds), *odds], k=each)]))
    return Answers("generated solutions", found)


def _solution(answer: str, rng: Random) -> str:
    terms = [(rng.randrange(99), rng.randrange(99)) for _ in range(12)]
    steps = "".join(f"Next we add the two terms, which gives ${a} + {b} = {a + b}$.\n\n" for a, b in terms)
    return f"{steps}Therefore, the answer is $\\boxed{{{answer}}}$."
