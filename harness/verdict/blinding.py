"""Recording the first look at outcomes, which happens before anything of them is shown."""

from collections.abc import Iterable

from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock, seen_criteria
from harness.text import markdown

_TELLS_OF = {"predictor": "a", "tuning": "a", "outcome": "a", "oracle": "bc", "headroom": "bc"}


def record_look(ledger: Ledger, lock: Lock, criteria: set[str], by: str, files: dict[str, str]) -> None:
    """Record that the outcomes of `criteria` have been seen, unless all were before. Call it inside `writing`."""
    if new := sorted(criteria - seen_criteria(ledger.of(lock.name, "unblinding"))):
        prose = f"`harness {by}` computed on outcomes. From here on, no amendment is blind for: {', '.join(new)}."
        ledger.append(
            "unblinding", lock.name, f"Unblinding of {markdown(lock.name)}", prose, {"by": by, "criteria": new}, files
        )


def told_by(roles: Iterable[str]) -> set[str]:
    """Return the criteria that the rollouts of these roles decide.

    Criteria that the plan lacks count too, since one that is added after the look is not blind either.
    """
    return {criterion for role in roles for criterion in _TELLS_OF.get(role, "")}
