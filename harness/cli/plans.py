"""Which plan a command works on. Where the user names none, it says which it took."""

from typing import TYPE_CHECKING

from harness.study import Study, locate_plan
from harness.text import note

if TYPE_CHECKING:
    from harness.plan.lock import Lock
    from harness.plan.source import PlanSource


def unlocked_plan(argument: str | None) -> tuple[Study, str]:
    from harness.plan.locking import plan_to_lock

    study, name = locate_plan(argument)
    if name is None:
        name = plan_to_lock(study)
        note(f"plan: {study.relative(study.plan_path(name))}")
    return study, name


def locked_plan(argument: str | None) -> tuple[Study, "Lock", "PlanSource"]:
    from harness.plan.ledger import Ledger
    from harness.plan.matching import require_lock

    study, name = locate_plan(argument)
    locked, source = require_lock(Ledger.read(study), name)
    if name is None:
        note(f"plan: {source.document.shown_as}")
    return study, locked, source


def locked_name(argument: str | None) -> tuple[Study, str]:
    """Whether or not its file still matches its lock."""
    from harness.plan import matching
    from harness.plan.ledger import Ledger

    study, name = locate_plan(argument)
    found = matching.locked_name(Ledger.read(study), name)
    if name is None:
        note(f"plan: {study.relative(study.plan_path(found))}")
    return study, found
