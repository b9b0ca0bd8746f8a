"""Capture: how well a scorer ranks one problem's roots by their held-out success."""

import numpy as np

from estimators.resampling import Floats, Ints


def kendall_tau_b(scores: Floats, rates: Floats) -> float | None:
    """Return Kendall's tau-b, or None if either side is tied throughout.

    SciPy's gives the same value, but takes a millisecond a call.
    """
    score_order = np.sign(scores[:, None] - scores)
    rate_order = np.sign(rates[:, None] - rates)
    untied = np.abs(score_order).sum() * np.abs(rate_order).sum()
    return float((score_order * rate_order).sum() / np.sqrt(untied)) if untied else None


def auroc(scores: Floats, correct: Ints, n: Ints) -> float | None:
    """Return how often a right continuation's root scores higher than a wrong continuation's root.

    Only pairs from different roots count, and a tie counts half. The result is None if there is no such pair.
    """
    pairs = np.outer(correct, n - correct) * ~np.eye(len(scores), dtype=bool)
    wins = (np.sign(scores[:, None] - scores) + 1) / 2
    return float((pairs * wins).sum() / pairs.sum()) if pairs.any() else None
