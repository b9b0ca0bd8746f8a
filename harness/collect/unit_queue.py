"""Which unit a worker takes next."""

import time
from collections.abc import Collection, Iterable, Sequence

from harness.collect.claims import Claims
from harness.lock.units import Unit
from harness.store.layout import Layout

_STEERING = {"screening": 0, "reference": 0, "tuning": 1}  # other roles wait for these, so all cells do them first
_SECONDS_BETWEEN_LOOKS = 0.5


class UnitQueue:
    """Hands out each unit once all that it needs is stored, by this worker or by another."""

    def __init__(self, layout: Layout, units: Sequence[Unit], claims: Claims) -> None:
        self._layout = layout
        self._claims = claims
        self._waiting = dict.fromkeys(sorted(units, key=lambda unit: _STEERING.get(unit.role, 2)))
        self._unfinished = set(units)
        self._next_look = 0.0
        self.running: set[Unit] = set()

    @property
    def unfinished(self) -> list[Unit]:
        return [*self.running, *self._waiting]

    def take(self) -> Unit | None:
        """Claim the next unit, or return None while each one left awaits another or is with another worker."""
        if time.monotonic() < self._next_look:
            return None
        while unit := self._claim_first_ready():
            del self._waiting[unit]
            self.running.add(unit)
            if self._layout.missing(unit):
                return unit
            self.finish(unit)
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        return None

    def has_prospects(self) -> bool:
        """Tell whether a unit is free, or will be once another worker is done with what it needs."""
        for unit in self._waiting:
            if not self._is_ready(unit):
                return True
            if self._claims.take(unit):
                self._claims.release(unit)
                return True
        return False

    def finish(self, unit: Unit) -> None:
        self._unfinished.remove(unit)
        self._release(unit)

    def give_up(self, units: Iterable[Unit]) -> list[Unit]:
        """Drop units and all that wait in their cells. Returns those of other cells that needed one, dropped too."""
        dropped = set(units)
        cells = {(unit.model, unit.dataset) for unit in dropped}
        for unit in dropped & self.running:
            self._release(unit)
        blocked = blocked_units(self._waiting, cells, dropped)
        for unit in blocked:
            del self._waiting[unit]
        borrowers = [unit for unit in blocked if (unit.model, unit.dataset) not in cells]
        return sorted(borrowers, key=lambda unit: unit.name)

    def _claim_first_ready(self) -> Unit | None:
        for unit in self._waiting:
            if self._is_ready(unit) and self._claims.take(unit):
                return unit
        return None

    def _is_ready(self, unit: Unit) -> bool:
        return self._unfinished.isdisjoint(unit.needs)

    def _release(self, unit: Unit) -> None:
        self.running.remove(unit)
        self._claims.release(unit)
        self._next_look = 0.0


def blocked_units(
    waiting: Iterable[Unit], failed_cells: Collection[tuple[str, str]], dropped: Iterable[Unit] = ()
) -> set[Unit]:
    """Find the waiting units that cannot be collected: those of a failed cell, and those that need a lost unit.

    A unit is lost if it is blocked or `dropped`. In `waiting`, each must come after those that it needs.
    """
    lost = set(dropped)
    blocked = set()
    for unit in waiting:
        if (unit.model, unit.dataset) in failed_cells or not lost.isdisjoint(unit.needs):
            lost.add(unit)
            blocked.add(unit)
    return blocked
