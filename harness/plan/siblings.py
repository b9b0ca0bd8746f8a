"""What a reader must know about other plans in the same ledger."""

from harness.plan.ledger import Ledger
from harness.plan.lock import Lock
from harness.plan.source import changed_fields

_MOST_FIELDS = 8


def sibling_notices(ledger: Ledger, lock: Lock) -> list[str]:
    """A plan that repeats the seed of one that has verdicts draws the same data, so its rules were not set blind."""
    own = next((entry.index for entry in ledger.of(lock.name, "lock")), len(ledger.entries) + 1)
    notices = []
    for name in ledger.locked_plans():
        if name == lock.name:
            continue
        other, verdicts = Lock.from_entry(ledger.of(name, "lock")[0]), ledger.verdicts(name)
        results = ", ".join(f"{criterion} {entry.body['verdict']}" for criterion, entry in verdicts.items())
        notice = f"The same ledger also locks {name} ({results or 'no verdict'})."
        same_draws = other.plan.seed == lock.plan.seed and set(other.plan.cells()) & set(lock.plan.cells())
        if same_draws and any(entry.index < own for entry in verdicts.values()):
            changes = changed_fields(other.plan, lock.plan)
            listed = "; ".join(changes[:_MOST_FIELDS]) + "; and more" * (len(changes) > _MOST_FIELDS)
            notice = (
                f"NOT BLIND: this plan was locked after {name} had verdicts ({results}), and with the same seed it "
                f"draws the same problems and rollout seeds. It changes: {listed or 'nothing'}."
            )
        notices.append(notice)
    return notices
