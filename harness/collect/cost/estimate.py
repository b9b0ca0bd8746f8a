"""Tokens, disk and GPU-hours of a plan, by cell and role."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import exp
from pathlib import PurePath
from statistics import NormalDist, fmean
from typing import Any

from harness.collect.cost.tokens import ChainModel, spending
from harness.lock.lock import Lock
from harness.lock.power_result import LENGTH_BINS, Measurements
from harness.lock.units import Unit
from harness.plan.schema import Plan
from harness.text import plural

# As compressed Parquet: a token's id and text, a chain's other columns and its grade, and a file's own structure.
_BYTES_PER_TOKEN, _BYTES_PER_CHAIN, _BYTES_PER_FILE = 3.5, 25, 5000
_AMOUNTS = ["units", "tokens", "scorer_tokens", "bytes"]


@dataclass(frozen=True, slots=True)
class _CellRates:
    chains: ChainModel
    length_basis: str
    kept: float
    tokens_per_second: float | None
    speed_basis: str


def estimate_cost(lock: Lock, units: Sequence[Unit], measured: Measurements) -> dict[str, Any]:
    """GPU-hours are None where a speed is neither measured nor stated."""
    plan, totals = lock.plan, defaultdict[tuple[str, ...], Counter[str]](Counter)
    rates = cache(lambda model, dataset: _rates(plan, model, dataset, measured))
    per_problem: dict[tuple[str, ...], Any] = {}
    for unit in units:
        cell, kind = rates(unit.model, unit.dataset), (unit.model, unit.dataset, unit.role, unit.arm)
        if kind not in per_problem:
            per_problem[kind] = spending(lock, unit, cell.chains)
        problems = len(unit.problems) * (cell.kept if plan.screens(unit.role) else 1)
        tokens, read = problems * per_problem[kind].generated, problems * per_problem[kind].read
        size = (
            _BYTES_PER_TOKEN * tokens + _BYTES_PER_CHAIN * problems * unit.chains + _BYTES_PER_FILE * (1 + unit.sampled)
        )
        totals[kind[:3]].update(dict(zip(_AMOUNTS, (1, round(tokens), round(read), round(size)), strict=True)))
    found: list[dict[str, Any]] = [
        {"model": model, "dataset": dataset, "role": role, **amounts}
        for (model, dataset, role), amounts in totals.items()
    ]
    for row in found:
        cell = rates(row["model"], row["dataset"])
        row["gpu_hours"] = cell.tokens_per_second and row["tokens"] / cell.tokens_per_second / 3600
        if cell.speed_basis == "stated" and plan.cost.scorer_tokens_per_second:  # a measured speed includes scoring
            row["gpu_hours"] += row["scorer_tokens"] / plan.cost.scorer_tokens_per_second / 3600
    hours = None if any(row["gpu_hours"] is None for row in found) else sum(row["gpu_hours"] for row in found)
    cells = {cell: rates(*cell) for cell in dict.fromkeys((row["model"], row["dataset"]) for row in found)}
    return {
        **{name: sum(row[name] for row in found) for name in _AMOUNTS},
        "gpu_hours": hours,
        "budget_gpu_hours": plan.cost.gpu_hours,
        "over_budget": None if hours is None or plan.cost.gpu_hours is None else hours > plan.cost.gpu_hours,
        "gpus": plan.cost.gpus,
        "rows": found,
        "assumptions": [
            {"model": model, "dataset": dataset, "chain_tokens": cell.chains.mean, "length_basis": cell.length_basis}
            | {"tokens_per_second": cell.tokens_per_second, "speed_basis": cell.speed_basis, "kept": cell.kept}
            for (model, dataset), cell in cells.items()
        ],
    }


def cost_in_words(cost: dict[str, Any]) -> str:
    size = f"{cost['tokens']:,} tokens and {cost['bytes'] / 1e9:.3g} GB"
    if cost["gpu_hours"] is None:
        return f"About {size}. For GPU-hours, state `cost.tokens_per_second` or use `harness power --from` a pilot."
    hours, budget = cost["gpu_hours"], cost["budget_gpu_hours"]
    days = f"{hours / cost['gpus'] / 24:.1f} days on {plural(cost['gpus'], 'GPU')}"
    line = f"About {size}: {hours:,.{0 if hours >= 100 else 2}f} GPU-hours" + f", or {days}" * (hours >= 24) + "."
    if budget is None:
        return f"{line} The plan sets no budget (`cost.gpu_hours`)."
    standing = "OVER BUDGET" if cost["over_budget"] else "Within budget"
    return f"{line} {standing}: {hours / budget:.2f} times the plan's {budget:g} GPU-hours."


def _rates(plan: Plan, name: str, dataset: str, measured: Measurements) -> _CellRates:
    """The pilot's own cell if it has it; then the same model on other benchmarks; then what the plan states."""
    model, benchmark, source = plan.model(name), plan.benchmark(dataset), PurePath(plan.model(name).source).name
    own = [cell for cell in measured.cells if cell.model == source]
    same = [cell for cell in own if cell.benchmark == benchmark.identity]
    stated = model.cost.chain_tokens or plan.cost.chain_tokens
    limit = model.sampling.max_tokens
    if known := same or own or ([] if stated else measured.cells):
        scale = {each.identity: each.relative_length for each in plan.benchmarks}
        lengths = [n * benchmark.relative_length / scale.get(c.benchmark, 1) for c in known for n in c.lengths]
        basis = "measured" if same else "other benchmarks" if own else "other models"
    elif stated:
        spread, normal = plan.cost.length_spread, NormalDist()
        shape = [exp(spread * normal.inv_cdf((place + 0.5) / LENGTH_BINS)) for place in range(LENGTH_BINS)]
        lengths, basis = [stated * benchmark.relative_length * each / fmean(shape) for each in shape], "stated"
    else:
        lengths, basis = [limit], "max_tokens"
    steps = [cell.step_tokens for cell in known if cell.step_tokens]
    chains = ChainModel([min(length, limit) for length in lengths], fmean(steps) if steps else plan.cost.step_tokens)
    kept = next((cell.kept for cell in same if cell.kept is not None), 1.0)
    if source in measured.tokens_per_second:
        return _CellRates(chains, basis, kept, measured.tokens_per_second[source], "measured")
    speed = model.cost.tokens_per_second or plan.cost.tokens_per_second
    return _CellRates(chains, basis, kept, speed, "stated" if speed else "unknown")
