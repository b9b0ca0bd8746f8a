"""The files that the ledger vouches for: inventories of units, and checking a study's files against their digests."""

import json
from collections.abc import Mapping
from pathlib import Path

from harness.errors import IntegrityError
from harness.files import file_digest, json_text, write_atomically
from harness.lock.ledger.entries import is_rendered
from harness.lock.ledger.findings import digest_findings, refusal
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock
from harness.plan.study import Study
from harness.store.layout import Layout
from harness.store.store import Store
from harness.store.tables import UNIT_EVIDENCE

INVENTORY_FORMAT = 1


def write_inventory(ledger: Ledger, lock: Lock, checked: Mapping[str, str] | None = None) -> dict[str, str]:
    """Fix the digests of the units stored so far, so that none can be sampled again unnoticed.

    Returns the inventory's own digest by its name, for the ledger's next entry.
    `checked` holds digests that `checked_store` has just verified, whose files need not be hashed again.
    """
    digests = Layout(ledger.study, lock).inventory(checked or {})
    if not digests:
        return {}
    name = f"evidence/inventory-{ledger.next_index}.json"
    path = ledger.study.reports(lock.name) / name
    write_atomically(path, json_text({"format": INVENTORY_FORMAT, "files": digests}).encode())
    return {name: file_digest(path) or ""}


def checked_store(ledger: Ledger, lock: Lock) -> Store:
    """Open a plan's store, and refuse if a file that the ledger vouches for has changed or one does not belong."""
    study = ledger.study
    recorded = ledger.recorded_files(lock.name)
    deciding = {name: digest for name, digest in recorded.items() if not is_rendered(name)}
    findings = digest_findings(study, study.reports(lock.name), deciding, may_lack=True)
    inventories = {name: digest for name, digest in deciding.items() if "/inventory-" in name}
    findings = findings or digest_findings(study, study.reports(lock.name), inventories)
    if findings:
        raise refusal(
            findings, "Nothing was changed. Restore it. A verdict or table can also be deleted and made again by `run`."
        )
    store = Store(study, lock, vouched_digests(study, lock, recorded))
    if findings := digest_findings(study, store.folder, store.recorded, may_lack=True) + store.unplanned():
        raise refusal(findings, "Nothing was changed. Restore a changed file, and remove one that does not belong.")
    return store


def vouched_digests(study: Study, lock: Lock, recorded: Mapping[str, str]) -> dict[str, str]:
    """Gather the first digest on record of each file under runs/PLAN, from intact inventories and evidence."""
    reports = study.reports(lock.name)
    digests: dict[str, str] = {}
    for name, digest in recorded.items():
        if name.startswith("evidence/inventory-"):
            read_digests = _inventory
        elif name.endswith("-units.parquet"):
            read_digests = _of_units
        else:
            continue
        if not digest_findings(study, reports, {name: digest}):
            digests = read_digests(study, reports / name) | digests
    return digests


def _inventory(study: Study, path: Path) -> dict[str, str]:
    try:
        return {str(name): str(digest) for name, digest in json.loads(path.read_bytes())["files"].items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise IntegrityError(f"{study.relative(path)} is no list of digests. Restore it.") from error


def _of_units(study: Study, path: Path) -> dict[str, str]:
    units = UNIT_EVIDENCE.read(path, study.relative(path))
    pairs = zip(units["files"], units["digests"], strict=True)
    return {str(name): str(digest) for each in pairs for name, digest in zip(*each, strict=False)}
