from dataclasses import asdict

import pandas as pd
import pytest

from estimators.decomposition import decompose_gain
from tests.oracles import R

CELLS = pd.DataFrame(R["decomposition"]["input"])


def test_against_R():
    found = decompose_gain(CELLS)
    for coefficient, expected in zip(found.coefficients, R["decomposition"]["coefficients"], strict=True):
        assert asdict(coefficient) == pytest.approx(expected, abs=1e-8)
    assert (found.rows, found.models, found.note) == (27, 10, None)


def test_order_and_null_rows_change_nothing():
    found = decompose_gain(pd.concat([CELLS[::-1], CELLS[:2].assign(capture=None)]))
    assert (found.coefficients, found.dropped) == (decompose_gain(CELLS).coefficients, 2)


@pytest.mark.parametrize(
    ("cells", "estimates", "note"),
    [
        (CELLS[:0], 0, "needs 4 cells"),
        (CELLS.assign(capture=None), 0, "needs 4 cells"),
        (CELLS.assign(capture=0.3), 0, "constant"),
        (CELLS.assign(capture=2 * CELLS.h), 0, "collinear"),
        (CELLS[:8], 4, "need 4 models"),
        (CELLS.drop_duplicates("model")[:4], 4, "no spread"),
        (CELLS.assign(gain=0), 4, "no spread"),
        (CELLS.assign(gain=CELLS.h * CELLS.capture), 4, "no spread"),
    ],
)
def test_degenerate_data_gets_a_reason(cells, estimates, note):
    found = decompose_gain(cells)
    assert [(c.se, c.df, c.p) for c in found.coefficients] == [(None, None, None)] * estimates
    assert note in found.note
