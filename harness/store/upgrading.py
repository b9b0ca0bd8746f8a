"""Putting changed code on record. An upgrade is no new version of a plan, and makes nothing stale."""

from contextlib import suppress

from pydantic import ValidationError

from harness.errors import IntegrityError
from harness.files import write_once
from harness.lock.corrections import corrections_after
from harness.lock.ledger.entries import Code, Upgrade
from harness.lock.ledger.ledger import Ledger, writing
from harness.lock.lock import Lock, read_lock, seen_before
from harness.lock.matching import require_unamended
from harness.lock.pins.code import code_digests, installed_release
from harness.lock.planner import planned_units
from harness.lock.upgrade_notices import recorded_revision, upgrade_in_words
from harness.plan.study import Study
from harness.store.layout import Layout
from harness.store.store import Store
from harness.store.vouching import vouched_digests, write_inventory
from harness.text import markdown


def record_upgrade(study: Study, lock: Lock) -> Lock:
    """Append an upgrade entry if this install is new to the plan, and return the lock as it then stands."""
    with writing(study) as ledger:
        require_unamended(study, lock)
        upgrade = pending_upgrade(ledger, lock)
        if upgrade:
            heading = f"Upgrade of {markdown(lock.name)} to release {markdown(installed_release())}"
            sentences = upgrade_in_words(upgrade, installed_release(), lock)
            prose = "\n".join(f"- {markdown(sentence)}" for sentence in sentences)
            ledger.append("upgrade", lock.name, heading, prose, upgrade.model_dump(), write_inventory(ledger, lock))
        if lock.checkers[-1].digest == code_digests()["checker"]:
            return lock  # the checker in force is all that an upgrade changes in it
        return read_lock(ledger, lock.name)


def pending_upgrade(ledger: Ledger, lock: Lock) -> Upgrade | None:
    """Return what an upgrade entry would say now, or None if the ledger knows this install and every shard's."""
    earlier = [Upgrade(**entry.body) for entry in ledger.of(lock.name, "upgrade")]
    digests = [lock.pins.code.get("product"), *(upgrade.code["product"] for upgrade in earlier)]
    installed = code_digests()
    known = {*digests, installed["product"], *(shard.digest for upgrade in earlier for shard in upgrade.shards)}
    shards = [code for code in _noted_installs(Layout(ledger.study, lock)) if code.digest not in known]
    corrections = corrections_after(recorded_revision(ledger, lock.name))
    if digests[-1] == installed["product"] and not corrections and not shards:
        return None

    store = Store(ledger.study, lock, vouched_digests(ledger.study, lock, ledger.recorded_files(lock.name)))
    units = planned_units(lock)
    stored = [unit for unit in units if store.has(unit) or store.vouches_for(unit)]
    cells = set()
    if any("sampling" in correction.parts for correction in corrections):
        cells = {(unit.model, unit.dataset) for unit in stored}
    seen = seen_before(ledger, lock.name, [version.plan for version in lock.versions], ledger.next_index)
    return Upgrade(
        code=installed,
        corrections=[correction.number for correction in corrections],
        seen=sorted(seen),
        planned=len(units),
        stored=len(stored),
        cells=[list(cell) for cell in sorted(cells)],
        shards=shards,
    )


def admit_worker(ledger: Ledger, lock: Lock) -> None:
    """Let a shard or a Ray actor start. It cannot write to the ledger, so it leaves its digest in a note."""
    installed = code_digests()
    corrected = corrections_after(recorded_revision(ledger, lock.name))
    if corrected or lock.checkers[-1].digest != installed["checker"]:
        change = "corrections" if corrected else "a changed checker"
        raise IntegrityError(
            f"this install has {change}, not yet on record for {lock.name}, so nothing was sampled.\n"
            f"Install one release on every node, and record it once: harness upgrade {lock.name}"
        )
    code = Code(release=installed_release(), digest=installed["product"])
    write_once(ledger.study.runs(lock.name) / "code" / f"{code.digest[:16]}.json", code.model_dump_json().encode())


def _noted_installs(layout: Layout) -> list[Code]:
    found = []
    for path in sorted(layout.folder.glob("code/*.json")):
        with suppress(ValidationError):
            found.append(Code.model_validate_json(path.read_bytes()))
    return found
