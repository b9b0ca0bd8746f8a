"""What a reader of a verdict must be told about its data."""

from collections import Counter
from collections.abc import Sequence

import pandas as pd

from estimators.flaws import COLLAPSED_TO_WARN, OPENING_TOKENS
from estimators.verdict import ENOUGH_INFORMATIVE
from harness.lock.sentences import PILOT_NOTICE, SIMULATED_NOTICE
from harness.plan.schema import Plan
from harness.store.evidence.cells import by_cell
from harness.store.evidence.flaws import FLAW_IN_WORDS
from harness.store.evidence.rows import ArmSummary, CellRow, ProfileRow

_MOST_NAMED = 4


def plan_notices(plan: Plan) -> list[str]:
    """Say so if a plan is simulated or a pilot. These lines lead every verdict, report and checkup."""
    notices = []
    if plan.simulated:
        notices.append(SIMULATED_NOTICE)
    if plan.pilot:
        notices.append(PILOT_NOTICE)
    return notices


def data_disclosures(units: pd.DataFrame) -> list[str]:
    """Tell of chains that were cut short or not graded, of mixed engines, and of grades that were changed."""
    totals = units[["chains", "truncated", "over_budget", "unparsed", "ungraded"]].sum()
    units = units[units["checker"] != ""]  # the others hold only a PRM's scores
    disclosures = []
    if totals["truncated"] or totals["unparsed"]:
        disclosures.append(
            f"Of {totals['chains']:,} chains, {totals['truncated']:,} ran out of tokens and {totals['unparsed']:,} "
            "more gave no readable answer. Both count as wrong and cast no vote."
        )
    cells = list(by_cell(units))
    cut_short = [
        CellRow(model=model, dataset=dataset)
        for (model, dataset), own in cells
        if own["truncated"].sum() > own["chains"].sum() / 2
    ]
    disclosures += _in_cells("Most chains ran out of tokens", cut_short, len(cells))
    if totals["over_budget"]:
        disclosures.append(
            f"An earlier release let the token budget cut {totals['over_budget']:,} chains short. A search that "
            "answered with one counts as wrong there, so its gain is too low."
        )
    if totals["ungraded"]:
        disclosures.append(
            f"The checker failed on {totals['ungraded']:,} chains. They are left out of V, and their "
            "problems out of gains."
        )
    setups = Counter(map(" ".join, units[["engine", "version", "device", "dtype"]].to_numpy()))
    if len(setups) > 1:
        listed = "; ".join(f"{count} on {setup}" for setup, count in sorted(setups.items()))
        disclosures.append(f"The units were not all sampled alike: {listed}.")
    regraded = units[units["flipped"].notna()]
    if len(regraded):
        flips = {cell: int(rows["flipped"].sum()) for cell, rows in by_cell(regraded)}
        listed = "; ".join(f"{count:,} for {model} on {dataset}" for (model, dataset), count in flips.items() if count)
        changed = f"Grading again changed {sum(flips.values()):,} of {regraded['chains'].sum():,} earlier grades"
        disclosures.append(f"{changed}: {listed}." if listed else f"{changed}.")
    return disclosures


def repeated_texts(predictor: pd.DataFrame, outcome: pd.DataFrame) -> list[str]:
    """Count the long texts that the two roles' units have in common. They share no problem, so one hints at a copy."""
    known = {each for prints in predictor["fingerprints"] for each in prints}
    repeated = [each in known for prints in outcome["fingerprints"] for each in prints]
    if not repeated:
        return []
    return [f"{sum(repeated):,} of {len(repeated):,} long outcome texts equal a predictor text."]


def depth_disclosures(deciding: Sequence[ProfileRow]) -> list[str]:
    """Name the cells that have no V and those whose V says little, given the profile's rows at a criterion's depth."""
    found = []
    for flaw, words in FLAW_IN_WORDS.items():
        if cells := [f"{row.model} on {row.dataset}" for row in deciding if row.reason == flaw]:
            found.append(
                f"DROPPED, {len(cells)} of {len(deciding)} cells ({flaw}): {words}. They are {', '.join(cells)}."
            )
    sound = [row for row in deciding if not row.reason]
    late = "Over a quarter of the roots had ended before the deciding depth and count as settled"
    found += _in_cells(late, [row for row in sound if row.ended > 0.25 and not row.left_out], len(deciding))
    left_out = "Over a quarter of the problems are left out of V, as a trunk had ended before the deciding depth,"
    found += _in_cells(left_out, [row for row in sound if (row.left_out or 0) > 0.25], len(deciding))
    alike = f"A quarter or more of the roots have continuations that agree in their first {OPENING_TOKENS} tokens"
    found += _in_cells(alike, [row for row in sound if (row.collapsed or 0) >= COLLAPSED_TO_WARN], len(deciding))
    few = f"V rests on fewer than {ENOUGH_INFORMATIVE} informative problems"
    return found + _in_cells(few, [row for row in sound if row.informative < ENOUGH_INFORMATIVE], len(deciding))


def context_disclosures(plan: Plan, tree: pd.DataFrame) -> list[str]:
    """Name the cells in which the model's context, and not `max_tokens`, cut chains short."""
    cells = list(by_cell(tree))
    cut = [
        CellRow(model=model, dataset=dataset)
        for (model, dataset), rows in cells
        if cut_by_context(rows, plan.model(model).sampling.max_tokens).any()
    ]
    return _in_cells(
        "The model's context, which a higher token limit would not widen, cut chains short", cut, len(cells)
    )


def cut_by_context(chains: pd.DataFrame, max_tokens: int) -> "pd.Series[bool]":
    return chains["truncated"] & (chains["length"] < max_tokens)


def guidance_disclosures(arms: Sequence[ArmSummary]) -> list[str]:
    """Name the cells in which a PRM's context or the token budget held a method back, or the pool its baseline."""
    found = []
    for method in sorted({arm.method for arm in arms}):
        own = [arm for arm in arms if arm.method == method]
        long = f"Over a tenth of what {method} scored was longer than its PRM's context"
        found += _in_cells(long, [arm for arm in own if (arm.overflow_rate or 0) > 0.1], len(own))
        starved = f"The token budget stopped {method} on most problems"
        found += _in_cells(starved, [arm for arm in own if arm.starved > 0.5], len(own))
        past = f"On most problems {method} spent more than all unguided chains together, which flatters its gain,"
        found += _in_cells(past, [arm for arm in own if (arm.past_pool or 0) > 0.5], len(own))
    return found


def _in_cells(fact: str, cells: Sequence[CellRow], total: int) -> list[str]:
    """Return a sentence that names the cells in which `fact` holds, if there are any."""
    if not cells:
        return []
    names = [f"{cell.model} on {cell.dataset}" for cell in cells[:_MOST_NAMED]]
    if len(cells) > _MOST_NAMED:
        names.append("...")
    return [f"{fact} in {len(cells)} of {total} cells: {', '.join(names)}."]
