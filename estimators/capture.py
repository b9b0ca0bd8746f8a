"""Capture: how well a scorer ranks one problem's roots by their held-out success."""

import numpy as np

from estimators.resampling import Floats, Ints


def kendall_tau_b(scores: Floats, rates: Floats) -> float | None:
    """None if either side is tied throughout. SciPy's gives the same, but takes a millisecond a call."""
    x, y = np.sign(scores[:, None] - scores), np.sign(rates[:, None] - rates)
    untied = np.abs(x).sum() * np.abs(y).sum()
    return float((x * y).sum() / np.sqrt(untied)) if untied else None


def auroc(scores: Floats, correct: Ints, n: Ints) -> float | None:
    """Among pairs of a right and a wrong continuation from different roots, the share whose right one scores higher.

    A tie counts half. None if there is no such pair.
    """
    pairs = np.outer(correct, n - correct) * ~np.eye(len(scores), dtype=bool)
    wins = (np.sign(scores[:, None] - scores) + 1) / 2
    return float((pairs * wins).sum() / pairs.sum()) if pairs.any() else None
