"""The variance components that a power simulation draws its cells from, stated or fitted to a pilot."""

from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy.special import expit

from estimators.resampling import Floats


@dataclass(frozen=True, slots=True)
class VarianceComponents:
    """How V, pass rates and gains vary between models, datasets, cells and problems.

    Each field is one stated number or an array of posterior draws. All arrays have one length.
    """

    nu: float | Floats  # logit V of a typical cell
    sd_model: float | Floats  # of logit V, as are the next two
    sd_dataset: float | Floats
    sd_cell: float | Floats
    tau: float | Floats  # SD of logit pass rates between the problems of a cell
    mu_mean: float | Floats  # mean and SD of the cells' logit pass rates
    mu_sd: float | Floats
    sd_problem: float | Floats  # of one problem's realised gain

    def __post_init__(self) -> None:
        values = {field.name: np.asarray(getattr(self, field.name), dtype=float) for field in fields(self)}
        for name, value in values.items():
            if value.ndim > 1 or not value.size or not np.isfinite(value).all():
                raise ValueError(f"{name} must be a finite number or a flat array of them")
            if name not in ("nu", "mu_mean") and (value < 0).any():
                raise ValueError(f"{name} is an SD and cannot be negative")
        if len({value.size for value in values.values() if value.ndim}) > 1:
            raise ValueError("all arrays of draws must have the same length")

    def one_draw(self, rng: Generator) -> "VarianceComponents":
        """Pick one posterior draw. All fields come from the same draw, which keeps their correlations."""
        names = [field.name for field in fields(self)]
        draws = np.column_stack(np.broadcast_arrays(*(getattr(self, name) for name in names)))
        chosen = draws[int(rng.random() * len(draws))].tolist()
        return VarianceComponents(**dict(zip(names, chosen, strict=True)))

    def new_cells(self, rng: Generator, models: int, datasets: int) -> tuple[Floats, Floats]:
        """Simulate V and the mean logit pass rate of unseen cells, each of shape (models, datasets).

        Call it on the result of `one_draw`.
        """
        shape = models, datasets
        effects = rng.normal(0, self.sd_model, (models, 1)) + rng.normal(0, self.sd_dataset, datasets)
        v = expit(self.nu + effects + rng.normal(0, self.sd_cell, shape))
        return v, rng.normal(self.mu_mean, self.mu_sd, shape)


def problem_sd(gains: Iterable[ArrayLike]) -> float | None:
    """Pool `sd_problem` from each cell's per-problem gains, or return None if no cell has two problems."""
    arrays = [np.asarray(cell, dtype=float) for cell in gains]
    cells = [cell[np.isfinite(cell)] for cell in arrays]
    cells = [cell for cell in cells if len(cell) > 1]
    if not cells:
        return None
    return float(np.average([cell.var(ddof=1) for cell in cells], weights=[len(cell) - 1 for cell in cells]) ** 0.5)
