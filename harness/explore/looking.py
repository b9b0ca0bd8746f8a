"""The guard around a command that would show the outcomes of a study which is still blind."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from harness.errors import HarnessError, IntegrityError
from harness.lock.ledger.ledger import Ledger, writing
from harness.lock.lock import Lock, read_lock, seen_criteria
from harness.lock.units import ROLES
from harness.plan.study import Study
from harness.store.tables import METADATA_KEY
from harness.store.upgrading import record_upgrade
from harness.store.vouching import write_inventory
from harness.text import note
from harness.verdict.blinding import record_look, told_by


class _LivePlan(NamedTuple):
    """A locked plan with outcomes that nobody has looked at yet."""

    study: Study
    lock: Lock
    criteria: set[str]  # those that the file in question tells of


@contextmanager
def looking_at(path: Path, command: str, *, unblind: bool) -> Iterator[None]:
    """Guard a block that reads `path`, whose result must be shown only after the block.

    If the file holds outcomes of a blind study, this refuses, or with `unblind` records the look in its ledger.
    """
    live = _live_plan(path)
    if live and not unblind:
        raise IntegrityError(
            f"{path} holds outcomes of {live.lock.name}, which is still blind, so nothing was shown. `harness status` "
            "shows its progress. To look anyway, add --unblind: the ledger and the report will say that you did."
        )
    yield
    if live:
        study, lock, criteria = live
        lock = record_upgrade(study, lock)
        with writing(study) as ledger:
            record_look(ledger, lock, criteria, command, write_inventory(ledger, lock))
        note(f"recorded the unblinding of {lock.name}")
        from harness.report.publish import refresh_reports

        refresh_reports(study)


def is_simulated(path: Path) -> bool:
    """Whether `path` lies among the files of a simulated plan."""
    path = path.resolve()
    with suppress(HarnessError):
        study = Study.around(path)
        ledger = Ledger.read(study)
        for name in ledger.locked_plans():
            if path.is_relative_to(study.runs(name)) or path.is_relative_to(study.reports(name)):
                return read_lock(ledger, name).plan.simulated
    return False


def _live_plan(path: Path) -> _LivePlan | None:
    """Find the plan whose unseen outcomes `path` holds, by its place or by the lock that it cites."""
    cited = _cited_lock(path)
    path = path.resolve()
    for start in (path, Path.cwd()):
        try:
            study = Study.around(start)
        except HarnessError:
            continue
        if not cited and not path.is_relative_to(study.root / "runs"):
            continue
        ledger = Ledger.read(study)
        for lock in (read_lock(ledger, name) for name in ledger.locked_plans()):
            inside = path.is_relative_to(study.runs(lock.name))
            if inside or cited in [version.hash for version in lock.versions]:
                parts = path.relative_to(study.runs(lock.name)).parts if inside else ()
                criteria = told_by(role for role in ROLES if role in parts) or set("abc")
                if (criteria & set(lock.criteria)) - seen_criteria(ledger.of(lock.name, "unblinding")):
                    return _LivePlan(study, lock, criteria)
    return None


def _cited_lock(path: Path) -> str | None:
    """Read the lock that a unit's file cites. Evidence is written only after a look, so it needs no guard."""
    with suppress(pa.ArrowException, OSError, LookupError, TypeError, ValueError):
        metadata = json.loads(pq.read_schema(path).metadata[METADATA_KEY])
        return str(metadata["lock"]) if "unit" in metadata else None
    return None
