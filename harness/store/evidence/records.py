"""The rows of evidence tables as named tuples, for work that goes problem by problem."""

from collections import defaultdict, namedtuple
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from estimators.vote import Pool

WHERE = ["model", "dataset", "problem"]


def records(table: pd.DataFrame) -> Iterator[Any]:
    """Iterate over rows as named tuples, like `itertuples` but many times quicker on Arrow strings."""
    record = namedtuple("record", table.columns)  # type: ignore[misc]
    return map(record._make, zip(*(table[name].tolist() for name in table.columns), strict=True))


def grouped(table: pd.DataFrame, keys: list[str], order: str) -> Mapping[tuple[Any, ...], list[Any]]:
    """Group a table's rows, as named tuples, by the columns `keys`. Each group is sorted by the column `order`."""
    groups: dict[tuple[Any, ...], list[Any]] = defaultdict(list)
    table = table.sort_values(order, kind="stable")
    for key, row in zip(zip(*(table[key].tolist() for key in keys), strict=True), records(table), strict=True):
        groups[key].append(row)
    return dict(groups)


def pool_of(chains: Sequence[Any]) -> Pool:
    return Pool.of(ballots(chains), [chain.correct is True for chain in chains])


def ballots(chains: Sequence[Any]) -> list[object]:
    return [chain.vote if chain.vote == chain.vote else None for chain in chains]  # NaN is no vote
