"""What a reader of a verdict must be told about its data."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from estimators.verdict import ENOUGH_INFORMATIVE
from harness.store.evidence.cells import by_cell

_MOST_NAMED = 4


def data_disclosures(units: pd.DataFrame) -> list[str]:
    totals = units[["chains", "truncated", "unparsed", "ungraded"]].sum()
    units, disclosures = units[units["checker"] != ""], []  # the others hold only a PRM's scores
    if totals["truncated"] or totals["unparsed"]:
        disclosures.append(
            f"Of {totals['chains']:,} chains, {totals['truncated']:,} ran out of tokens and {totals['unparsed']:,} "
            "more gave no readable answer. Both count as wrong and cast no vote."
        )
    cells = units.groupby(["model", "dataset"], as_index=False)[["chains", "truncated"]].sum().to_dict("records")
    disclosures += _cells_where(cells, lambda c: c["truncated"] > c["chains"] / 2, "Most chains ran out of tokens")
    if totals["ungraded"]:
        disclosures.append(
            f"The checker failed on {totals['ungraded']:,} chains. They are left out of V, and their "
            "problems out of gains."
        )
    setups = Counter(map(" ".join, units[["engine", "version", "device", "dtype"]].to_numpy()))
    if len(setups) > 1:
        listed = "; ".join(f"{count} on {setup}" for setup, count in sorted(setups.items()))
        disclosures.append(f"The units were not all sampled alike: {listed}.")
    if len(regraded := units[units["flipped"].notna()]):
        flips = {cell: int(rows["flipped"].sum()) for cell, rows in by_cell(regraded)}
        listed = "; ".join(f"{count:,} for {model} on {dataset}" for (model, dataset), count in flips.items() if count)
        disclosures.append(
            f"Grading again changed {sum(flips.values()):,} of {regraded['chains'].sum():,} earlier grades"
            + f": {listed}" * bool(listed)
            + "."
        )
    return disclosures


def repeated_texts(predictor: pd.DataFrame, outcome: pd.DataFrame) -> list[str]:
    """From the two roles' units. They share no problem, so a long text in both hints at a copy."""
    known = {each for prints in predictor["fingerprints"] for each in prints}
    repeated = [each in known for prints in outcome["fingerprints"] for each in prints]
    return [f"{sum(repeated):,} of {len(repeated):,} long outcome texts equal a predictor text."] * bool(repeated)


def depth_disclosures(deciding: Sequence[Mapping[Any, Any]]) -> list[str]:
    """From the profile's rows at a criterion's depth."""
    late = "Over a quarter of the roots had ended before the deciding depth, so V there measures no partial solution,"
    few = f"V rests on fewer than {ENOUGH_INFORMATIVE} informative problems"
    return [
        *_cells_where(deciding, lambda row: row["ended"] > 0.25, late),
        *_cells_where(deciding, lambda row: row["informative"] < ENOUGH_INFORMATIVE, few),
    ]


def guidance_disclosures(arms: Sequence[Mapping[Any, Any]]) -> list[str]:
    """From the summaries of guided arms."""
    found = []
    for method in sorted({arm["method"] for arm in arms}):
        own = [arm for arm in arms if arm["method"] == method]
        long = f"Over a tenth of what {method} scored was longer than its PRM's context"
        found += _cells_where(own, lambda arm: (arm["overflow_rate"] or 0) > 0.1, long)
        starved = f"The token budget stopped {method} on most problems"
        found += _cells_where(own, lambda arm: arm["starved"] > 0.5, starved)
    return found


def _cells_where(
    cells: Sequence[Mapping[Any, Any]], applies: Callable[[Mapping[Any, Any]], bool], fact: str
) -> list[str]:
    names = [f"{cell['model']} on {cell['dataset']}" for cell in cells if applies(cell)]
    listed = ", ".join(names[:_MOST_NAMED]) + ", ..." * (len(names) > _MOST_NAMED)
    return [f"{fact} in {len(names)} of {len(cells)} cells: {listed}."] * bool(names)
