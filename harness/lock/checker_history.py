"""Which checker code grades each version of a plan, as the ledger records it."""

from dataclasses import dataclass

from harness.lock.ledger.entries import Entry
from harness.lock.ledger.ledger import Ledger


@dataclass(frozen=True, slots=True)
class CheckerCode:
    digest: str
    revision: int  # of the release that put it on record
    amended: bool = False  # an amendment accepted the grades that it changes


def later_checkers(ledger: Ledger, version: Entry) -> tuple[CheckerCode, ...]:
    """List the checkers that followed the one which a lock or an amendment pins.

    An upgrade's checker reaches every version of the plan. One that an amendment accepts reaches none before that
    amendment, or a checker edited after a look could change the verdict of the last blind plan.
    """
    entries = ledger.of(version.plan, "lock", "amendment", "upgrade")
    later = [entry for entry in entries if entry.index > version.index and entry.kind == "amendment"]
    barred = {entry.body.get("checker") for entry in later}
    pinned = _pinned_checker(version)
    found: list[CheckerCode] = []
    for entry in entries:
        if entry.kind == "upgrade":
            digest = entry.body["code"]["checker"]
            in_force = found[-1].digest if found else pinned
            if digest != in_force and digest not in barred:
                found.append(CheckerCode(digest, entry.revision))
        elif entry.index > version.index and (entry.body.get("checker") or _pinned_checker(entry) != pinned):
            break
        elif entry.body.get("checker"):
            found.append(CheckerCode(entry.body["checker"], entry.revision, amended=True))
    return tuple(found)


def _pinned_checker(entry: Entry) -> object:
    """Return the digest of the checker that an entry pins.

    In format 1, an amendment pinned the checker anew. A damaged entry is left for `read_lock` to report.
    """
    try:
        return entry.body["locked"]["pins"]["code"]["checker"]
    except (KeyError, TypeError):
        return None
