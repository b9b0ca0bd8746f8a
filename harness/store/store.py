"""runs/PLAN: rollouts, and the grades and scores derived from them, one write-once file per unit and layer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from harness.errors import IntegrityError
from harness.files import content_digest, file_digest, write_once
from harness.lock.units import Unit
from harness.store.layout import Layout, grades_file
from harness.store.rows import RolloutRow
from harness.store.tables import GRADES, ROLLOUTS, SCORES
from sampling.chains import Rollout
from sampling.packed import PackedChain

_TABLES = {"rollouts": ROLLOUTS, "grades": GRADES, "scores": SCORES}


@dataclass(frozen=True, slots=True)
class Layer:
    """One file of a unit as read: its rollouts, its grades or its scores."""

    table: pa.Table
    metadata: dict[str, Any]
    digest: str

    def rows(self, *columns: str) -> Iterable[tuple[Any, ...]]:
        return zip(*(self.table[column].to_pylist() for column in columns), strict=True)


@dataclass(frozen=True)
class Store(Layout):
    """Reads and writes a plan's units, and refuses a file that contradicts the ledger."""

    recorded: Mapping[str, str]  # digests that the ledger already vouches for, by file

    def vouches_for(self, unit: Unit) -> bool:
        """Tell whether the ledger shows that the unit was once complete."""
        if not unit.sampled:
            return self.files(unit)["scores"] in self.recorded
        graded = any(name in self.recorded for name in self._grades_files(unit))
        return graded and self.files(unit)["rollouts"] in self.recorded

    def _grades_files(self, unit: Unit) -> list[str]:
        return [grades_file(unit, checker.digest) for checker in self.lock.checkers]

    def make_room(self, units: Sequence[Unit]) -> dict[Unit, list[str]]:
        """Delete what was made from lost rollouts, and return the layers that each unfinished unit lacks."""
        # Other workers may be writing. They store a unit after its needs, so looking in reverse sees no false gap.
        lacking = {unit: self.missing(unit) for unit in reversed(units)}
        lost: dict[Unit, list[Unit]] = {unit: [] for unit in units if "rollouts" in lacking[unit]}
        for unit in units:
            if unit not in lost and lacking[unit] != ["scores"]:
                for need in filter(lost.__contains__, unit.needs):
                    lost[need].append(unit)
        for unit, stored_users in lost.items():
            if stored_users or "grades" not in lacking[unit]:
                self._clear_for_sampling(unit, stored_users)
                lacking |= {each: self.missing(each) for each in [unit, *stored_users]}
        return {unit: lacking[unit] for unit in units if lacking[unit]}

    def _clear_for_sampling(self, unit: Unit, stored_users: Sequence[Unit]) -> None:
        """Delete the grades and scores of a unit whose rollouts were lost, since new ones may come out otherwise."""
        folder = self.folder
        files = self.files(unit)
        if files["rollouts"] in self.recorded or self.lock.plan.engine_kind.repeatable or self.has(unit):
            return  # only the same bytes will be written, or another worker has just stored it
        if steered := [user for user in stored_users if user.sampled]:
            users = "".join(f"\n  {self.study.relative(folder / self.files(user)['rollouts'])}" for user in steered)
            raise IntegrityError(
                f"{self.study.relative(folder / files['rollouts'])} is missing, but its results steered:{users}\n"
                "Restore it, or move those files away too, so that all are sampled again."
            )
        for name in [*self._grades_files(unit), *(self.files(user)["scores"] for user in stored_users)]:
            (folder / name).unlink(missing_ok=True)

    def write(self, unit: Unit, layer: str, rows: Iterable[Sequence[object]], **metadata: object) -> str | None:
        """Store a layer and return its digest, or None if it is stored already: a unit is never overwritten."""
        name = self._grades_files(unit)[-1] if layer == "grades" else self.files(unit)[layer]
        table = _TABLES[layer]
        path = self.folder / name
        content = table.encode(table.from_rows(rows), lock=self.origins[name][0].hash, unit=unit.key, **metadata)
        digest = content_digest(content)
        if self.recorded.get(name, digest) != digest:
            raise IntegrityError(
                f"{self.study.relative(path)} is recorded in the ledger but missing, and making it again gave other "
                "content, which was not kept. Restore the file from a backup."
            )
        return digest if write_once(path, content) else None

    def write_rollouts(self, unit: Unit, rollouts: Mapping[str, Sequence[Rollout]], **metadata: object) -> str | None:
        rows = (_rollout_row(problem, rollout) for problem, own in rollouts.items() for rollout in own)
        return self.write(unit, "rollouts", rows, **metadata)

    def read(self, unit: Unit, layer: str, columns: Sequence[str] | None = None) -> Layer:
        return self._read(self.files(unit)[layer], layer, columns)

    def first_grades(self, unit: Unit) -> Layer | None:
        """Read the earliest stored grades of a unit that has since been graded again, or return None for any other."""
        stored = [name for name in self._gradings[unit.name] if (self.folder / name).is_file()]
        if not stored or stored[0] == self.files(unit)["grades"]:
            return None
        return self._read(stored[0], "grades", None)

    def steering_grades(self, unit: Unit) -> Layer | None:
        """Read the grades by which later units were sampled, or return None if those are still the unit's latest."""
        names = self._grades_files(unit)
        first = next(name for name in names if name in self.recorded or (self.folder / name).is_file())
        if first == self.files(unit)["grades"]:
            return None
        if not (self.folder / first).is_file():
            shown = self.study.relative(self.folder / first)
            raise IntegrityError(
                f"{shown} is missing, and it holds the grades by which problems were kept. Restore it."
            )
        return self._read(first, "grades", None)

    @cached_property
    def _gradings(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for name, (_, unit) in self.origins.items():
            if name.startswith("grades/"):
                names[unit.name].append(name)
        return names

    def _read(self, name: str, layer: str, columns: Sequence[str] | None) -> Layer:
        (lock, unit) = self.origins[name]
        path = self.folder / name
        content = path.read_bytes()
        shown = self.study.relative(path)
        table, metadata = _TABLES[layer].decode(content, shown, columns)
        for key, due in {"lock": lock.hash, "unit": unit.key}.items():
            if metadata.get(key) != due:
                found = str(metadata.get(key))[:64]
                raise IntegrityError(
                    f"{shown} belongs to another {key} (expected {due}, found {found}). Restore the right file."
                )
        return Layer(table, metadata, content_digest(content))

    def read_layers(self, unit: Unit, rollout_columns: Sequence[str]) -> dict[str, Layer]:
        """Read all stored layers of a unit. Each derived one names its rollouts' digest, which shows an edit."""
        present = [layer for layer in self.files(unit) if layer not in self.missing(unit)]
        layers = {name: self.read(unit, name, rollout_columns if name == "rollouts" else None) for name in present}
        source = self.folder / self.files(unit if unit.sampled else unit.needs[0])["rollouts"]
        digest = layers["rollouts"].digest if "rollouts" in layers else file_digest(source)
        for name, layer in layers.items():
            if name != "rollouts" and layer.metadata.get("rollouts") != digest:
                shown = self.study.relative(source)
                raise IntegrityError(f"{shown} is not the file that its {name} were made from. Restore it.")
        return layers

    def read_rollouts(self, unit: Unit) -> tuple[dict[str, list[Rollout]], str]:
        """Read a unit's rollouts, and return them by problem with the file's digest."""
        layer = self.read(unit, "rollouts")
        rollouts: dict[str, dict[str, Rollout]] = {}
        rows = layer.table.drop_columns(["tokens", "length"]).to_pylist()
        for row, own in zip(rows, layer.table["tokens"], strict=True):
            known = rollouts.setdefault(row.pop("problem"), {})
            stem = known[row["parent"]].chain if row["parent"] else None
            chain = PackedChain(own.values.to_numpy().tolist(), stem, row["start"])
            known[row["place"]] = Rollout(
                **row | {"chain": chain, "cuts": tuple(row["cuts"]), "roots": tuple(row["roots"])}
            )
        return {problem: list(known.values()) for problem, known in rollouts.items()}, layer.digest


def _rollout_row(problem: str, rollout: Rollout) -> RolloutRow:
    return RolloutRow(
        problem=problem,
        place=rollout.place,
        kind=rollout.kind,
        seed=rollout.seed,
        parent=rollout.parent,
        start=rollout.start,
        generated=rollout.generated,
        length=len(rollout.chain),
        tokens=np.frombuffer(rollout.chain.own, np.int32),
        finish=rollout.finish,
        text=rollout.text,
        cuts=rollout.cuts,
        roots=rollout.roots,
        score=rollout.score,
        scorer_tokens=rollout.scorer_tokens,
        overflowed=rollout.overflowed,
        chosen=rollout.chosen,
    )
