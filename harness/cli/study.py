"""The commands that carry a study from plan to audit."""

import shlex
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from harness.cli.options import (
    Concurrency,
    EngineName,
    LockedPlan,
    PrmDevice,
    PrmEngine,
    PrmMemory,
    Servers,
    Tsa,
    TsaRoot,
    UnlockedPlan,
    UnsafeNoSandbox,
)
from harness.cli.output import AsJson, expected_failures, from_here, print_json, stdout_to_stderr
from harness.cli.planning import show_cost
from harness.cli.plans import locked_name, locked_plan, unlocked_plan
from harness.cli.stamping import try_stamp
from harness.errors import Exit
from harness.study import Study, locate_plan, start_study
from harness.text import printable

if TYPE_CHECKING:
    from harness.plan.lock import Lock


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or existing folder.")],
    template: Annotated[str, typer.Option(help="quickstart, simulated, simulated-null, pilot or full.")] = "quickstart",
    as_json: AsJson = False,
) -> None:
    """Start a study with one commented plan."""
    with expected_failures(as_json):
        plan = start_study(folder, template)
        if as_json:
            print_json({"study": str(folder), "plan": template, "file": str(plan)})
        else:
            typer.echo(
                printable(f"Wrote {plan}. Edit it, then: cd {shlex.quote(str(folder))} && harness lock {template}")
            )


def lock(
    plan: UnlockedPlan = None,
    server: Servers = None,
    prm_engine: PrmEngine = None,
    tsa: Tsa = None,
    tsa_root: TsaRoot = None,
    as_json: AsJson = False,
) -> None:
    """Validate a plan, pin its models and problems, and record its hash in LOCKFILE.md.

    --server and --prm-engine matter only to a plan that measures a PRM's ProcessBench F1.
    """
    with expected_failures(as_json):
        from harness.options import RunOptions
        from harness.plan.locking import lock_plan
        from harness.plan.sentences import NO_POWER, plan_warnings, statements
        from harness.planning.cost import cost_in_words
        from harness.planning.dry_run import dry_run
        from harness.report.terminal import Terminal
        from harness.witness import Authority

        (study, name), authority = unlocked_plan(plan), Authority.named(tsa, tsa_root)
        with stdout_to_stderr():
            locked, is_new = lock_plan(study, name, RunOptions.to_lock(server or (), prm_engine))
        try_stamp(study, authority)
        warnings = _sibling_notices(study, locked) + plan_warnings(locked.plan)
        if (cost := dry_run(study, name))["over_budget"]:
            warnings.append(cost_in_words(cost))
        if not locked.pins.power:
            warnings.append(NO_POWER)
        if as_json:
            criteria = {criterion: asdict(statement) for criterion, statement in statements(locked.plan).items()}
            print_json(
                {"plan": name, "lock": locked.hash, "new": is_new, "criteria": criteria}
                | {"warnings": warnings, "resolved": locked.plan.canonical()}
            )
        else:
            Terminal().lock(locked, is_new, warnings)


def run(
    plan: LockedPlan = None,
    criterion: Annotated[Literal["a", "b", "c"] | None, typer.Option(help="Default: the whole plan.")] = None,
    dry: Annotated[bool, typer.Option("--dry-run", help="Show tokens, disk and GPU-hours. Needs no lock.")] = False,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Run a copy of the plan on the simulated engine. Needs no lock.")
    ] = False,
    engine: EngineName = None,
    server: Servers = None,
    concurrency: Concurrency = 64,
    prm_engine: PrmEngine = None,
    prm_device: PrmDevice = None,
    prm_memory: PrmMemory = 0.25,
    unsafe_no_sandbox: UnsafeNoSandbox = False,
    tsa: Tsa = None,
    tsa_root: TsaRoot = None,
    as_json: AsJson = False,
) -> None:
    """Collect the rollouts that are missing, then write the verdicts and the report."""
    with expected_failures(as_json, collects=True):
        if dry:
            return _dry_run(plan, criterion, as_json)
        started = time.monotonic()
        if rehearse:
            from harness.rehearsal import prepare_rehearsal

            plan = str(prepare_rehearsal(*_any_plan(plan)))
        study, locked, source = locked_plan(plan)
        from harness.options import RunOptions
        from harness.report.progress import RunProgress
        from harness.report.publish import REPORT_NAME
        from harness.report.terminal import Terminal
        from harness.runner import run_plan
        from harness.witness import Authority

        authority = Authority.named(tsa, tsa_root)
        with stdout_to_stderr(), closing(RunProgress()) as progress:
            options = RunOptions(
                engine, server or (), concurrency, unsafe_no_sandbox, prm_engine, prm_device, prm_memory
            )
            verdicts, analysis = run_plan(study, locked, source, criterion, options, progress)
        try_stamp(study, authority)
        path = from_here(study.reports(locked.name) / REPORT_NAME)
        if as_json:
            everything = {"plan": locked.name, "lock": locked.hash, "verdicts": verdicts, "report": path}
            everything |= {"pilot": analysis["pilot"]} if analysis and "pilot" in analysis else {}
            print_json(verdicts[0] if criterion else everything)
        else:
            Terminal().verdicts(
                locked, verdicts, source.document.shown_as, _sibling_notices(study, locked), time.monotonic() - started
            )
            if analysis and "pilot" in analysis:
                Terminal().review(locked, analysis["pilot"])
            Terminal().line(f"Report: {path}, and report.html beside it")
        words = {verdict["verdict"] for verdict in verdicts}
        raise typer.Exit(Exit.FAILED if "FAIL" in words else Exit.DONE if words == {"PASS"} else Exit.UNDECIDED)


def _any_plan(plan: str | None) -> tuple[Study, str]:
    from harness.plan.ledger import Ledger

    study, name = locate_plan(plan)
    if name is None:
        name = locked_name(None)[1] if Ledger.read(study).locked_plans() else unlocked_plan(None)[1]
    return study, name


def _dry_run(plan: str | None, criterion: str | None, as_json: bool) -> None:
    from harness.planning.dry_run import dry_run

    cost = dry_run(*_any_plan(plan), criterion)
    if as_json:
        print_json(cost)
    else:
        show_cost(cost)


def _sibling_notices(study: Study, locked: "Lock") -> list[str]:
    from harness.plan.ledger import Ledger
    from harness.plan.notices import sibling_notices

    return sibling_notices(Ledger.read(study), locked)
