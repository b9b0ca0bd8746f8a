"""A study's status, an amendment and an audit on a terminal."""

import shlex
from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from harness.lock.notices import blindness
from harness.report.limits import BEYOND_ANY_AUDIT
from harness.report.sheets import Sheet, named_cell
from harness.report.terminal import STYLES, Terminal
from harness.text import plural

if TYPE_CHECKING:
    from harness.amend import Proposal
    from harness.audit.result import Audit


def show_status(found: Mapping[str, Any], elsewhere: str | None) -> None:
    """`elsewhere` is the study's folder if the user is not in it, as with a rehearsal."""
    terminal = Terminal()
    rows = [
        [*named_cell(cell), f"{cell['done']}/{cell['units']}", f"{cell['tokens']:,}"]
        + [f"{cell['truncated'] / cell['chains']:.1%}" if cell["chains"] else "", f"{cell['checker_errors']:,}"]
        for cell in found["cells"]
    ]
    title = "SIMULATED: " * found["simulated"] + f"{found['plan']}, lock {found['lock'][:12]}"
    terminal.sheet(Sheet(title, ["model", "benchmark", "units", "tokens", "truncated", "checker errors"], rows))
    terminal.line(
        f"{found['done']:,} of {plural(found['units'], 'unit')} done, with {plural(found['tokens'], 'token')}."
    )
    for line in dict.fromkeys(f"{each['model']} on {each['dataset']}: {each['error']}" for each in found["errors"]):
        terminal.line(f"Errored: {line}", "red")
    if found["tokens_left"]:
        terminal.line(f"Left: {_work(found['tokens_left'], found['gpu_hours_left'])}.")
    terminal.line(f"Unblinded: {', '.join(found['unblinded'])}." if found["unblinded"] else "Blind: no recorded look.")
    if found["running"]:
        terminal.line("A run is at work now. Give a command below only if it has stopped.")
    for command in found["unfinished_commands"] or [found["next"]]:
        terminal.line("Next: " + (f"cd {shlex.quote(elsewhere)} && " if elsewhere else "") + command, "bold")


def show_proposal(proposal: "Proposal") -> None:
    from harness.report.planning_sheets import planned_power_lines

    terminal, amendment, lock = Terminal(), proposal.amendment, proposal.lock
    terminal.rule(f"amendment {lock.version} of {lock.name}")
    for change in amendment.changes:
        terminal.line(f"  {change}")
    terminal.line(blindness(amendment, lock), "bold yellow" if amendment.seen else "")
    if seen := [
        name for name in amendment.seen if name in lock.earlier[-1].criteria or name in lock.plan.criteria.names
    ]:
        terminal.line(
            f"For {', '.join(seen)}, the verdict under the last blind plan stays the headline.", "bold yellow"
        )
    regraded = f", of which {proposal.regraded:,} will be graded again from their text" * bool(proposal.regraded)
    terminal.line(f"Kept: {plural(amendment.kept, 'unit')}{regraded}.")
    terminal.line(
        f"Stale: {plural(amendment.stale, 'unit')}, which cost {amendment.stale_tokens:,} tokens and stay on disk."
    )
    if proposal.stale:
        rows = [[*named_cell(row), row["role"], str(row["units"]), f"{row['tokens']:,}"] for row in proposal.stale]
        terminal.sheet(Sheet("Stale units", ["model", "benchmark", "role", "units", "tokens"], rows, labels=3))
    left = proposal.to_collect
    terminal.line(
        f"To collect: {plural(left['units'], 'unit')}"
        + f", {_work(left['tokens'], left['gpu_hours'])}" * bool(left["units"])
        + "."
    )
    if (power := lock.pins.power) and power != lock.earlier[-1].pins.power:
        for line in planned_power_lines(power, lock.earlier[-1].pins.power):
            terminal.line(line)
    for warning in proposal.warnings:
        terminal.line(f"note: {warning}", "yellow")


def show_audit(audit: "Audit") -> None:
    terminal = Terminal()
    for finding in audit.findings:
        terminal.line(f"FINDING {finding}", "red")
    lists = {"Checked": audit.checked, "Not checked": audit.not_checked, "Beyond any local audit": BEYOND_ANY_AUDIT}
    for heading, lines in (lists | {"On record": audit.disclosures}).items():
        if lines:
            terminal.line(f"{heading}:", "bold")
        for line in lines:
            terminal.line(f"  - {line}")
    for verdict in map(asdict, audit.verdicts):
        word = (verdict["verdict"] or "cannot be computed") + " (SIMULATED)" * verdict["simulated"]
        word += "".join(f"; {each['verdict']} under amendment {each['amendment']}" for each in verdict["amended"])
        terminal.line(f"{verdict['plan']} criterion {verdict['criterion']}: {word}")
    terminal.line(f"Ledger head: {audit.head}")
    outcome = plural(len(audit.findings), "finding") if audit.findings else "clean"
    terminal.rule(f"audit: {outcome}", STYLES["FAIL" if audit.findings else "PASS"])


def _work(tokens: int, gpu_hours: float | None) -> str:
    return f"about {plural(tokens, 'token')}" + ("" if gpu_hours is None else f" or {gpu_hours:,.2f} GPU-hours")
