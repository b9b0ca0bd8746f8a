"""What each guided arm achieved on each problem, against unguided chains at the tokens that it spent there."""

from collections.abc import Sequence
from dataclasses import asdict
from math import nan
from typing import Any

import pandas as pd

from estimators.picking import LengthTerms, lifts
from estimators.resampling import mean_interval
from harness.lock.lock import Lock
from harness.plan.guidance import Candidate
from harness.plan.schema import Plan
from harness.store.evidence.baselines import Baseline, baseline, counted_chains, unguided_chains
from harness.store.evidence.cells import Cell, bootstrap_seed
from harness.store.evidence.evidence import Tables
from harness.store.evidence.picks import Choice, Pick, every_setting, picks
from harness.store.evidence.records import WHERE
from harness.store.evidence.rows import ArmSummary


def ungraded_problems(counted: pd.DataFrame) -> set[tuple[Any, ...]]:
    """Return the problems on one of whose chains the checker failed. They are left out of every arm's gain."""
    return set(counted.loc[counted["correct"].isna(), WHERE].itertuples(index=False, name=None))


def realised(lock: Lock, role: str, tables: Tables, choose: Choice = every_setting) -> pd.DataFrame:
    """Tabulate each arm's pick on each problem, with its baseline and its gains over that.

    `charged_gain` is NaN where the unguided chains are too few to cover the PRM's tokens too.
    """
    counted = counted_chains(lock, role, tables)
    failed = ungraded_problems(counted)
    unguided = unguided_chains(lock, counted)
    votes = {dataset: lock.plan.votes(dataset) for dataset in lock.pins.benchmarks}
    rows = []
    for where, pick, pool, terms in picks(lock, role, tables, choose):
        if where in failed:
            continue
        model, dataset, _ = where
        size = lock.relative_size(pick.scorer, model) if pick.scorer else None
        charged_tokens = nan if size is None else pick.tokens + size * pick.scorer_tokens
        against = baseline(pick, charged_tokens, pool or unguided[where], unguided[where], votes=votes[dataset])
        rows.append((*where, *pick, charged_tokens, *against, *terms))

    numbers = ["charged_tokens", *Baseline._fields, *LengthTerms._fields]
    frame = pd.DataFrame(rows, columns=[*WHERE, *Pick._fields, *numbers]).astype(dict.fromkeys(numbers, float))
    frame = frame.sort_values([*WHERE, "method", "setting"], ignore_index=True)
    return frame.assign(
        gain=_less(frame["accuracy"], frame["majority"]),
        gain_over_pass_rate=_less(frame["accuracy"], frame["pass_rate"]),
        charged_gain=_less(frame["accuracy"], frame.pop("charged_majority")),
        verifier_headroom=_less(frame["pass_at_n"], frame["majority"]),
        winners_curse=frame["same_half"] - frame["accuracy"],
    )


def tuned(plan: Plan, cell: Cell, candidates: Sequence[Candidate], tuning: pd.DataFrame | None) -> Candidate:
    """Choose the candidate with the highest mean gain on the cell's tuning problems, own or borrowed.

    Of any that tie, the first is chosen.
    """
    if tuning is None or len(candidates) == 1:
        return candidates[0]
    rows = tuning[(tuning["model"] == cell[0]) & (tuning["dataset"] == plan.benchmark(cell[1]).tune_on)]
    gains = rows.groupby(["method", "setting"])["gain"].mean().round(12).to_dict()
    return max(candidates, key=lambda each: gains.get((each.method, each.setting), 0))  # screening may leave none


def summary(plan: Plan, role: str, cell: Cell, rows: pd.DataFrame) -> ArmSummary:
    """Summarise one arm in one cell. Every interval resamples the same problems, so differences are paired."""
    model, dataset = cell
    means = ["accuracy", "majority", "pass_rate", "pass_at_n", "tokens", "chains", "starved", "past_pool"]
    means += ["scorer_tokens", "charged_tokens", "scorer_inputs"]
    gains = ["gain", "gain_over_pass_rate", "charged_gain", "verifier_headroom"]
    if role == "headroom":
        means.append("probe_tokens")
        gains.append("winners_curse")
    figures: dict[str, Any] = {name: _mean(rows[name]) for name in means + gains}
    seed = bootstrap_seed(plan, role, *cell)
    for name in gains:
        figures[f"{name}_ci"] = None
        if figures[name] is not None:
            figures[f"{name}_ci"] = mean_interval(rows[name].to_numpy(), seed=seed, draws=plan.bootstrap_draws)
    if rows["lift"].notna().all():
        figures |= asdict(lifts(rows[list(LengthTerms._fields)].to_numpy(), seed=seed, draws=plan.bootstrap_draws))
    return ArmSummary(
        model=model,
        dataset=dataset,
        method=rows["method"].iloc[0],
        scorer=next(iter(rows["scorer"].dropna()), None),
        problems=len(rows),
        overflow_rate=float(rows["overflowed"].sum() / rows["scored"].sum()) if rows["scored"].any() else None,
        **figures,
    )


def _less(accuracy: "pd.Series[Any]", other: "pd.Series[Any]") -> "pd.Series[Any]":
    """Subtract, so that rounding cannot lift a gain of 0, or its interval, off 0."""
    difference = (accuracy - other).astype(float)
    return difference.mask(difference.abs() < 1e-12, 0.0)


def _mean(values: "pd.Series[Any]") -> float | None:
    return None if values.isna().any() else float(values.mean())
