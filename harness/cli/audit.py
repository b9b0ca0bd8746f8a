"""The commands that show a study to others: its report, its bundle and its audit."""

import shlex
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import LockedPlan, Verbose
from harness.cli.output import AsJson, expected_failures, from_here, print_json
from harness.cli.plans import locked_plan
from harness.errors import Exit, UsageError
from harness.plan.study import LEDGER_NAME, Study
from harness.text import note


def report(
    plan: LockedPlan = None,
    bundle: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Pack the study as it stands into a zip. Only reads.")
    ] = None,
    by_problem: Annotated[
        bool | None, typer.Option(help="Render the tables with a row for each problem, the largest. Default: yes.")
    ] = None,
    reveal_answers: Annotated[
        bool, typer.Option("--reveal-answers", help="Pack even a ledger from before 0.3.0 that gives away answers.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Render the report again, or pack it for a reviewer."""
    with expected_failures(as_json):
        from harness.audit.bundle import require_free, require_private_answers, write_bundle
        from harness.audit.study import audit_study
        from harness.cli.screens.terminal import Terminal
        from harness.lock.ledger.findings import refusal
        from harness.lock.ledger.ledger import Ledger
        from harness.report.publish import REPORT_NAME, has_tables_by_problem, publish_report, require_verdict

        study, lock, _ = locked_plan(plan)
        if bundle is None:
            publish_report(study, lock, by_problem=by_problem is not False)
        else:
            require_free(bundle)
            ledger = Ledger.read(study)
            require_verdict(ledger, lock.name)
            if not reveal_answers:
                require_private_answers(ledger)
            if by_problem not in (None, has_tables_by_problem(ledger, lock.name)):  # another report was asked for
                publish_report(study, lock, by_problem=by_problem)
            found = audit_study(study, rollouts=False)
            if found.findings:
                raise refusal(found.findings, "No bundle was written, since a reviewer's audit would find the same.")
            for name in found.uncorrected:
                note(f"warning: a correction has not reached {name} yet, as the audit will say: harness run {name}")
            write_bundle(study, bundle)
        path = from_here(study.reports(lock.name) / REPORT_NAME)
        head = Ledger.read(study).head
        if as_json:
            print_json({"plan": lock.name, "report": path, "bundle": str(bundle) if bundle else None, "head": head})
            return
        terminal = Terminal()
        answer = "the bundle is packed" if bundle else f"the report of {lock.name} is rendered"
        terminal.banner(answer, simulated=lock.plan.simulated)
        terminal.line(f"Report: {path}, and report.html beside it")
        if bundle:
            terminal.line(f"Bundle: {bundle}")
        terminal.line(f"Ledger head, for the paper: {head}")
        if bundle:
            terminal.next(f"harness audit {shlex.quote(str(bundle))}")
        else:
            terminal.next(f"harness report {lock.name} --bundle {lock.name}.zip", study)


def audit(
    place: Annotated[
        Path, typer.Argument(metavar="[STUDY|BUNDLE]", help="Default: the study around this folder.")
    ] = Path(),
    tsa_root: Annotated[
        Path | None, typer.Option(help="A root certificate (PEM) that you trust for timestamps.")
    ] = None,
    regrade: Annotated[bool, typer.Option(help="Grade stored text again, which can take hours.")] = True,
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Check a study or a bundle, and recompute its verdicts.

    It checks the ledger, the plans and the digests. It only reads, and runs no code from what it audits.
    """
    with expected_failures(as_json):
        from harness.audit.bundle import unpacked
        from harness.audit.study import audit_study
        from harness.cli.screens.audit import next_after_audit, show_audit
        from harness.cli.screens.terminal import Terminal
        from harness.lock.ledger.witness import trusted_roots
        from harness.report.limits import BEYOND_ANY_AUDIT

        if not place.exists():
            raise UsageError(f"there is no {place}. Name a bundle, or the folder that holds {LEDGER_NAME}.")
        roots = trusted_roots(tsa_root) if tsa_root else None
        is_bundle = place.is_file() and place.name != LEDGER_NAME
        with unpacked(place) if is_bundle else nullcontext(Study.around(place)) as study:
            found = audit_study(study, roots=roots, regrade=regrade)
        if as_json:
            print_json({"clean": not found.findings, **asdict(found), "beyond_audit": BEYOND_ANY_AUDIT})
        else:
            terminal = Terminal(verbose=verbose)
            show_audit(terminal, found)
            if is_bundle and found.findings:
                terminal.next("send these findings to the authors")
            elif is_bundle:
                terminal.next("compare this head with the one that the authors published")
            else:
                terminal.next(next_after_audit(study, found), study)
        raise typer.Exit(Exit.INTEGRITY if found.findings else Exit.DONE)
