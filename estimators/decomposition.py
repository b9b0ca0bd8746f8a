"""A regression of realised gain on headroom times capture, with errors clustered by model. It decides no verdict."""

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
    """The fitted regression. `note` says why there are no coefficients, or why some have no error."""

    coefficients: tuple[Coefficient, ...]
    rows: int
    dropped: int  # rows with a null
    models: int
    note: str | None


def decompose_gain(cells: pd.DataFrame) -> Decomposition:
    """Fit `gain ~ 1 + h + capture + h:capture` by least squares, with h and capture centred.

    `cells` has the columns `model, h, capture, gain`.
    Errors are CR2 with Satterthwaite degrees of freedom (Bell and McCaffrey 2002).
    """
    table = cells.astype(dict.fromkeys(_NUMBERS, float))
    table = table[np.isfinite(table[_NUMBERS].to_numpy()).all(axis=1)].sort_values(["model", *_NUMBERS])
    model, names = pd.factorize(table["model"], sort=True)
    rows = len(table)

    def result(coefficients: tuple[Coefficient, ...], note: str | None) -> Decomposition:
        return Decomposition(
            coefficients=coefficients, rows=rows, dropped=len(cells) - rows, models=len(names), note=note
        )

    if rows < len(TERMS):
        return result((), f"the fit needs {len(TERMS)} cells with H, capture and gain")
    h = (table["h"] - table["h"].mean()).to_numpy()
    capture = (table["capture"] - table["capture"].mean()).to_numpy()
    design = np.column_stack([np.ones(len(table)), h, capture, h * capture])
    gain = table["gain"].to_numpy()
    scale = np.array([1, h.std(), capture.std(), h.std() * capture.std()])
    if scale[1:3].min() < CONSTANT_SD or np.linalg.matrix_rank(design / scale, rtol=SINGULAR_CUT) < len(TERMS):
        return result((), "H, capture and their product are constant or collinear")

    solver = np.linalg.pinv(design / scale) / scale[:, None]
    estimates = solver @ gain
    bare = tuple(
        Coefficient(term=term, estimate=float(estimate)) for term, estimate in zip(TERMS, estimates, strict=True)
    )
    if len(names) < FEWEST_MODELS:
        return result(bare, f"clustered errors need {FEWEST_MODELS} models, not {len(names)}")

    scores = _cr2_scores(np.eye(len(table)) - design @ solver, solver, model)
    coefficients = tuple(_with_error(term, of_term, gain) for term, of_term in zip(bare, scores, strict=True))
    exact = any(coefficient.se is None for coefficient in coefficients)
    return result(coefficients, "the residuals leave no spread to give an error" if exact else None)


def _cr2_scores(residual_maker: Floats, solver: Floats, cluster: Ints) -> Floats:
    """Return the weights that turn the response into each cluster's adjusted share of each estimate's error.

    The shape is (terms, clusters, rows).
    """
    scores = []
    for number in range(cluster.max() + 1):
        inside = cluster == number
        values, vectors = np.linalg.eigh(residual_maker[np.ix_(inside, inside)])
        kept = values > SINGULAR_CUT
        adjustment = (vectors[:, kept] / np.sqrt(values[kept])) @ vectors[:, kept].T
        scores.append(solver[:, inside] @ adjustment @ residual_maker[inside])
    return np.stack(scores, axis=1)


def _with_error(bare: Coefficient, scores: Floats, gain: Floats) -> Coefficient:
    se = float(np.linalg.norm(scores @ gain))
    products = scores @ scores.T
    if se <= CONSTANT_SD * max(1.0, float(np.linalg.norm(scores))):
        return bare
    df = float(np.trace(products) ** 2 / (products**2).sum())
    return Coefficient(
        term=bare.term, estimate=bare.estimate, se=se, df=df, p=float(2 * stdtr(df, -abs(bare.estimate) / se))
    )
