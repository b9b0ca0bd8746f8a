"""Counts of right and wrong continuations per root: the input of every tree statistic."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from estimators.resampling import Flags, Floats, Ints


@dataclass(frozen=True, slots=True)
class Roots:
    """One cell at one depth. Each array has one entry per root."""

    problems: int  # in the cell; some may have no root at this depth
    problem: Ints  # from 0 to problems - 1
    n: Ints
    correct: Ints
    correct_selecting: Ints  # among continuations 1, 3, 5, ... in sampling order

    def where(self, keep: Flags) -> "Roots":
        return Roots(self.problems, self.problem[keep], self.n[keep], self.correct[keep], self.correct_selecting[keep])

    def per_problem(self, values: Floats | Ints | Flags) -> Floats:
        """Sum a per-root quantity within each problem."""
        return np.bincount(self.problem, weights=values, minlength=self.problems).astype(np.float64)

    @property
    def count(self) -> Floats:
        """R for each problem."""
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
    depth, problem, root, grades = depth[order], problem[order], root[order], grades[order]
    starts = np.flatnonzero(np.r_[True, (np.diff(depth) != 0) | (np.diff(problem) != 0) | (np.diff(root) != 0)])
    n = np.diff(np.r_[starts, len(grades)])
    selecting = (np.arange(len(grades)) - np.repeat(starts, n)) % 2 == 0
    columns = problem[starts], n, np.add.reduceat(grades, starts), np.add.reduceat(grades * selecting, starts)
    edges = np.searchsorted(depth[starts], np.arange(len(depths) + 1))
    return {
        label: Roots(len(names), *(column[edges[index] : edges[index + 1]] for column in columns))
        for index, label in enumerate(depths.tolist())
    }
