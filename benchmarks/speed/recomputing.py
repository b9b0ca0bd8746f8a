"""A finished study's results, computed again from its evidence: python -m benchmarks.speed.recomputing DIR KIND"""

import sys
from pathlib import Path

from benchmarks.speed.rows import require
from benchmarks.speed.studies import PLAN
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import read_lock
from harness.plan.study import Study
from harness.verdict.recorded import recompute


def recompute_all(folder: Path, kind: str) -> list[str]:
    """Compute again each result of one `kind`, "verdict" or "analysis", and return the verdicts' words."""
    ledger = Ledger.read(Study(folder))
    lock = read_lock(ledger, PLAN)
    entries = ledger.of(PLAN, kind)
    require(bool(entries), f"{folder} records no {kind}")
    for entry in entries:
        findings = recompute(ledger.study, lock, entry).findings
        require(not findings, f"the {kind} of {folder} came out otherwise: {findings[:1]}")
    return [entry.body.get("verdict", "") for entry in entries]


if __name__ == "__main__":
    recompute_all(Path(sys.argv[1]), sys.argv[2])
