"""The consistency check: does a problem's V go with its headroom, given crossed random intercepts?

It decides no verdict.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from math import exp, log, pi
from typing import Literal

import numpy as np
import pandas as pd
import scipy  # it loads a subpackage on first use
from scipy.special import chdtrc

from estimators.lomo import CONSTANT_SD, SINGULAR_CUT
from estimators.resampling import Floats, Ints

ALPHA = 0.05
SMALL_PARTIAL_R2 = 0.03
FACTORS = ("model", "dataset", "model:dataset", "dataset:problem")
_NUMBERS = ["h", "v", "difficulty", "pass_rate", "length"]
_EXPLAINED = 1e-9  # of a column's variance; less is rounding
_STARTS = (0.1, 1.5, 4.0)  # a factor with few levels can give the likelihood a second peak at variance 0
_LARGEST = 20.0


@dataclass(frozen=True, slots=True)
class Consistency:
    """The result of the consistency check.

    `note` says why the values are None, or that "consistent" hides an association the wrong way.
    """

    rows: int
    dropped: int  # rows with a null
    loglik_reduced: float | None = None
    loglik_full: float | None = None
    lrt: float | None = None
    p: float | None = None
    partial_r2: float | None = None
    coef_v: float | None = None
    variances: Mapping[str, float] | None = None  # of the full model: its factors and "residual"
    reading: Literal["consistent", "inconsistent"] | None = None
    note: str | None = None


def consistency_check(problems: pd.DataFrame) -> Consistency:
    """Test by likelihood ratio whether v helps to explain a problem's headroom h.

    The full model is `h ~ 1 + difficulty + pass_rate + log(length) + v`, plus a random intercept per factor.
    `problems` has one row per cell and informative problem: `model, dataset, problem` and the columns above.
    Both models are fitted by maximum likelihood. A factor that the data cannot tell from another term is omitted.
    """
    table = problems.astype(dict.fromkeys(_NUMBERS, float))
    table = table[(table["length"] > 0) & np.isfinite(table[_NUMBERS].to_numpy()).all(axis=1)]
    table = table.sort_values(["model", "dataset", "problem"])
    rows = len(table)
    dropped = len(problems) - len(table)
    if not rows:
        return Consistency(rows=rows, dropped=dropped, note="no problem has all of H, V, pass rate and length")

    basis = _basis(np.column_stack([table["difficulty"], table["pass_rate"], np.log(table["length"])]))
    h = table["h"].to_numpy()
    v = table["v"].to_numpy()
    h_left, v_left = (column - basis @ (basis.T @ column) for column in (h, v))
    for name, column, left in (("H", h, h_left), ("V", v, v_left)):
        if column.std() < CONSTANT_SD or left.var() < _EXPLAINED * column.var():
            return Consistency(
                rows=rows, dropped=dropped, note=f"{name} does not vary beyond what pass rate and length explain"
            )
    factors = _factors(table)
    full = _Likelihood(np.column_stack([basis, v_left, h_left]), list(factors.values()))
    if full.saturated:
        return Consistency(
            rows=rows, dropped=dropped, note="the intercepts and covariates fit H exactly, leaving no residual"
        )

    reduced = _Likelihood(np.column_stack([basis, h_left]), list(factors.values()))
    # Each fit also starts from the other's peak, so that the test never compares a local peak with the highest.
    reduced_peak = reduced.maximise(*(np.full(len(factors), start) for start in _STARTS))
    full_peak = full.maximise(reduced_peak, *(np.full(len(factors), start) for start in _STARTS))
    reduced_peak = reduced.maximise(reduced_peak, full_peak)

    loglik_reduced = -reduced.deviance(reduced_peak) / 2
    loglik_full = -full.deviance(full_peak) / 2
    lrt = max(0.0, 2 * (loglik_full - loglik_reduced))
    p = float(chdtrc(1, lrt))
    partial_r2 = 1 - exp(-lrt / rows)
    triangle, _ = full.factorise(full_peak)
    residual = float(triangle[-1, -1] ** 2 / rows)
    coef_v = float(triangle[-1, -2] / triangle[-2, -2])
    negligible = p > ALPHA and partial_r2 < SMALL_PARTIAL_R2
    return Consistency(
        rows=rows,
        dropped=dropped,
        loglik_reduced=loglik_reduced,
        loglik_full=loglik_full,
        lrt=lrt,
        p=p,
        partial_r2=partial_r2,
        coef_v=coef_v,
        variances=dict(zip(factors, (full.ratios(full_peak) * residual).tolist(), strict=True), residual=residual),
        reading="inconsistent" if negligible else "consistent",
        note="a higher V goes with less headroom, not more" if coef_v < 0 and not negligible else None,
    )


def _basis(columns: Floats) -> Floats:
    """Return orthonormal columns that span the intercept and `columns`, however collinear."""
    varying = columns[:, columns.std(axis=0) >= CONSTANT_SD]
    design = np.column_stack([np.ones(len(columns)), (varying - varying.mean(axis=0)) / varying.std(axis=0)])
    left, singular, _ = np.linalg.svd(design, full_matrices=False)
    return np.asarray(left[:, singular > SINGULAR_CUT * singular[0]])


def _factors(table: pd.DataFrame) -> dict[str, Ints]:
    """Number each row's level, for the factors that differ from the intercept, the residual and each other."""
    kept: dict[str, Ints] = {}
    for name in FACTORS:
        level = np.asarray(table.groupby(name.split(":"), sort=False).ngroup(), np.int64)
        if 0 < level.max() < len(table) - 1 and not any(np.array_equal(level, other) for other in kept.values()):
            kept[name] = level
    return kept


