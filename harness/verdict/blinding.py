"""The first look at outcomes goes on record before anything of them is shown."""

from collections.abc import Iterable

from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock, seen_criteria
from harness.text import markdown

_TELLS_OF = {"predictor": "a", "tuning": "a", "outcome": "a", "oracle": "bc", "headroom": "bc"}


def record_look(ledger: Ledger, lock: Lock, criteria: set[str], by: str, files: dict[str, str]) -> None:
    """Call inside `writing`. Nothing is recorded if all of `criteria` were seen before."""
    if new := sorted(criteria - seen_criteria(ledger.of(lock.name, "unblinding"))):
        prose = f"`harness {by}` computed on outcomes. From here on, no amendment is blind for: {', '.join(new)}."
        ledger.append(
            "unblinding", lock.name, f"Unblinding of {markdown(lock.name)}", prose, {"by": by, "criteria": new}, files
        )


def told_by(roles: Iterable[str]) -> set[str]:
    """The criteria that these rollouts decide, locked or not: one that is added later is no blinder for it."""
    return {criterion for role in roles for criterion in _TELLS_OF.get(role, "")}
