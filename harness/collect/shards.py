"""Dividing a plan's units by their expected time. It rests on the lock alone, so all workers agree without talking."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from harness.collect.cost.estimate import estimate_cost
from harness.errors import UsageError, suggestion
from harness.lock.lock import Lock
from harness.lock.units import Unit


@dataclass(frozen=True, slots=True)
class Shard:
    index: int
    count: int
    models: Sequence[str] = ()  # the shards divide only these; none means all

    @classmethod
    def parse(cls, text: str, models: Sequence[str]) -> "Shard":
        found = re.fullmatch(r"\s*([0-9]{1,6})\s*/\s*([0-9]{1,6})\s*", text)
        if not found or int(found[1]) >= int(found[2]):
            raise UsageError(f"--shard {text} is not I/N with I from 0 to N - 1. The first of eight is --shard 0/8.")
        return cls(index=int(found[1]), count=int(found[2]), models=models)

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    def share(self, lock: Lock, units: Sequence[Unit]) -> list[Unit]:
        """Select this shard's units: a stretch of the plan's order, which goes model by model, and what that needs."""
        known = [model.name for model in lock.plan.models]
        for name in self.models:
            if name not in known:
                raise UsageError(f"the plan has no model {name!r}; {suggestion(name, known)}")
        units = [unit for unit in units if unit.model in (self.models or known)]
        efforts = expected_efforts(lock, units)
        total = sum(efforts.values())
        passed = 0
        own = set()
        for unit, effort in efforts.items():
            if (2 * passed + effort) * self.count // (2 * total) == self.index:
                own.add(unit)
            passed += effort
        for unit in reversed(units):
            if unit in own:
                own.update(unit.needs)
        return [unit for unit in units if unit in own]


def expected_efforts(lock: Lock, units: Sequence[Unit]) -> dict[Unit, int]:
    """Weigh each unit in proportion to its expected time on the clock.

    The weights are whole numbers, so that no two machines round a boundary differently.
    """
    cost = estimate_cost(lock, units, lock.measured)
    rows = {(row.model, row.dataset, row.role): row for row in cost.rows}
    chains_by_row = dict.fromkeys(rows, 0)
    for unit in units:
        chains_by_row[unit.model, unit.dataset, unit.role] += unit.chains * len(unit.problems)
    efforts = {}
    for unit in units:
        key = (unit.model, unit.dataset, unit.role)
        row = rows[key]
        if cost.gpu_hours and row.gpu_hours is not None:
            of_row = row.gpu_hours * 3_600_000
        else:
            of_row = row.tokens * (lock.pins.models[unit.model].billions or 1) * 1000
        chains = unit.chains * len(unit.problems)
        gpus = lock.plan.model(unit.model).tensor_parallel
        efforts[unit] = 1 + round(of_row * chains / max(1, chains_by_row[key]) / gpus)
    return efforts
