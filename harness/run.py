"""`harness run`: collect what is missing, then publish evidence, verdicts and the report."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from harness.collect.claims import Claims, among_shards, only_run
from harness.collect.cluster import collect_on_ray
from harness.collect.collector import Collector, Inputs
from harness.collect.notes import raise_failures, underway
from harness.collect.regrading import regrade
from harness.collect.shards import Shard
from harness.collect.unit_jobs import Progress
from harness.errors import IntegrityError
from harness.files import remove_partial_files
from harness.lock.ledger.ledger import Ledger, writing
from harness.lock.lock import Lock
from harness.lock.matching import require_unamended
from harness.lock.units import Unit, planned_units, roles_of
from harness.plan.options import RunOptions
from harness.plan.source import PlanSource
from harness.plan.study import LEDGER_NAME, Study
from harness.report.publish import publish_report
from harness.store.evidence.evidence import Evidence, published_evidence
from harness.store.store import Store
from harness.store.upgrading import admit_worker, record_upgrade
from harness.store.vouching import checked_store
from harness.text import plural
from harness.verdict.analysis.results import Analysis
from harness.verdict.correcting import correct_evidence, correct_results
from harness.verdict.publishing import publish_evidence, record_analysis, settle, stored_verdict

_SECONDS_BETWEEN_LOOKS = 2


def run_plan(
    study: Study, lock: Lock, source: PlanSource, criterion: str | None, options: RunOptions, progress: Progress
) -> tuple[list[dict[str, Any]], dict[str, Any] | None]:
    """The headline verdict of one criterion or of all, and the secondary analyses once the plan is complete."""
    with only_run(study, lock.name):
        store, published, units = _planned_work(study, lock, criterion, options)
        lock = record_upgrade(study, lock)
        store, units = replace(store, lock=lock), _units_of(lock, {unit.role for unit in units})
        with writing(study):
            remove_partial_files(study.root, below=False)
            remove_partial_files(study.reports(lock.name))
        remove_partial_files(store.folder)
        with underway(store, options.command or f"harness run {lock.name}", alone=True):
            inputs = Inputs(study.root, source.plan)
            regrade(store, inputs, options)
            if options.ray:
                raise_failures(collect_on_ray(store, inputs, units, options))
            else:
                raise_failures(Collector(store, inputs, published, progress).collect(units, options))

            correct_evidence(store)
            published = published_evidence(study, lock)
            evidence = {**published, **publish_evidence(store, _roles(lock, criterion) - set(published))}
            correct_results(study, lock)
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
            admit_worker(Ledger.read(study), lock)
            inputs = Inputs(study.root, source.plan)
            regrade(store, inputs, options, own)
            collector = Collector(store, inputs, published, progress, claims)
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


def _units_of(lock: Lock, roles: set[str]) -> list[Unit]:
    return [unit for unit in planned_units(lock) if unit.role in roles]


def _planned_work(
    study: Study, lock: Lock, criterion: str | None, options: RunOptions
) -> tuple[Store, Evidence, list[Unit]]:
    roles, ledger = _roles(lock, criterion), require_unamended(study, lock)
    options.engine_for(lock.plan)
    store, published = checked_store(ledger, lock), published_evidence(study, lock)
    # Published evidence stands without its rollouts, as in a fresh clone.
    absent = {role for role in published if not (store.folder / "rollouts" / role).is_dir()}
    units = _units_of(lock, roles - absent)
    asked = [name for name in lock.plan.criteria.names if criterion in (None, name)]
    if not all(ledger.verdict(lock.name, name, lock.version) for name in asked) or any(map(store.missing, units)):
        _require_ready(store, units)
    return store, published, units


def _require_ready(store: Store, units: Sequence[Unit]) -> None:
    """Refuse to spend tokens on rollouts that the ledger records, and that must therefore exist elsewhere."""
    elsewhere = [unit for unit in units if not store.has(unit) and store.files(unit).get("rollouts") in store.recorded]
    if not elsewhere:
        return
    role = elsewhere[0].role
    folder = store.folder / "rollouts" / role
    if not folder.is_dir():
        recorded = plural(sum(unit.role == role for unit in elsewhere), "file")
        raise IntegrityError(
            f"{store.study.relative(folder)} is missing, but {LEDGER_NAME} records {recorded} in it.\n"
            "Nothing was sampled or changed. Copy the folder back from the machine that ran the study, or from a "
            "backup, then give the same command again."
        )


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
