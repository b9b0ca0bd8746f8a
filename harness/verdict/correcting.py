"""Applying a release's corrections to recorded results. Each corrected result is a new file beside the recorded one."""

from dataclasses import replace

from harness.errors import IntegrityError
from harness.files import json_text
from harness.lock.corrections import numbers_in_words
from harness.lock.ledger.entries import Entry
from harness.lock.ledger.ledger import Ledger, writing
from harness.lock.lock import Lock
from harness.lock.pins.code import code_digests
from harness.lock.planner import planned_units
from harness.lock.units import roles_of
from harness.plan.study import Study
from harness.store.evidence.evidence import evidence_file, files_of, published_roles, read_evidence
from harness.store.store import Store
from harness.text import markdown
from harness.verdict.corrected import corrections_to_apply, evidence_corrections, result_file
from harness.verdict.criteria.document import VerdictDocument
from harness.verdict.publishing import encoded_evidence, ledger_notices, publish_file, record_result
from harness.verdict.recorded import compute_result


def correct_evidence(store: Store) -> None:
    """Make published evidence again where a correction touches it and its units are at hand, freshly graded."""
    with writing(store.study) as ledger:
        for version in store.lock.versions:
            own = replace(store, lock=version)
            roles = []
            numbers = set()
            for role in published_roles(version, ledger.recorded_files(version.name)):
                corrections = evidence_corrections(ledger, version, role)
                if corrections and _can_make_again(own, role):
                    roles.append(role)
                    numbers |= {correction.number for correction in corrections}
            if roles:
                _record_evidence(ledger, own, roles, sorted(numbers))


def correct_results(study: Study, lock: Lock) -> None:
    """Compute each recorded verdict and analysis again that a correction, or corrected evidence, has outdated."""
    with writing(study) as ledger:
        for original in ledger.of(lock.name, "verdict", "analysis"):
            version = lock.versions[original.body["version"]]
            if _is_outdated(ledger, version, original):
                _record_correction(ledger, version, original)


def _can_make_again(store: Store, role: str) -> bool:
    if store.lock.checkers[-1].digest != code_digests()["checker"]:
        return False  # a later amendment has replaced this version's checker
    units = [unit for unit in planned_units(store.lock) if unit.role == role]
    return not any(store.missing(unit) or store.awaits_regrading(unit) for unit in units)


def _record_evidence(ledger: Ledger, store: Store, roles: list[str], numbers: list[int]) -> None:
    lock = store.lock
    names = []
    for role in roles:
        for kind, content in encoded_evidence(store, role).items():
            names.append(evidence_file(lock, role, kind, corrected_in=ledger.next_index))
            publish_file(ledger, lock, names[-1], content)
    record_result(
        ledger,
        lock,
        kind="evidence",
        heading=f"Corrected evidence of {markdown(lock.name)}",
        prose=f"Made again from the stored units, after {numbers_in_words(numbers)}: {', '.join(roles)}.",
        body={"roles": roles, "corrections": numbers},
        files=names,
    )


def _is_outdated(ledger: Ledger, version: Lock, original: Entry) -> bool:
    if not original.body.get("complete", True):
        return False
    standing = ledger.standing(original)
    roles = roles_of(version.plan, original.body.get("criterion"))
    current = files_of(version, roles, ledger.recorded_files(version.name))
    return bool(corrections_to_apply(original, standing.revision)) or not standing.files.keys() >= set(current)


def _record_correction(ledger: Ledger, version: Lock, original: Entry) -> None:
    criterion = original.body.get("criterion")
    recorded = ledger.recorded_files(version.name)
    roles = roles_of(version.plan, criterion)
    try:
        evidence = read_evidence(ledger.study, version, roles, recorded)
    except FileNotFoundError as error:
        raise IntegrityError(f"{error.filename} is missing, so its results cannot be corrected. Restore it.") from error
    result = compute_result(version, original, evidence, corrected=True)
    numbers = {correction.number for correction in corrections_to_apply(original, original.revision)}
    for entry in ledger.of(version.name, "evidence"):
        is_its_evidence = entry.body["version"] == version.version and not set(roles).isdisjoint(entry.body["roles"])
        if is_its_evidence and entry.index > original.index:
            numbers.update(entry.body["corrections"])
    body = {"corrects": original.index, "corrections": sorted(numbers)}
    prose = f"Entry {original.index}, computed again after {numbers_in_words(sorted(numbers))}."
    if isinstance(result, VerdictDocument):
        verdict = result.disclosing(ledger_notices(ledger, version, result.criterion, ledger.next_index))
        document = verdict.to_json()
        heading = f"Corrected criterion {criterion} of {markdown(version.name)}: {verdict.verdict}"
        prose += f" The recorded verdict was {original.body['verdict']}.\n"
        prose += "".join(f"\n- {markdown(reason)}" for reason in verdict.reasons)
        body["verdict"] = verdict.verdict.value
    else:
        document = result
        heading = f"Corrected secondary analyses of {markdown(version.name)}"
        if "pilot" in result:
            body["recommendation"] = result["pilot"]["recommendation"]
    name = result_file(version, original, corrected_in=ledger.next_index)
    publish_file(ledger, version, name, json_text(document).encode())
    files = [name, *files_of(version, roles, recorded)]
    record_result(ledger, version, kind="correction", heading=heading, prose=prose, body=body, files=files)
