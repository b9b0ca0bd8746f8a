"""Tokens, disk and GPU-hours of a plan, by cell and role."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from harness.collect.cost.gpu_time import Pricing
from harness.collect.cost.rates import CellRates, cell_rates
from harness.collect.cost.tokens import Spending, spending
from harness.lock.lock import Lock
from harness.lock.power_result import Measurements
from harness.lock.units import Unit
from harness.plan.options import RunOptions
from harness.text import plural

# As compressed Parquet: a token's id and text, a chain's other columns and its grade, and a file's own structure.
BYTES_PER_TOKEN = 3.5
_BYTES_PER_CHAIN = 25
_BYTES_PER_FILE = 5000


@dataclass(frozen=True, slots=True)
class CostRow:
    """The expected cost of one role in one cell."""

    model: str
    dataset: str
    role: str
    units: int
    tokens: int
    scorer_tokens: int
    bytes: int
    gpu_hours: float | None  # None where the model's speed is neither measured nor stated


@dataclass(frozen=True, slots=True)
class Assumption:
    """The length and the speed that a cell's cost rests on, and where each comes from."""

    model: str
    dataset: str
    chain_tokens: float
    length_basis: str
    tokens_per_second: float | None
    speed_basis: str
    kept: float  # the share of problems that screening keeps


@dataclass(frozen=True, slots=True)
class Workload:
    """An amount of sampling that is still to do."""

    units: int
    tokens: int
    gpu_hours: float | None


@dataclass(frozen=True, slots=True)
class CostEstimate:
    """The expected cost of some units. Its JSON has these fields in this order."""

    units: int
    tokens: int
    scorer_tokens: int
    bytes: int
    gpu_hours: float | None  # None if any row's are
    budget_gpu_hours: float | None
    over_budget: bool | None
    gpus: int
    rows: list[CostRow]
    assumptions: list[Assumption]
    placement: str | None  # where the PRMs were taken to run, in words
    scoring_is_free: bool  # real PRMs read, and the plan does not say how fast

    @property
    def workload(self) -> Workload:
        return Workload(units=self.units, tokens=self.tokens, gpu_hours=self.gpu_hours)


def estimate_cost(
    lock: Lock, units: Sequence[Unit], measured: Measurements, options: RunOptions | None = None, gpus: int = 0
) -> CostEstimate:
    """Estimate what `units` will cost, from the lengths and speeds that were measured or that the plan states.

    The PRMs are placed as a run with these `options` and so many `gpus` would; by default, with no GPU to spare.
    """
    pricing = Pricing(lock, units, options or RunOptions(), gpus)
    placement = pricing.in_words()
    plan = lock.plan
    groups: dict[tuple[str, str, str], list[Unit]] = defaultdict(list)
    for unit in units:
        groups[unit.model, unit.dataset, unit.role].append(unit)
    cells = dict.fromkeys((model, dataset) for model, dataset, _ in groups)
    rates = {(model, dataset): cell_rates(plan, model, dataset, measured) for model, dataset in cells}
    rows = [_row(lock, own, rates[model, dataset], pricing) for (model, dataset, _), own in groups.items()]
    hours = total_gpu_hours(rows)
    budget = plan.cost.gpu_hours
    return CostEstimate(
        units=len(units),
        tokens=sum(row.tokens for row in rows),
        scorer_tokens=sum(row.scorer_tokens for row in rows),
        bytes=sum(row.bytes for row in rows),
        gpu_hours=hours,
        budget_gpu_hours=budget,
        over_budget=None if hours is None or budget is None else hours > budget,
        gpus=plan.cost.gpus,
        rows=rows,
        assumptions=[_assumption(model, dataset, own) for (model, dataset), own in rates.items()],
        placement=placement,
        scoring_is_free=bool(placement and hours and not plan.cost.scorer_tokens_per_second),
    )


def total_gpu_hours(rows: Sequence[CostRow]) -> float | None:
    """Add up the rows' GPU-hours, or return None if any of them is unknown."""
    known = [row.gpu_hours for row in rows if row.gpu_hours is not None]
    return sum(known) if len(known) == len(rows) else None


def _row(lock: Lock, units: Sequence[Unit], rates: CellRates, pricing: Pricing) -> CostRow:
    """Add up the units of one role in one cell."""
    plan = lock.plan
    first = units[0]
    kept = rates.kept if plan.screens(first.role) else 1
    per_problem: dict[str, Spending] = {}  # by arm
    tokens = 0
    scorer_tokens = 0
    size = 0
    seconds = 0.0
    for unit in units:
        if unit.arm not in per_problem:
            per_problem[unit.arm] = spending(lock, unit, rates.chains)
        problems = len(unit.problems) * kept
        generated = problems * per_problem[unit.arm].generated
        files = 2 if unit.sampled else 1
        tokens += round(generated)
        read = round(problems * per_problem[unit.arm].read)
        scorer_tokens += read
        if rates.tokens_per_second:
            seconds += pricing.gpu_seconds(unit, round(generated), read, rates.tokens_per_second)
        size += round(BYTES_PER_TOKEN * generated + _BYTES_PER_CHAIN * problems * unit.chains + _BYTES_PER_FILE * files)
    return CostRow(
        model=first.model,
        dataset=first.dataset,
        role=first.role,
        units=len(units),
        tokens=tokens,
        scorer_tokens=scorer_tokens,
        bytes=size,
        gpu_hours=seconds / 3600 if rates.tokens_per_second else None,
    )


def _assumption(model: str, dataset: str, rates: CellRates) -> Assumption:
    return Assumption(
        model=model,
        dataset=dataset,
        chain_tokens=rates.chains.mean,
        length_basis=rates.length_basis,
        tokens_per_second=rates.tokens_per_second,
        speed_basis=rates.speed_basis,
        kept=rates.kept,
    )


def cost_in_words(cost: CostEstimate) -> str:
    size = f"{cost.tokens:,} tokens and {cost.bytes / 1e9:.3g} GB"
    hours = cost.gpu_hours
    if hours is None:
        return f"About {size}. For GPU-hours, state `cost.tokens_per_second` or use `harness power --from` a pilot."
    digits = 0 if hours >= 100 else 2
    line = f"About {size}: {hours:,.{digits}f} GPU-hours"
    if hours >= 24:
        line += f", or {hours / cost.gpus / 24:.1f} days on {plural(cost.gpus, 'GPU')}"
    budget = cost.budget_gpu_hours
    if budget is None:
        return f"{line}. The plan sets no budget (`cost.gpu_hours`)."
    standing = "OVER BUDGET" if cost.over_budget else "Within budget"
    return f"{line}. {standing}: {hours / budget:.2f} times the plan's {budget:g} GPU-hours."
