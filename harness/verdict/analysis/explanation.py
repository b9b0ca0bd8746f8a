"""How V, headroom, capture and gain hang together."""

from dataclasses import asdict
from math import copysign, sqrt
from typing import Any

import pandas as pd

from estimators.decomposition import decompose_gain
from estimators.gaussian import latent_curve
from estimators.mixed import consistency_check
from estimators.profile import ZERO_VARIANCE
from harness.store.evidence.records import WHERE

_CELL = ["model", "dataset"]


def consistency(problems: pd.DataFrame, h: pd.DataFrame) -> dict[str, Any]:
    """Test whether a problem's V helps to explain its headroom H.

    `problems` is the oracle's tree at its deciding depth. H comes from other rollouts of the same problems.
    """
    rows = problems[problems["total"] > ZERO_VARIANCE].merge(h, on=WHERE)
    rows = rows.assign(v=rows["between"] / rows["total"], difficulty=rows["pass_rate"] * (1 - rows["pass_rate"]))
    return asdict(consistency_check(rows))


def decompositions(gains: pd.DataFrame, h: pd.DataFrame, capture: pd.DataFrame) -> list[dict[str, Any]]:
    """Regress the cells' gains on H and capture, for each method with a PRM. `capture` is at the deciding depth."""
    cells = gains.groupby([*_CELL, "scorer", "method"], as_index=False)[["gain"]].mean()
    cells = cells.join(h.groupby(_CELL)["h"].mean(), _CELL)
    cells = cells.join(capture.groupby([*_CELL, "scorer"])["tau"].mean().rename("capture"), [*_CELL, "scorer"])
    return [{"method": method} | asdict(decompose_gain(rows)) for method, rows in cells.groupby("method", sort=True)]


def gaussian(capture: pd.DataFrame, roots: int) -> dict[str, Any]:
    """Compare the gain of keeping a PRM's best root with a Gaussian model's, on the problems that have an AUROC."""
    defined = capture.dropna(subset="auroc")
    points = []
    for key, rows in defined.groupby([*_CELL, "scorer"], sort=True):
        p = _typical(rows["pass_rate"])
        auroc = float(rows["auroc"].mean())
        [expected] = latent_curve(p, roots, [auroc]).points
        point = {"problems": len(rows), "p": p, "auroc": auroc, "gain": float(rows["gain"].mean())}
        points.append(dict(zip((*_CELL, "scorer"), key, strict=True)) | point | {"gaussian_gain": expected.gain})
    return {"points": points, "curve": asdict(latent_curve(_typical(defined["pass_rate"]), roots)) if points else None}


def _typical(pass_rates: "pd.Series[float]") -> float:
    """The pass rate that has these problems' mean p(1-p), to which a gain is about proportional."""
    variance = float((pass_rates * (1 - pass_rates)).mean())
    return 0.5 + copysign(sqrt(max(0.25 - variance, 0)), round(pass_rates.mean() - 0.5, 9))
