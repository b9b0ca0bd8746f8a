"""The commands that follow a locked study and add to its record."""

import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import LockedPlan, PrmEngine, Servers, Tsa, TsaRoot, Verbose
from harness.cli.output import AsJson, expected_failures, print_json, stdout_to_stderr
from harness.cli.plans import locked_name, locked_plan
from harness.cli.stamping import stamped, stamping
from harness.errors import UsageError
from harness.plan.study import LEDGER_NAME, Study


def status(plan: LockedPlan = None, verbose: Verbose = False, as_json: AsJson = False) -> None:
    """Show how far a run has come, and no outcome.

    It gives the units done, tokens, time left, truncation and checker errors.
    """
    with expected_failures(as_json):
        from harness.cli.screens.status import show_status
        from harness.cli.screens.terminal import Terminal
        from harness.collect.status import study_status
        from harness.lock.ledger.ledger import Ledger
        from harness.lock.lock import read_lock

        study, name = locked_name(plan)
        ledger = Ledger.read(study)
        found = study_status(ledger, read_lock(ledger, name))
        if as_json:
            print_json(found)
        else:
            show_status(Terminal(verbose=verbose), study, found)


def amend(
    reason: Annotated[str, typer.Option(help="It is published in the ledger and the report.")],
    plan: LockedPlan = None,
    dry: Annotated[bool, typer.Option("--dry-run", help="Show what it would change and cost; record nothing.")] = False,
    server: Servers = None,
    prm_engine: PrmEngine = None,
    tsa: Tsa = None,
    tsa_root: TsaRoot = None,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Record a change that you made to a locked plan.

    A change to its files counts too, and so does a checker of your own that changes stored grades.
    """
    with expected_failures(as_json):
        from harness.amend import AmendmentDocument, commit, propose
        from harness.cli.screens.amendment import show_proposal
        from harness.cli.screens.terminal import Terminal
        from harness.collect.claims import only_run
        from harness.lock.ledger.witness import Authority
        from harness.plan.options import RunOptions
        from harness.report.publish import refresh_reports

        study, name = locked_name(plan)
        authority = Authority.named(tsa, tsa_root)
        terminal = Terminal(verbose=verbose)
        with nullcontext() if dry else only_run(study, name):
            with stdout_to_stderr():
                proposal = propose(study, name, reason, RunOptions.to_lock(server or (), prm_engine))
            if not as_json:
                show_proposal(terminal, proposal)
            if not dry:
                if proposal.stale and sys.stdin.isatty() and not as_json and not typer.confirm("Give up those units?"):
                    raise UsageError("nothing was recorded. Restore the plan, or amend it again.")
                commit(study, proposal)
                refresh_reports(study)
        recorded = bool(proposal.amendment.changes) and not dry
        with stamping(study, None if dry else authority):
            if as_json:
                print_json(AmendmentDocument(proposal, recorded=recorded))
            elif dry:
                terminal.line("Nothing was recorded.")
                terminal.next("the same command without --dry-run")
            else:
                if recorded:
                    terminal.line(f"Recorded. The plan's hash: {proposal.lock.hash}")
                terminal.line(f"Commit {LEDGER_NAME}.")
                terminal.next(f"harness run {name}", study)


def upgrade(plan: LockedPlan = None, as_json: AsJson = False) -> None:
    """Record a new release and its corrections.

    `run` does this itself. Give it before you start shards, which cannot write to the ledger. Nothing is sampled.
    """
    with expected_failures(as_json):
        from harness.cli.screens.amendment import show_upgrade
        from harness.cli.screens.terminal import Terminal
        from harness.collect.claims import only_run
        from harness.lock.ledger.ledger import Ledger
        from harness.lock.pins.code import installed_release
        from harness.report.publish import refresh_reports
        from harness.store.upgrading import pending_upgrade, record_upgrade
        from harness.store.vouching import checked_store

        study, lock, _ = locked_plan(plan)
        with only_run(study, lock.name):
            ledger = Ledger.read(study)
            checked_store(ledger, lock)
            found = pending_upgrade(ledger, lock)
            if found:
                record_upgrade(study, lock)
                refresh_reports(study)
        if as_json:
            about = {"plan": lock.name, "release": installed_release(), "head": Ledger.read(study).head}
            print_json(about | {"upgrade": found.model_dump() if found else None})
        else:
            terminal = Terminal()
            show_upgrade(terminal, lock, found)
            terminal.next(f"harness run {lock.name}", study)


def stamp(tsa: Tsa = None, tsa_root: TsaRoot = None, as_json: AsJson = False) -> None:
    """Get a signed timestamp of the ledger.

    It comes from an RFC 3161 authority that you name.
    """
    with expected_failures(as_json):
        from harness.cli.screens.terminal import Terminal
        from harness.lock.ledger.witness import Authority

        authority = Authority.named(tsa, tsa_root)
        if authority is None:
            raise UsageError("there is no default authority. Name one: harness stamp --tsa URL --tsa-root FILE")
        body = stamped(Study.around(Path.cwd()), authority)
        if as_json:
            print_json(body)
        else:
            terminal = Terminal()
            terminal.banner(f"entries 1 to {body['entry']} of the ledger are timestamped")
            terminal.line(f"Commit {LEDGER_NAME} and witness/.")
            terminal.next(f"harness audit --tsa-root {shlex.quote(str(tsa_root))}")
