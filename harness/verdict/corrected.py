"""Which corrections reach a recorded result, and what a corrected verdict may say."""

from collections.abc import Iterable

from estimators.verdict import Verdict
from harness.lock.corrections import Correction, corrections_after, numbers_in_words
from harness.lock.ledger.entries import Entry
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock
from harness.store.evidence.evidence import evidence_files, published_roles
from harness.verdict.analysis.results import analysis_file
from harness.verdict.criteria.document import RecordedVerdict, VerdictDocument
from harness.verdict.criteria.verdict import verdict_file

NEVER_RAISED = (
    "the corrected result is a PASS, but a correction never raises a recorded verdict to PASS, "
    "as its data had been seen"
)


def rule_corrections(original: Entry, revision: int) -> list[Correction]:
    """List the corrections after `revision` that change how a verdict or an analysis follows from its evidence."""
    return corrections_after(revision, [original.body.get("criterion", "analysis")])


def corrections_to_apply(original: Entry, revision: int) -> list[Correction]:
    """List the corrections after `revision` for which a recorded result must be computed again.

    Those are the corrections of its rule. A verdict adds those of sampling, since it must name the cells that were
    sampled before them.
    """
    if original.kind == "verdict":
        return corrections_after(revision, [original.body["criterion"], "sampling"])
    return rule_corrections(original, revision)


def evidence_corrections(ledger: Ledger, version: Lock, role: str, before: int | None = None) -> list[Correction]:
    """The corrections that a role's published evidence lacks: now, or as the ledger stood before an entry."""
    end = before or ledger.next_index
    entries = [entry for entry in ledger.entries if entry.plan == version.name and entry.index < end]
    name = evidence_files(version, role, {name for entry in entries for name in entry.files})["outcomes"]
    made = next((entry for entry in entries if name in entry.files), None)
    if made is None:
        return []
    lacking = corrections_after(made.revision, version.evidence_parts)
    return [each for each in lacking if before is None or each.number <= entries[-1].revision]


def not_applied(corrections: Iterable[Correction], lock: Lock) -> list[str]:
    """Say in one notice, if there are any, that published evidence lacks these corrections."""
    numbers = {correction.number for correction in corrections}
    if not numbers:
        return []
    return [
        f"{numbers_in_words(numbers).capitalize()} {'was' if len(numbers) == 1 else 'were'} not applied to the "
        f"evidence. That needs `harness run {lock.name}`, with the rollouts under runs/."
    ]


def unapplied_corrections(ledger: Ledger, lock: Lock) -> list[str]:
    """A notice of the corrections that some of the plan's published evidence lacks."""
    recorded = ledger.recorded_files(lock.name)
    published = [(version, role) for version in lock.versions for role in published_roles(version, recorded)]
    return not_applied(
        (each for version, role in published for each in evidence_corrections(ledger, version, role)), lock
    )


def result_file(version: Lock, original: Entry, corrected_in: int | None = None) -> str:
    """The file of a recorded verdict or analysis, or of its correction in a later entry."""
    criterion = original.body.get("criterion")
    name = verdict_file(version, criterion) if criterion else analysis_file(version)
    if corrected_in in (None, original.index):
        return name
    return f"{name.removesuffix('.json')}.corrected-{corrected_in}.json"


def beside_recorded(verdict: VerdictDocument, version: Lock, original: Entry) -> VerdictDocument:
    """Put the recorded verdict beside one computed after a correction, which may not raise it to PASS."""
    recorded = RecordedVerdict(
        verdict=original.body["verdict"],
        entry=original.index,
        release=original.harness,
        file=result_file(version, original),
    )
    corrected = verdict.model_copy(update={"recorded": recorded})
    if verdict.verdict == Verdict.PASS and recorded.verdict != Verdict.PASS:
        reasons = [NEVER_RAISED, *verdict.reasons]
        return corrected.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "reasons": reasons, "calibration": None})
    return corrected


def beside_its_record(verdict: VerdictDocument) -> str:
    """Put a verdict in words, such as "FAIL", or "FAIL (corrected; recorded as PASS)"."""
    if verdict.recorded:
        return f"{verdict.verdict} (corrected; recorded as {verdict.recorded.verdict})"
    return verdict.verdict.value
