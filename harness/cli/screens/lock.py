"""The screen of `harness lock`: the hash, the claims and the cost."""

from collections.abc import Sequence

from harness.cli.screens.terminal import Terminal
from harness.lock.lock import Lock
from harness.lock.locking import registration_path
from harness.lock.resolved import resolved_lines, resolved_path
from harness.lock.sentences import claim_in_short
from harness.plan.study import LEDGER_NAME, Study
from harness.text import plural


def show_lock(
    terminal: Terminal, study: Study, lock: Lock, cost: str, warnings: Sequence[str], *, is_new: bool
) -> None:
    plan = lock.plan
    state = "is locked" if is_new else "was already locked, and is unchanged"
    terminal.banner(f"{lock.name} {state}", simulated=plan.simulated)
    terminal.line(f"Hash: {lock.hash}", "bold")
    size = f"{plural(len(plan.models), 'model')} and {plural(len(plan.benchmarks), 'benchmark')}"
    terminal.line(f"It tests, on {size}:")
    for name in plan.criteria.names:
        terminal.paragraph(claim_in_short(plan, name), label=f"  {name}  ")
    terminal.paragraph(cost, label="Cost: ")
    terminal.notes(warnings)
    if terminal.verbose:
        for line in ["", *resolved_lines(lock), ""]:
            terminal.line(line)
    resolved = resolved_path(study, lock.name)
    if resolved.is_file():
        terminal.line(f"Every default, pin and rule: {study.relative(resolved)}")
    registration = study.relative(registration_path(study, lock.name))
    terminal.paragraph(f"Commit {LEDGER_NAME}, and post {registration} in public before you sample.")
    terminal.next(f"harness run {lock.name}", study)
