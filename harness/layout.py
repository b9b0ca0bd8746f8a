"""Where each unit's files lie under runs/PLAN, across all versions of a plan."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.files import file_digest
from harness.findings import Finding
from harness.plan.lock import Lock
from harness.study import Study
from harness.units import Unit, planned_units


@dataclass(frozen=True)
class Layout:
    study: Study
    lock: Lock

    @property
    def folder(self) -> Path:
        return self.study.runs(self.lock.name)

    def files(self, unit: Unit) -> dict[str, str]:
        """The unit's file in each layer. The first holds what was sampled or scored."""
        if not unit.sampled:
            return {"scores": f"scores/{unit.name}"}
        return {"rollouts": f"rollouts/{unit.name}", "grades": f"grades/{unit.name[:-8]}-{unit.grading[:8]}.parquet"}

    def missing(self, unit: Unit) -> list[str]:
        return [layer for layer, name in self.files(unit).items() if not (self.folder / name).is_file()]

    def has(self, unit: Unit) -> bool:
        """Whether the costly part is done; grades may still be missing."""
        return (self.folder / next(iter(self.files(unit).values()))).is_file()

    @cached_property
    def origins(self) -> dict[str, tuple[Lock, Unit]]:
        """Every file that any version plans, with the first version that does. That is the lock which it cites."""
        found: dict[str, tuple[Lock, Unit]] = {}
        for version in self.lock.versions:
            for unit in planned_units(version):
                for name in self.files(unit).values():
                    found.setdefault(name, (version, unit))
        return found

    def inventory(self) -> dict[str, str]:
        return {name: digest for name in sorted(self.origins) if (digest := file_digest(self.folder / name))}

    def unplanned(self) -> list[Finding]:
        return [
            Finding(self.study.relative(path), "is not a unit of the locked plan")
            for path in sorted(self.folder.rglob("[!.]*.parquet"))
            if path.relative_to(self.folder).as_posix() not in self.origins
        ]
