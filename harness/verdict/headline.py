"""Which verdict counts: the one under the last version of the plan that was written blind."""

from dataclasses import replace

from harness.errors import IntegrityError
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock
from harness.lock.planner import planned_units
from harness.lock.units import roles_of
from harness.plan.study import Study
from harness.store.evidence.evidence import Evidence, published_evidence
from harness.store.store import Store
from harness.verdict.criteria.document import VerdictDocument
from harness.verdict.publishing import publish_evidence, settle, stored_verdict


def headline_verdict(store: Store, criterion: str, evidence: Evidence) -> VerdictDocument:
    """Read or settle the verdict under the last blind plan. One under a later amendment goes with it, as `amended`."""
    study = store.study
    lock = store.lock
    blind = lock.blind(criterion)
    headline = _on_record(study, blind, criterion)
    if headline is None:
        blind_evidence = evidence if blind is lock else _earlier_evidence(store, blind, criterion)
        headline = settle(study, blind, criterion, blind_evidence)
    if blind is lock or criterion not in lock.plan.criteria.names:
        return headline
    amended = _on_record(study, lock, criterion) or settle(study, lock, criterion, evidence)
    return headline.model_copy(update={"amended": amended})


def _on_record(study: Study, version: Lock, criterion: str) -> VerdictDocument | None:
    ledger = Ledger.read(study)
    return stored_verdict(ledger, version, ledger.verdict(version.name, criterion, version.version))


def _earlier_evidence(store: Store, blind: Lock, criterion: str) -> Evidence | None:
    """Publish the evidence of a version that an amendment has replaced, or return None if its grid is incomplete.

    Nothing is sampled for a plan that has been replaced.
    """
    if criterion not in blind.plan.criteria.names:
        return None
    store = replace(store, lock=blind)
    published = published_evidence(store.study, blind)
    lacking = set(roles_of(blind.plan, criterion)) - set(published)
    missing = [unit for unit in planned_units(blind) if unit.role in lacking and store.missing(unit)]
    if missing:
        if all(map(store.vouches_for, missing)):
            folder = store.study.relative(store.folder)
            raise IntegrityError(
                f"{folder} lacks {missing[0].name}, which the last blind plan's verdict needs. Restore it."
            )
        return None
    return {**published, **publish_evidence(store, lacking)}
