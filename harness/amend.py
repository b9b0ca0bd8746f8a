"""`harness amend`: a change to a locked plan, with what it costs, put on record."""

from dataclasses import dataclass, replace
from typing import Any

from harness.collect.collector import Inputs
from harness.collect.cost.estimate import estimate_cost
from harness.collect.regrading import changes_grades
from harness.collect.status import measurements, tallies
from harness.errors import IntegrityError, UsageError
from harness.files import canonical_digest
from harness.lock.checker_history import CheckerCode
from harness.lock.corrections import current_revision
from harness.lock.defaults import read_with_locked_defaults
from harness.lock.ledger.entries import Amendment
from harness.lock.ledger.ledger import Ledger, checked_reason, writing
from harness.lock.lock import Lock, read_lock, seen_before
from harness.lock.locking import lock_in_words
from harness.lock.matching import require_unamended
from harness.lock.notices import blindness, sibling_refusal
from harness.lock.pins.code import code_digests
from harness.lock.pins.pinning import pin
from harness.lock.power_result import PowerResult, read_power
from harness.lock.resolved import write_resolved
from harness.lock.sentences import plan_warnings
from harness.lock.units import Unit, planned_units
from harness.plan.fields import FieldError
from harness.plan.options import RunOptions
from harness.plan.source import PlanSource, changed_fields
from harness.plan.study import Study
from harness.plan.subjects import pair_name
from harness.store.layout import Layout
from harness.store.upgrading import pending_upgrade, record_upgrade
from harness.store.vouching import checked_store, write_inventory
from harness.text import markdown
from harness.verdict.power.designs import design_key
from harness.verdict.power.power import power_of_amended


@dataclass(frozen=True, slots=True)
class Proposal:
    """An amendment that is not on record yet. It has no changes if only the code has changed, which needs none."""

    lock: Lock  # as it would be
    amendment: Amendment
    regraded: int
    stale: list[dict[str, Any]]  # by cell and role
    to_collect: dict[str, Any]
    warnings: list[str]

    def document(self) -> dict[str, Any]:
        power = self.lock.pins.power
        return {
            "plan": self.lock.name,
            "lock": self.lock.hash,
            "amendment": self.lock.version,
            **self.amendment.model_dump(),
            "regraded": self.regraded,
            "stale_units": self.stale,
            "to_collect": self.to_collect,
            "power": power and [row.model_dump(mode="json") for row in power.rows if row.planned],
            "warnings": self.warnings,
        }


def propose(study: Study, name: str, reason: str, options: RunOptions) -> Proposal:
    reason, ledger = checked_reason(reason), Ledger.read(study)
    old = read_lock(ledger, name)
    source = read_with_locked_defaults(study, old)
    _require_same_study(old, source)
    before = checked_store(ledger, old)
    if before.recorded and not any(before.folder.rglob("*.parquet")):
        raise IntegrityError(
            f"an amendment needs the rollouts, and {study.relative(before.folder)} is absent. Restore it."
        )
    try:
        pins = pin(study.root, source.plan, options, old)
    except FieldError as error:
        raise source.refusal(error.place, str(error), "amended") from error
    lock = Lock(name, "", source.plan, pins, earlier=old.versions, later_checkers=old.later_checkers)
    changes = changed_fields(old.plan, source.plan) + _changed_pins(old, lock)
    checker = None
    if changes_grades(before, Inputs(study.root, source.plan), options, programs=not changes):
        checker = code_digests()["checker"]
        earlier = next(each.digest for each in reversed(old.checkers) if each.digest != checker)
        changes.append(f"the checker code from {earlier[:12]} to {checker[:12]}")
        accepted = CheckerCode(checker, current_revision(), amended=True)
        lock = replace(lock, later_checkers=(*old.later_checkers, accepted))
    if not changes and not pending_upgrade(ledger, old):
        raise UsageError(
            f"{source.document.shown_as} and its files are as locked, so there is nothing to amend. Edit first."
        )
    if problem := sibling_refusal(ledger, lock):
        raise source.refusal(("seed",), f"{problem}. Leave that model out", "amended")
    pins.power = _power(study, old, source)
    lock = replace(lock, hash=canonical_digest(lock.record()))

    after = Layout(study, lock)
    stored, kept = ([unit for unit in planned_units(each.lock) if each.has(unit)] for each in (before, after))
    names, cells = {unit.name for unit in kept}, set(lock.plan.cells())
    stale = [unit for unit in stored if unit.name not in names and (unit.model, unit.dataset) in cells]
    measured = measurements(after, tallies(after, kept)) if kept else measurements(before, tallies(before, stored))
    cost = estimate_cost(lock, [unit for unit in planned_units(lock) if not after.has(unit)], measured)
    rows = _stale_rows(before, stale)
    amendment = Amendment(
        reason=reason,
        changes=changes,
        planned=len(planned_units(old)),
        stored=sum(before.has(unit) or before.vouches_for(unit) for unit in planned_units(old)),
        kept=len(kept),
        stale=len(stale),
        stale_tokens=sum(row["tokens"] for row in rows),
        seen=sorted(_seen(ledger, lock)),
        checker=checker,
    )
    to_collect = {key: cost[key] for key in ("units", "tokens", "gpu_hours")}
    regraded = sum(after.missing(unit) == ["grades"] or after.awaits_regrading(unit) for unit in kept)
    return Proposal(lock if changes else old, amendment, regraded, rows, to_collect, _consequences(old, lock))


