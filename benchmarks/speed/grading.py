"""Grading math answers, against plain math-verify on each."""

from collections.abc import Iterator
from contextlib import closing

from benchmarks.speed.baselines import plain_math_verify
from benchmarks.speed.clock import timed
from benchmarks.speed.math_answers import Answers, of_pools, of_trees
from benchmarks.speed.rows import Row, Setup, require, speedup
from sampling.checkers.catalogue import open_checker

_WARM_UP = r"\sqrt{7}x", [r"So $\boxed{\frac{x}{\sqrt{11}}}$."]
_LEAST_SAME = 0.95  # the checker mends some of math-verify's mistakes


def measure(_: Setup) -> Iterator[Row]:
    yield _compared("grading a tree's math answers", of_trees())
    yield _compared("grading pools of 8 math answers", of_pools())


def _compared(work: str, answers: Answers) -> Row:
    with closing(open_checker("math")) as checker:
        checker.grade(*_WARM_UP)
        grades, ours = timed(lambda: [g.correct for problem in answers.problems for g in checker.grade(*problem)])
    plain_math_verify.grade(*_WARM_UP)
    plain, theirs = timed(lambda: [g for problem in answers.problems for g in plain_math_verify.grade(*problem)])
    same = sum(a == b for a, b in zip(grades, plain, strict=True))
    require(same >= _LEAST_SAME * len(grades), f"only {same} of {len(grades)} grades are the same")
    detail = (
        f"{len(grades)} {answers.source}, {len(answers.problems)} problems; {ours.wall:.2f} s against "
        f"{theirs.wall:.2f} s, {same} grades the same"
    )
    return speedup(work, "plain math-verify on each", 5, ours, theirs, detail)
