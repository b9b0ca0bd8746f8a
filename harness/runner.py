"""`harness run`: collect what is missing, then publish evidence, verdicts and the report."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.analysis.results import Analysis
from harness.collecting.claims import Claims, among_shards, only_run
from harness.collecting.cluster import collect_on_ray
from harness.collecting.collector import Collector, Inputs
from harness.collecting.journal import raise_failures, underway
from harness.collecting.shards import Shard
from harness.collecting.unit_jobs import Progress
from harness.errors import IntegrityError
from harness.evidence import Evidence
from harness.files import remove_partial_files
from harness.options import RunOptions
from harness.plan.code import changed_code
from harness.plan.ledger import writing
from harness.plan.lock import Lock, require_unamended
from harness.plan.source import PlanSource
from harness.publishing import publish_evidence, published_evidence, record_analysis, settle, stored_verdict
from harness.recorded import checked_store
from harness.report.publish import publish_report
from harness.store import Store
from harness.study import Study
from harness.units import Unit, planned_units, roles_of

_SECONDS_BETWEEN_LOOKS = 2


def run_plan(
    study: Study, lock: Lock, source: PlanSource, criterion: str | None, options: RunOptions, progress: Progress
) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    """The headline verdict of one criterion or of all, and the secondary analyses once the plan is complete."""
    with only_run(study, lock.name):
        store, published, units = _planned_work(study, lock, criterion, options)
        with writing(study):
            remove_partial_files(study.root, below=False)
            remove_partial_files(study.reports(lock.name))
        remove_partial_files(store.folder)
        with underway(store, options.command or f"harness run {lock.name}", alone=True):
            inputs = Inputs(study.root, source.plan)
            if options.ray:
                raise_failures(collect_on_ray(store, inputs, units, options))
            else:
                raise_failures(Collector(store, inputs, published, progress).collect(units, options))

            evidence = {**published, **publish_evidence(store, _roles(lock, criterion) - set(published))}
            verdicts = [_headline(store, name, evidence) for name in ([criterion] if criterion else lock.criteria)]
            analysis = Analysis(lock, evidence)
            secondary = record_analysis(study, analysis) if set(evidence) == set(roles_of(lock.plan)) else None
            publish_report(study, lock, analysis if evidence else None)
    return verdicts, secondary


def run_shard(
    study: Study,
    lock: Lock,
    source: PlanSource,
    criterion: str | None,
    options: RunOptions,
    progress: Progress,
    shard: Shard,
) -> dict[str, Any]:
    """Collect one share of the units. Nothing is published, and the ledger is only read."""
    with among_shards(study, lock.name), Claims.among_workers(study, lock.name) as claims:
        store, published, units = _planned_work(study, lock, criterion, options)
        own = shard.share(lock, units)
        with underway(store, options.command, alone=False):
            collector = Collector(store, Inputs(study.root, source.plan), published, progress, claims)
            raise_failures(collector.collect(own, options))
            while left := list(filter(store.missing, own)):  # another worker has them, and may yet die
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                raise_failures(collector.collect(left, options))
    return {"plan": lock.name, "lock": lock.hash, "shard": str(shard), "units": len(own)} | {
        "missing": sum(bool(store.missing(unit)) for unit in units),
        "next": f"harness run {lock.name}" + f" --criterion {criterion}" * bool(criterion),
    }


def _roles(lock: Lock, criterion: str | None) -> set[str]:
    withdrawn = criterion in lock.criteria and criterion not in lock.plan.criteria.names
    return set(() if withdrawn else roles_of(lock.plan, criterion))


def _planned_work(
    study: Study, lock: Lock, criterion: str | None, options: RunOptions
) -> tuple[Store, Evidence, list[Unit]]:
    roles, ledger = _roles(lock, criterion), require_unamended(study, lock)
    options.engine_for(lock.plan)
    store, published = checked_store(ledger, lock), published_evidence(study, lock)
    # Published evidence stands without its rollouts, as in a fresh clone.
    absent = {role for role in published if not (store.folder / "rollouts" / role).is_dir()}
    units = [unit for unit in planned_units(lock) if unit.role in roles - absent]
    asked = [name for name in lock.plan.criteria.names if criterion in (None, name)]
    if not all(ledger.verdict(lock.name, name, lock.version) for name in asked) or any(map(store.missing, units)):
        _require_ready(store, units)
    return store, published, units


def _require_ready(store: Store, units: Sequence[Unit]) -> None:
    """For anything new: the deciding code is the locked code, and no token is spent on what exists elsewhere."""
    lock = store.lock
    if changed := changed_code(lock.pins.code):
        raise IntegrityError(
            f"the {' and '.join(changed)} code is not what {lock.name} locked, so nothing was sampled or decided.\n"
            f'Install the locked version, or record the change: harness amend {lock.name} --reason "..."'
        )
    elsewhere = [unit for unit in units if not store.has(unit) and store.files(unit).get("rollouts") in store.recorded]
    if elsewhere and not (store.folder / "rollouts" / elsewhere[0].role).is_dir():
        folder = store.study.relative(store.folder)
        raise IntegrityError(f"{folder} lacks the {elsewhere[0].role} rollouts that the ledger records. Restore them.")


def _headline(store: Store, criterion: str, evidence: Evidence) -> dict[str, Any]:
    """The verdict under the last blind plan. One under a later amendment stands beside it, as `amended`."""
    study, lock, blind = store.study, store.lock, store.lock.blind(criterion)
    headline = stored_verdict(study, blind, criterion)
    if headline is None:
        headline = settle(
            study, blind, criterion, evidence if blind is lock else _earlier_evidence(store, blind, criterion)
        )
    if blind is lock or criterion not in lock.plan.criteria.names:
        return headline
    return headline | {"amended": stored_verdict(study, lock, criterion) or settle(study, lock, criterion, evidence)}


def _earlier_evidence(store: Store, blind: Lock, criterion: str) -> Evidence | None:
    """None if that version's grid is incomplete. Nothing is sampled for a plan that has been replaced."""
    if criterion not in blind.plan.criteria.names:
        return None
    store, published = replace(store, lock=blind), published_evidence(store.study, blind)
    lacking = set(roles_of(blind.plan, criterion)) - set(published)
    if missing := [unit for unit in planned_units(blind) if unit.role in lacking and store.missing(unit)]:
        if all(map(store.vouches_for, missing)):
            folder = store.study.relative(store.folder)
            raise IntegrityError(
                f"{folder} lacks {missing[0].name}, which the last blind plan's verdict needs. Restore it."
            )
        return None
    return {**published, **publish_evidence(store, lacking)}
