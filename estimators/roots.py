"""Counts of right and wrong continuations per root: the input of every tree statistic."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from estimators.resampling import Flags, Floats, Ints


@dataclass(frozen=True, slots=True)
class Roots:
    """The counts of one cell (a model on a dataset) at one depth. Each array has one entry per root.

    A root is a chain cut at that depth, from which several continuations were sampled to their end.
    """

    problems: int  # in the cell; some may have no root at this depth
    problem: Ints  # from 0 to problems - 1
    n: Ints  # continuations
    correct: Ints
    correct_selecting: Ints  # among continuations 1, 3, 5, ... in sampling order

    def where(self, keep: Flags) -> "Roots":
        return Roots(
            problems=self.problems,
            problem=self.problem[keep],
            n=self.n[keep],
            correct=self.correct[keep],
            correct_selecting=self.correct_selecting[keep],
        )

    def per_problem(self, values: Floats | Ints | Flags) -> Floats:
        """Sum a per-root quantity within each problem."""
        return np.bincount(self.problem, weights=values, minlength=self.problems).astype(np.float64)

    @property
    def count(self) -> Floats:
        """The number of roots of each problem."""
        return self.per_problem(np.ones(len(self.n)))


def roots_by_depth(continuations: pd.DataFrame) -> dict[object, Roots]:
    """Count one cell's rows (`problem, depth, root, correct`, in sampling order within a root).

    Problems are numbered in sorted order across all depths, so one bootstrap seed makes the same draw at each depth.
    Depths come in order of first appearance.
    """
    if not continuations["correct"].isin((0, 1)).all():
        raise ValueError("grades must be 0 or 1; resolve ungraded rollouts first")
    grades = continuations["correct"].to_numpy(dtype=np.int64)
    problem, names = pd.factorize(continuations["problem"], sort=True)
    depth, depths = pd.factorize(continuations["depth"])
    root = pd.factorize(continuations["root"], sort=True)[0]

    order = np.lexsort((root, problem, depth))  # stable, so sampling order survives
    depth = depth[order]
    problem = problem[order]
    root = root[order]
    grades = grades[order]
    starts = np.flatnonzero(np.r_[True, (np.diff(depth) != 0) | (np.diff(problem) != 0) | (np.diff(root) != 0)])
    n = np.diff(np.r_[starts, len(grades)])
    selecting = (np.arange(len(grades)) - np.repeat(starts, n)) % 2 == 0
    correct = np.add.reduceat(grades, starts)
    correct_selecting = np.add.reduceat(grades * selecting, starts)
    edges = np.searchsorted(depth[starts], np.arange(len(depths) + 1))
    by_depth: dict[object, Roots] = {}
    for index, label in enumerate(depths.tolist()):
        here = slice(edges[index], edges[index + 1])
        by_depth[label] = Roots(
            problems=len(names),
            problem=problem[starts[here]],
            n=n[here],
            correct=correct[here],
            correct_selecting=correct_selecting[here],
        )
    return by_depth
