"""The screens of `harness amend` and `harness upgrade`."""

from harness.amend import Proposal
from harness.cli.screens.cost import work_in_words
from harness.cli.screens.terminal import UNSURE, Terminal
from harness.lock.ledger.entries import Upgrade
from harness.lock.lock import Lock
from harness.lock.notices import blindness
from harness.lock.pins.code import installed_release
from harness.lock.upgrade_notices import upgrade_in_words
from harness.report.planning_sheets import planned_power_lines
from harness.report.sheets import Sheet
from harness.text import plural

_MOST_CHANGES = 8


def show_proposal(terminal: Terminal, proposal: Proposal) -> None:
    amendment = proposal.amendment
    lock = proposal.lock
    if not amendment.changes:
        terminal.banner(f"{lock.name} needs no amendment", simulated=lock.plan.simulated)
        terminal.line("Only the code has changed, and no stored grade with it. That is an upgrade, and costs nothing.")
        return
    cost = f"gives up {plural(amendment.stale, 'unit')}" if amendment.stale else "gives up no unit"
    terminal.banner(f"amendment {lock.version} of {lock.name} {cost}", simulated=lock.plan.simulated)
    changes = amendment.changes if terminal.verbose else amendment.changes[:_MOST_CHANGES]
    for change in changes:
        terminal.paragraph(change, label="  ")
    if len(changes) < len(amendment.changes):
        terminal.line(f"  --verbose shows {plural(len(amendment.changes) - len(changes), 'further change')}.")
    terminal.line(blindness(amendment, lock), UNSURE if amendment.seen else "")
    before = lock.earlier[-1]
    if seen := [name for name in amendment.seen if name in before.criteria or name in lock.plan.criteria.names]:
        terminal.line(f"For {', '.join(seen)}, the verdict under the last blind plan stays the headline.", UNSURE)
    _show_units(terminal, proposal)
    power = lock.pins.power
    if power and power != before.pins.power:
        for line in planned_power_lines(power, before.pins.power):
            terminal.line(line)
    for warning in proposal.warnings:
        terminal.paragraph(warning, "yellow", label="note: ")


def _show_units(terminal: Terminal, proposal: Proposal) -> None:
    amendment = proposal.amendment
    kept = f"Kept: {plural(amendment.kept, 'unit')}"
    if proposal.regraded:
        kept += f", of which {proposal.regraded:,} will be graded again from their text"
    terminal.line(f"{kept}.")
    if proposal.stale:
        stale = plural(amendment.stale, "unit")
        terminal.line(f"Stale: {stale}, which cost {amendment.stale_tokens:,} tokens and stay on disk.")
    if proposal.stale and terminal.verbose:
        rows = [[row.model, row.dataset, row.role, str(row.units), f"{row.tokens:,}"] for row in proposal.stale]
        terminal.sheet(Sheet("Stale units", ["model", "benchmark", "role", "units", "tokens"], rows, labels=3))
    left = proposal.to_collect
    to_collect = f"To collect: {plural(left.units, 'unit')}"
    if left.units:
        to_collect += f", {work_in_words(left.tokens, left.gpu_hours)}"
    terminal.line(f"{to_collect}.")


def show_upgrade(terminal: Terminal, lock: Lock, upgrade: Upgrade | None) -> None:
    release = installed_release()
    if upgrade is None:
        terminal.banner(f"{lock.name} already has this install on record", simulated=lock.plan.simulated)
        terminal.line(f"It is release {release}. Nothing was changed.")
        return
    terminal.banner(f"{lock.name} is upgraded to release {release}", simulated=lock.plan.simulated)
    for sentence in upgrade_in_words(upgrade, release, lock):
        terminal.paragraph(sentence)
    if not upgrade.corrections:
        terminal.line("It brings no correction.")
    if upgrade.stored and upgrade.code["checker"] != lock.checkers[-1].digest:
        terminal.paragraph(
            "No rollout will be sampled again. The checker's code has changed, so the next run grades the stored text "
            "again. It asks for an amendment only if a grade changes and no correction explains that."
        )
    else:
        terminal.line("No rollout will be sampled again, and no amendment is needed.")
