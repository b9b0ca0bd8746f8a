"""Which plan a command works on. Where the user names none, it says which it took."""

from typing import TYPE_CHECKING

from harness.plan.study import Study, locate_plan
from harness.text import note

if TYPE_CHECKING:
    from harness.lock.lock import Lock
    from harness.plan.source import PlanSource


def unlocked_plan(argument: str | None) -> tuple[Study, str]:
    from harness.lock.locking import plan_to_lock

    study, name = locate_plan(argument)
    if name is None:
        name = plan_to_lock(study)
        note(f"plan: {study.relative(study.plan_path(name))}")
    return study, name


def locked_plan(argument: str | None) -> tuple[Study, "Lock", "PlanSource"]:
    from harness.lock.ledger.ledger import Ledger
    from harness.lock.matching import require_lock

    study, name = locate_plan(argument)
    locked, source = require_lock(Ledger.read(study), name)
    if name is None:
        note(f"plan: {source.document.shown_as}")
    return study, locked, source


def locked_name(argument: str | None) -> tuple[Study, str]:
    """Find the study and the name of a locked plan, whether or not its file still matches its lock."""
    from harness.lock import matching
    from harness.lock.ledger.ledger import Ledger

    study, name = locate_plan(argument)
    found = matching.locked_name(Ledger.read(study), name)
    if name is None:
        note(f"plan: {study.relative(study.plan_path(found))}")
    return study, found
