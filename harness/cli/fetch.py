"""`harness fetch`."""

import typer

from harness.cli.options import LockedPlan
from harness.cli.output import AsJson, expected_failures, print_json, stdout_to_stderr
from harness.cli.plans import locked_plan
from harness.errors import Exit


def fetch(plan: LockedPlan = None, as_json: AsJson = False) -> None:
    """Download a plan's models and benchmarks.

    It is for nodes with no network. All goes under HF_HOME, at its locked commit; what is there already is kept.
    """
    with expected_failures(as_json):
        from harness.cli.screens.fetch import show_fetch
        from harness.cli.screens.terminal import Terminal
        from harness.lock.pins.fetching import fetch_plan

        study, locked, source = locked_plan(plan)
        with stdout_to_stderr():
            result = fetch_plan(study.root, locked, source.plan)
        if as_json:
            print_json(result)
        else:
            show_fetch(Terminal(), study, result)
        raise typer.Exit(Exit.DONE if result.complete else Exit.UNFINISHED)