def commit(study: Study, proposal: Proposal) -> Lock:
    """Record any upgrade, and then the amendment."""
    lock = proposal.lock
    amendment = proposal.amendment
    if not amendment.changes:
        return record_upgrade(study, lock)
    lines = [f"Reason: {markdown(amendment.reason)}", "", markdown(blindness(amendment, lock)), ""]
    lines += [*(f"- {markdown(change)}" for change in amendment.changes), "", lock_in_words(lock)]
    prose = "\n".join(lines)
    body = {"hash": lock.hash, "locked": lock.record(), **amendment.model_dump()}
    Ledger.read(study).require_public(prose, body)
    before = record_upgrade(study, lock.earlier[-1])
    with writing(study) as ledger:
        require_unamended(study, lock.earlier[-1])
        if _seen(ledger, lock) != set(amendment.seen):
            raise IntegrityError("outcomes were looked at meanwhile, so nothing was recorded. Amend again.")
        heading = f"Amendment {lock.version} of {markdown(lock.name)}"
        ledger.append("amendment", lock.name, heading, prose, body, write_inventory(ledger, before))
        write_resolved(study, lock)
        return read_lock(ledger, lock.name)


def _seen(ledger: Ledger, lock: Lock) -> frozenset[str]:
    return seen_before(ledger, lock.name, [version.plan for version in lock.versions], len(ledger.entries) + 1)


def _require_same_study(old: Lock, source: PlanSource) -> None:
    """These would draw the study anew, or pass one kind of data off as another."""
    before, after = old.plan, source.plan
    for field, changed in {
        "seed": before.seed != after.seed,
        "engine": before.simulated != after.simulated,
        "pilot": (before.pilot is None) != (after.pilot is None),
    }.items():
        if changed:
            problem = source.document.problem((field,), "cannot be amended in this way: that would be another study")
            raise IntegrityError(
                f"{source.document.shown_as}: {problem}. Restore it, or lock a new plan beside this one."
            )


def _changed_pins(old: Lock, new: Lock) -> list[str]:
    changes = []
    for section in ("models", "scorers"):
        before, after = getattr(old.pins, section), getattr(new.pins, section)
        for name in sorted(before.keys() & after.keys()):
            if (first := before[name].commit or before[name].sha256) != (
                then := after[name].commit or after[name].sha256
            ):
                changes.append(f"the files of {name} from {str(first)[:12]} to {str(then)[:12]}")
    for name in sorted(old.pins.benchmarks.keys() & new.pins.benchmarks.keys()):
        earlier, later = old.pins.benchmarks[name], new.pins.benchmarks[name]
        if edited := sum(later.contents.get(problem, own) != own for problem, own in earlier.contents.items()):
            changes.append(f"the text or answer of {edited} problems of {name}")
        if (
            gone := earlier.contents.keys() - later.contents.keys()
        ) and later.contents.keys() - earlier.contents.keys():
            changes.append(f"{len(gone)} problems of {name} replaced by others")
    return changes


def _power(study: Study, old: Lock, source: PlanSource) -> PowerResult | None:
    """One that `harness power` stored for the changed plan; else the locked one, simulated again if it must be."""
    for known in (old.pins.power, read_power(study, source.name)):
        if known and known.design == design_key(source.plan, fitted=known.pilot is not None):
            return known
    return old.pins.power and power_of_amended(source.plan, old.pins.power)


def _stale_rows(layout: Layout, stale: list[Unit]) -> list[dict[str, Any]]:
    return [
        {"model": model, "dataset": dataset, "role": role, "units": cell["units"], "tokens": cell["tokens"]}
        for role in dict.fromkeys(unit.role for unit in stale)
        for (model, dataset), cell in tallies(layout, [unit for unit in stale if unit.role == role]).items()
    ]


def _consequences(old: Lock, new: Lock) -> list[str]:
    before, after = ({pair_name(*pair) for pair in each.plan.pairs()} for each in (old, new))
    found = [f"This breaks the pair {pair}." for pair in sorted(before - after)]
    if (a := new.plan.criteria.a) and len(new.plan.models) != len(old.plan.models):
        models = len(dict(new.plan.cells("a")))
        standing = "still holds" if models >= a.min_models else "does not hold, so it will be NOT_TESTABLE"
        found.append(f"Criterion a now has {models} models: its locked minimum of {a.min_models} {standing}.")
    earlier = plan_warnings(old.plan)
    return found + [warning for warning in plan_warnings(new.plan) if warning not in earlier]
