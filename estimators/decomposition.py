"""Realised gain as headroom times capture, with errors clustered by model. Decides nothing."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from estimators.lomo import CONSTANT_SD, SINGULAR_CUT
from estimators.resampling import Floats, Ints

FEWEST_MODELS = 4
TERMS = ("intercept", "h", "capture", "h:capture")
_NUMBERS = ["h", "capture", "gain"]


@dataclass(frozen=True, slots=True)
class Coefficient:
    term: str
    estimate: float
    se: float | None = None
    df: float | None = None
    p: float | None = None  # two-sided


@dataclass(frozen=True, slots=True)
class Decomposition:
    """`note` says why there are no coefficients, or why some have no error."""

    coefficients: tuple[Coefficient, ...]
    rows: int
    dropped: int  # rows with a null
    models: int
    note: str | None


def decompose_gain(cells: pd.DataFrame) -> Decomposition:
    """Least squares of `gain ~ 1 + h + capture + h:capture` on `model, h, capture, gain`; h and capture are centred.

    Errors are CR2 with Satterthwaite degrees of freedom (Bell and McCaffrey 2002).
    """
    table = cells.astype(dict.fromkeys(_NUMBERS, float))
    table = table[np.isfinite(table[_NUMBERS].to_numpy()).all(axis=1)].sort_values(["model", *_NUMBERS])
    model, names = pd.factorize(table["model"], sort=True)
    counts = len(table), len(cells) - len(table), len(names)
    if len(table) < len(TERMS):
        return Decomposition((), *counts, f"the fit needs {len(TERMS)} cells with H, capture and gain")
    h, capture = ((table[name] - table[name].mean()).to_numpy() for name in ("h", "capture"))
    design, gain = np.column_stack([np.ones(len(table)), h, capture, h * capture]), table["gain"].to_numpy()
    scale = np.array([1, h.std(), capture.std(), h.std() * capture.std()])
    if scale[1:3].min() < CONSTANT_SD or np.linalg.matrix_rank(design / scale, rtol=SINGULAR_CUT) < len(TERMS):
        return Decomposition((), *counts, "H, capture and their product are constant or collinear")

    solver = np.linalg.pinv(design / scale) / scale[:, None]
    estimates = solver @ gain
    bare = tuple(Coefficient(term, float(estimate)) for term, estimate in zip(TERMS, estimates, strict=True))
    if len(names) < FEWEST_MODELS:
        return Decomposition(bare, *counts, f"clustered errors need {FEWEST_MODELS} models, not {len(names)}")

    scores = _cr2_scores(np.eye(len(table)) - design @ solver, solver, model)
    coefficients = tuple(_with_error(*term, gain) for term in zip(bare, scores, strict=True))
    exact = any(coefficient.se is None for coefficient in coefficients)
    return Decomposition(coefficients, *counts, "the residuals leave no spread to give an error" if exact else None)


def _cr2_scores(residual_maker: Floats, solver: Floats, cluster: Ints) -> Floats:
    """Shape (terms, clusters, rows): times the response, each cluster's adjusted share of each estimate's error."""
    scores = []
    for number in range(cluster.max() + 1):
        inside = cluster == number
        values, vectors = np.linalg.eigh(residual_maker[np.ix_(inside, inside)])
        kept = values > SINGULAR_CUT
        adjustment = (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T
        scores.append(solver[:, inside] @ adjustment @ residual_maker[inside])
    return np.stack(scores, axis=1)


def _with_error(bare: Coefficient, scores: Floats, gain: Floats) -> Coefficient:
    se, products = float(np.linalg.norm(scores @ gain)), scores @ scores.T
    if se <= CONSTANT_SD * max(1.0, float(np.linalg.norm(scores))):
        return bare
    df = float(np.trace(products) ** 2 / (products**2).sum())
    return Coefficient(bare.term, bare.estimate, se, df, float(2 * stdtr(df, -abs(bare.estimate) / se)))
