"""The commands that keep a locked study's record and check it."""

import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import LockedPlan, PrmEngine, Servers, Tsa, TsaRoot
from harness.cli.output import AsJson, expected_failures, from_here, print_json, stdout_to_stderr
from harness.cli.plans import locked_name, locked_plan
from harness.cli.stamping import stamped, try_stamp
from harness.errors import Exit, UsageError
from harness.plan.study import LEDGER_NAME, Study
from harness.text import printable


def status(plan: LockedPlan = None, as_json: AsJson = False) -> None:
    """Units done, tokens, time left, truncation and checker errors. It shows no outcome."""
    with expected_failures(as_json):
        from harness.cli.screens.records import show_status
        from harness.collect.status import study_status
        from harness.lock.ledger.ledger import Ledger
        from harness.lock.lock import read_lock

        study, name = locked_name(plan)
        ledger = Ledger.read(study)
        found = study_status(ledger, read_lock(ledger, name))
        if as_json:
            print_json(found)
        else:
            show_status(found, None if Path.cwd().resolve().is_relative_to(study.root) else from_here(study.root))


def amend(
    reason: Annotated[str, typer.Option(help="It is published in the ledger and the report.")],
    plan: LockedPlan = None,
    dry: Annotated[bool, typer.Option("--dry-run", help="Show what it would change and cost; record nothing.")] = False,
    server: Servers = None,
    prm_engine: PrmEngine = None,
    tsa: Tsa = None,
    tsa_root: TsaRoot = None,
    as_json: AsJson = False,
) -> None:
    """Record a change that you made to a locked plan, its files, or the checker or analysis code."""
    with expected_failures(as_json):
        from harness.amend import commit, propose
        from harness.cli.screens.records import show_proposal
        from harness.collect.claims import only_run
        from harness.lock.ledger.witness import Authority
        from harness.plan.options import RunOptions
        from harness.report.publish import refresh_reports

        (study, name), authority = locked_name(plan), Authority.named(tsa, tsa_root)
        with nullcontext() if dry else only_run(study, name):
            with stdout_to_stderr():
                proposal = propose(study, name, reason, RunOptions.to_lock(server or (), prm_engine))
            if proposal.amendment.changes and not as_json:
                show_proposal(proposal)
            if not dry:
                if proposal.stale and sys.stdin.isatty() and not as_json and not typer.confirm("Give up those units?"):
                    raise UsageError("nothing was recorded. Restore the plan, or amend it again.")
                lock = commit(study, proposal)
                refresh_reports(study)
                try_stamp(study, authority)
        if as_json:
            print_json(proposal.document() | {"recorded": bool(proposal.amendment.changes) and not dry})
        elif not proposal.amendment.changes:
            typer.echo(f"Only the code has changed, and no grade with it, so {name} needs no amendment.")
            typer.echo(f"Next: harness run {name}")
        elif dry:
            typer.echo("Nothing was recorded.")
        else:
            typer.echo(f"Recorded amendment {lock.version} of {name}: {lock.hash}")
            typer.echo(f"Commit {LEDGER_NAME}, then: harness run {name}")


def upgrade(plan: LockedPlan = None, as_json: AsJson = False) -> None:
    """Record a new release and its corrections.

    `run` does this itself. Give it by hand before you start shards, which cannot write to the ledger.
    """
    with expected_failures(as_json):
        from harness.collect.claims import only_run
        from harness.lock.ledger.ledger import Ledger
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
        print_json({"plan": lock.name, "upgraded": bool(found)})


def stamp(tsa: Tsa = None, tsa_root: TsaRoot = None, as_json: AsJson = False) -> None:
    """Get an RFC 3161 timestamp of the ledger's head from an authority that you name."""
    with expected_failures(as_json):
        from harness.lock.ledger.witness import Authority

        if (authority := Authority.named(tsa, tsa_root)) is None:
            raise UsageError("there is no default authority. Name one: harness stamp --tsa URL --tsa-root FILE")
        body = stamped(Study.around(Path.cwd()), authority)
        if as_json:
            print_json(body)


def report(
    plan: LockedPlan = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Pack the study as it stands into a zip for a reviewer.")
    ] = None,
    by_problem: Annotated[
        bool | None, typer.Option(help="Keep the tables with a row for each problem, the largest. Default: keep.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Render the report again, or pack it for a reviewer."""
    with expected_failures(as_json):
        from harness.audit.bundle import require_free, write_bundle
        from harness.audit.study import audit_study
        from harness.lock.ledger.findings import refusal
        from harness.lock.ledger.ledger import Ledger
        from harness.report.publish import REPORT_NAME, has_tables_by_problem, publish_report, require_verdict

        study, locked, _ = locked_plan(plan)
        if bundle is None:
            publish_report(study, locked, by_problem=by_problem is not False)
        else:
            require_free(bundle)
            ledger = Ledger.read(study)
            require_verdict(ledger, locked.name)
            if by_problem not in (None, has_tables_by_problem(ledger, locked.name)):
                publish_report(study, locked, by_problem=by_problem)
            if findings := audit_study(study, rollouts=False).findings:
                raise refusal(findings, "No bundle was written, since a reviewer's audit would find the same.")
            write_bundle(study, bundle)
        found = {
            "plan": locked.name,
            "report": from_here(study.reports(locked.name) / REPORT_NAME),
            "bundle": bundle and str(bundle),
            "head": Ledger.read(study).head,
        }
        if as_json:
            print_json(found)
        else:
            typer.echo(printable(f"Report: {found['report']}, and report.html beside it"))
            if bundle:
                typer.echo(printable(f"Bundle: {bundle}"))
            typer.echo(f"Ledger head, for the paper: {found['head']}")


def audit(
    place: Annotated[
        Path, typer.Argument(metavar="[STUDY|BUNDLE]", help="Default: the study around this folder.")
    ] = Path(),
    tsa_root: Annotated[
        Path | None, typer.Option(help="A root certificate (PEM) that you trust for timestamps.")
    ] = None,
    regrade: Annotated[bool, typer.Option(help="Grade stored text again, which can take hours.")] = True,
    as_json: AsJson = False,
) -> None:
    """Check the ledger, the plans and the digests, and compute each verdict again. Only reads."""
    with expected_failures(as_json):
        from harness.audit.bundle import unpacked
        from harness.audit.study import audit_study
        from harness.cli.screens.records import show_audit
        from harness.lock.ledger.witness import trusted_roots
        from harness.report.limits import BEYOND_ANY_AUDIT

        if not place.exists():
            raise UsageError(f"there is no {place}. Name a bundle, or the folder that holds {LEDGER_NAME}.")
        roots = tsa_root and trusted_roots(tsa_root)
        is_bundle = place.is_file() and place.name != LEDGER_NAME
        with unpacked(place) if is_bundle else nullcontext(Study.around(place)) as study:
            found = audit_study(study, roots=roots or None, regrade=regrade)
        if as_json:
            print_json({"clean": not found.findings, **asdict(found), "beyond_audit": BEYOND_ANY_AUDIT})
        else:
            show_audit(found)
        raise typer.Exit(Exit.INTEGRITY if found.findings else Exit.DONE)
