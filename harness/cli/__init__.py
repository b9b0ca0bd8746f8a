"""The `harness` command. Each command imports what it needs when it runs, so `--help` stays quick."""

import gc
from importlib.metadata import version
from typing import Annotated

import typer

from harness.cli import analysis, checkup, planning, records, run, study

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
_OF_A_STUDY = (
    study.init,
    planning.power,
    study.lock,
    run.run,
    records.status,
    records.amend,
    records.upgrade,
    planning.decide,
)
_OF_ITS_RECORD = records.stamp, records.report, records.audit
_OF_OWN_DATA = analysis.grade, analysis.profile, analysis.rerank, analysis.lomo
for command in (checkup.checkup, *_OF_A_STUDY, *_OF_ITS_RECORD, *_OF_OWN_DATA):
    app.command(cls=run.RunCommand if command is run.run else None)(command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"guidance-headroom {version('guidance-headroom')}")
        raise typer.Exit


@app.callback()
def _harness(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Measure whether step-level guidance can help a model, under a locked plan that anyone can audit.

    Exit codes: 0 done, 1 a verdict is FAIL, 2 bad usage or input, 3 integrity, 4 a verdict is INCONCLUSIVE or
    NOT_TESTABLE, 5 not finished.
    """


def main() -> None:
    gc.set_threshold(50_000)  # a run makes millions of small records and next to no cycles
    app(prog_name="harness")
