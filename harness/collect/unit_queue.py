"""Which unit a worker takes next."""

import time
from collections.abc import Collection, Iterable, Sequence

from harness.collect.claims import Claims
from harness.lock.units import Unit
from harness.store.layout import Layout

_STEERING = {"screening": 0, "reference": 0, "tuning": 1}  # other roles wait for these, so all cells do them first
_SECONDS_BETWEEN_LOOKS = 0.5


class UnitQueue:
    """Hands out each unit in its stage, once all that it needs is stored, by this worker or by another."""

    def __init__(self, layout: Layout, stages: Sequence[Sequence[Unit]], claims: Claims) -> None:
        self._layout = layout
        self._claims = claims
        self._waiting = {
            unit: stage
            for stage, units in enumerate(stages)
            for unit in sorted(units, key=lambda unit: _STEERING.get(unit.role, 2))
        }
        self._unfinished = set(self._waiting)
        self._next_look = 0.0
        self.running: set[Unit] = set()

    @property
    def unfinished(self) -> list[Unit]:
        return [*self.running, *self._waiting]

    def take(self, stage: int) -> Unit | None:
        """Claim the stage's next unit, or return None while each one left awaits another or is with another worker."""
        if time.monotonic() < self._next_look:
            return None
        while unit := self._claim_first_ready(stage):
            del self._waiting[unit]
            self.running.add(unit)
            if self._layout.missing(unit):
                return unit
            self.finish(unit)
        self._next_look = time.monotonic() + _SECONDS_BETWEEN_LOOKS
        return None

    def next_stage(self, current: int = 0) -> int | None:
        """Name the stage to work on, or return None if all that is left is with other workers.

        A worker keeps to its stage while that has a free unit, since a change loads models. It then goes to the first
        that has one, be it an earlier stage whose worker has died. With none free, it stays and waits.
        """
        free = []
        is_waiting = False
        for unit, stage in list(self._waiting.items()):
            if not self._is_ready(unit):
                is_waiting = True
            elif self._claims.take(unit):
                self._claims.release(unit)
                if not self._layout.missing(unit):  # another worker has stored it
                    del self._waiting[unit]
                    self._unfinished.remove(unit)
                elif stage == current:
                    self._next_look = 0.0
                    return current
                else:
                    free.append(stage)
        if free:
            self._next_look = 0.0
            return free[0]
        return current if is_waiting else None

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

    def _claim_first_ready(self, wanted: int) -> Unit | None:
        """Claim a unit of the stage, or an earlier one that another worker has stored and that others may wait for."""
        for unit, stage in self._waiting.items():
            if stage > wanted:
                break
            if self._is_ready(unit) and (stage == wanted or not self._layout.missing(unit)) and self._claims.take(unit):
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
