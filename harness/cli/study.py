"""The commands that start a study and lock its plan."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from harness.cli.options import (
    PrmEngine,
    Servers,
    Tsa,
    TsaRoot,
    UnlockedPlan,
)
from harness.cli.output import AsJson, expected_failures, print_json, stdout_to_stderr
from harness.cli.plans import unlocked_plan
from harness.cli.stamping import try_stamp
from harness.plan.study import start_study
from harness.text import printable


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
        from harness.collect.cost.dry_run import dry_run
        from harness.collect.cost.estimate import cost_in_words
        from harness.lock.ledger.ledger import Ledger
        from harness.lock.ledger.witness import Authority
        from harness.lock.locking import lock_plan
        from harness.lock.notices import sibling_notices
        from harness.lock.sentences import NO_POWER, plan_warnings, statements
        from harness.plan.options import RunOptions
        from harness.report.publish import refresh_reports
        from harness.report.terminal import Terminal
        from harness.verdict.power.stored import matching_power

        (study, name), authority = unlocked_plan(plan), Authority.named(tsa, tsa_root)
        with stdout_to_stderr():
            locked, is_new = lock_plan(study, name, RunOptions.to_lock(server or (), prm_engine), matching_power)
        if is_new:
            refresh_reports(study)
        try_stamp(study, authority)
        warnings = sibling_notices(Ledger.read(study), locked) + plan_warnings(locked.plan)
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
