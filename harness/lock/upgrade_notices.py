"""A plan's upgrades, and the corrections that they brought, in words."""

from harness.lock.corrections import Correction, corrections_after, corrections_in_words, numbers_in_words
from harness.lock.ledger.entries import Upgrade
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock
from harness.text import plural

AFTER_UNBLINDING = "The code was corrected after unblinding."


def recorded_revision(ledger: Ledger, plan: str) -> int:
    """Return the number of the last correction that is on record for a plan."""
    return ledger.of(plan, "lock", "upgrade")[-1].revision


def upgrade_in_words(upgrade: Upgrade, release: str, lock: Lock) -> list[str]:
    """Describe an upgrade in full, for its entry in the ledger."""
    return _facts(upgrade, release, lock) + [str(correction) for correction in _brought_by(upgrade)]


def _facts(upgrade: Upgrade, release: str, lock: Lock) -> list[str]:
    seen = _seen_criteria(upgrade, lock)
    when = f"after the unblinding of {', '.join(seen)}" if seen else "before any recorded look"
    sentences = [
        f"Release {release} (code {upgrade.code['product'][:12]}) took over {when}.",
        f"All stored units were kept: {upgrade.stored:,} of the {upgrade.planned:,} planned.",
    ]
    sentences += [
        f"A shard ran release {each.release} with other code ({each.digest[:12]})." for each in upgrade.shards
    ]
    return sentences


def upgrade_notices(ledger: Ledger, lock: Lock, *, last_only: bool = False) -> list[str]:
    """Describe each upgrade of a plan in one notice, and each correction that it brought in another."""
    notices = []
    entries = ledger.of(lock.name, "upgrade")
    for entry in entries[-1:] if last_only else entries:
        upgrade = Upgrade(**entry.body)
        sentences = _facts(upgrade, entry.harness, lock)
        if upgrade.corrections:
            sentences.append(f"It brought {numbers_in_words(upgrade.corrections)}.")
        notices += [f"Upgrade at {entry.time}: {' '.join(sentences)}", *map(str, _brought_by(upgrade))]
    return notices


def correction_notices(ledger: Ledger, lock: Lock, before: int, criterion: str | None = None) -> list[str]:
    """Say what a verdict's reader must know of the corrections up to an entry: for one criterion, or for all."""
    notices = []
    for entry in ledger.of(lock.name, "upgrade"):
        if entry.index >= before:
            break
        upgrade = Upgrade(**entry.body)
        seen = [name for name in _seen_criteria(upgrade, lock) if criterion in (None, name)]
        brought = _brought_by(upgrade)
        if late := [each for each in brought if any(_can_change(each, name, lock) for name in seen)]:
            where = f"Those can change a result that was seen; see entry {entry.index} of the ledger."
            notices.append(f"{AFTER_UNBLINDING} {corrections_in_words(late, where)}")
        of_sampling = [each.number for each in brought if "sampling" in each.parts]
        if of_sampling and upgrade.cells:
            is_every = {(model, dataset) for model, dataset in upgrade.cells} == set(lock.plan.cells())
            cells = "; ".join(f"{model} on {dataset}" for model, dataset in upgrade.cells)
            notices.append(
                f"{plural(len(upgrade.cells), 'cell')} kept rollouts that were sampled before sampling was mended by "
                f"{numbers_in_words(of_sampling)}: {'all of them' if is_every and len(upgrade.cells) > 1 else cells}."
            )
    return notices


def _can_change(correction: Correction, criterion: str, lock: Lock) -> bool:
    return not {criterion, "sampling", *lock.evidence_parts}.isdisjoint(correction.parts)


def _brought_by(upgrade: Upgrade) -> list[Correction]:
    return [correction for correction in corrections_after(0) if correction.number in upgrade.corrections]


def _seen_criteria(upgrade: Upgrade, lock: Lock) -> list[str]:
    return [name for name in upgrade.seen if name in lock.criteria]
