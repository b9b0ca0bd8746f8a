"""The gain that a scorer of given AUROC would reach if score and outcome shared a Gaussian latent value.

A continuation is correct when a standard normal liability exceeds -Phi^-1(p); its root's score is standard normal with
correlation r to the liability. This describes one problem and one stage, and the gain is over the pass rate.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import copysign, exp, pi, sqrt

import numpy as np
import scipy  # it loads a subpackage on first use
from scipy.special import ndtr, ndtri, owens_t

AUROCS = tuple(percent / 100 for percent in range(50, 101, 2))
_FAR = 10.0  # SDs, beyond which a normal density adds nothing


@dataclass(frozen=True, slots=True)
class LatentPoint:
    auroc: float
    r: float
    gain: float


@dataclass(frozen=True, slots=True)
class LatentCurve:
    """The gain at each AUROC, for n roots at pass rate p. `note` says why there are no points."""

    p: float
    n: int
    points: tuple[LatentPoint, ...]
    note: str | None


def latent_curve(p: float, n: int, aurocs: Sequence[float] = AUROCS) -> LatentCurve:
    """The gain of keeping the best-scored of n roots at pass rate p, for each AUROC; 0 and 1 give the limits."""
    if n < 1 or not all(0 <= auroc <= 1 for auroc in aurocs):
        raise ValueError(f"need n >= 1 and AUROCs from 0 to 1, got n={n} and {list(aurocs)}")
    if not 0 < p < 1:
        return LatentCurve(
            p=p, n=n, points=(), note="AUROC is undefined unless some continuations are right and some wrong"
        )
    correlations = [_correlation(p, auroc) for auroc in aurocs]
    points = (LatentPoint(auroc=auroc, r=r, gain=_gain(p, r, n)) for auroc, r in zip(aurocs, correlations, strict=True))
    return LatentCurve(p=p, n=n, points=tuple(points), note=None)


def _correlation(p: float, auroc: float) -> float:
    def excess(r: float) -> float:
        """Return the AUROC that r implies, less the wanted one.

        The gain at n = 2 is twice Owen's T, and also p(1-p)(2 AUROC - 1).
        """
        return 0.5 + float(owens_t(float(ndtri(p)), r / sqrt(2 - r**2))) / (p * (1 - p)) - auroc

    if auroc in (0, 1) or excess(-1) * excess(1) >= 0:
        return copysign(1, auroc - 0.5)
    return float(scipy.optimize.brentq(excess, -1, 1))


def _gain(p: float, r: float, n: int) -> float:
    threshold = float(ndtri(p))
    noise = sqrt(1 - r**2)

    def correct_at(score: float) -> float:
        chance = ndtr((threshold + r * score) / noise) if noise else threshold + r * score > 0
        return float(chance * n * exp(-(score**2) / 2) / sqrt(2 * pi) * ndtr(score) ** (n - 1))

    # As |r| nears 1 the chance becomes a step, which the quadrature must be told about.
    steps = np.clip((noise * np.array([-_FAR, 0, _FAR]) - threshold) / r, -_FAR, _FAR) if r else []
    return float(scipy.integrate.quad(correct_at, -_FAR, _FAR, points=[0, *steps], epsabs=1e-11, limit=200)[0]) - p