class _Likelihood:
    """The likelihood with coefficients and residual variance profiled out (Bates et al. 2015, section 3.4).

    A point has one log(1 + rows per level * variance ratio) per factor: well scaled, and 0 at variance 0. The last
    factor's block is diagonal and is eliminated in closed form, so hundreds of problems cost next to nothing.
    statsmodels' MixedLM is not used: with crossed factors it often stops short of the peak, which shifts the test.
    """

    def __init__(self, columns: Floats, factors: list[Ints]) -> None:
        """Prepare the sums that every evaluation needs. `columns` holds the fixed effects and, last, the response."""
        self.rows = len(columns)
        self.levels = np.array([level.max() + 1 for level in factors], dtype=np.int64)
        indicators = [np.eye(count)[level] for level, count in zip(factors[:-1], self.levels, strict=False)]
        stacked = np.column_stack([*indicators, columns])
        last = factors[-1] if factors else np.zeros(self.rows, np.int64)
        self.sizes = np.bincount(last)
        self.means = pd.DataFrame(stacked).groupby(last).mean().to_numpy()
        within = stacked - self.means[last]
        self.within = within.T @ within
        left = within[:, -1] - within[:, :-1] @ np.linalg.lstsq(within[:, :-1], within[:, -1], rcond=SINGULAR_CUT)[0]
        self.saturated = bool(left.var() < _EXPLAINED * columns[:, -1].var())

    def ratios(self, point: Floats) -> Floats:
        """Each factor's variance over the residual variance."""
        return np.asarray(np.expm1(point) * self.levels / self.rows)

    def factorise(self, point: Floats) -> tuple[Floats, float]:
        """The Cholesky factor of the penalised normal equations, and the log determinant of the rows' covariance."""
        ratios = self.ratios(point)
        inflation = 1 + self.sizes * (ratios[-1] if len(ratios) else 0)
        products = self.within + (self.means.T * (self.sizes / inflation)) @ self.means
        scale = np.ones(len(products))
        random = np.arange(self.levels[:-1].sum())
        scale[random] = np.repeat(np.sqrt(ratios[:-1]), self.levels[:-1])
        products *= np.outer(scale, scale)
        products[random, random] += 1
        triangle = np.linalg.cholesky(products)
        return triangle, float(np.log(inflation).sum() + 2 * np.log(triangle[random, random]).sum())

    def deviance(self, point: Floats) -> float:
        triangle, log_determinant = self.factorise(point)
        return log_determinant + self.rows * (1 + log(2 * pi * triangle[-1, -1] ** 2 / self.rows))

    def maximise(self, *starts: Floats) -> Floats:
        if not len(self.levels):
            return starts[0]
        bounds = [(0.0, _LARGEST)] * len(self.levels)
        fits = [
            scipy.optimize.minimize(
                self.deviance, start, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-12, "eps": 1e-6}
            )
            for start in starts
        ]
        return min((fit.x for fit in fits), key=self.deviance)
