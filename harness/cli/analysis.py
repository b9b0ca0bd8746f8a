"""The commands that analyse data which a user already has."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from harness.cli.options import Unblind, UnsafeNoSandbox
from harness.cli.output import AsJson, expected_failures, print_json
from harness.text import note

TableFile = Annotated[Path, typer.Argument(help="CSV, JSON Lines or Parquet.")]
Seed = Annotated[int, typer.Option(help="Of the bootstrap.")]
_EXPLORATORY = "EXPLORATORY: no locked plan stands behind these figures."


def grade(
    file: TableFile, unsafe_no_sandbox: UnsafeNoSandbox = False, unblind: Unblind = False, as_json: AsJson = False
) -> None:
    """Grade your own responses with the study's checkers.

    One row per response: id, checker (math, choice, code or integer), gold, response.
    """
    with expected_failures(as_json):
        from harness.explore.explore import grade_file
        from harness.explore.looking import looking_at
        from harness.report.sheets import grades
        from harness.report.terminal import Terminal

        with looking_at(file, "grade", unblind=unblind):
            result = grade_file(file, unsafe_no_sandbox=unsafe_no_sandbox)
        if result["failed"]:
            note(f"warning: the checker failed on {result['failed']} rows, which are neither right nor wrong")
        if as_json:
            print_json(result)
        else:
            Terminal().sheet(grades(result["rows"], _EXPLORATORY))
            Terminal().line(f"{result['correct']} of {len(result['rows']) - result['failed']} correct")


def profile(file: TableFile, seed: Seed = 0, unblind: Unblind = False, as_json: AsJson = False) -> None:
    """V by depth from your own rollouts.

    One row per continuation: problem, depth, root, correct, and optionally model and dataset.
    With --unblind, FILE may be the folder runs/PLAN of a live study.
    """
    with expected_failures(as_json):
        from harness.explore.explore import profile_file
        from harness.explore.looking import looking_at
        from harness.report.sheets import profile_in_full
        from harness.report.terminal import Terminal

        with looking_at(file, "profile", unblind=unblind):
            result = profile_file(file, seed)
        for row in result["profile"]:
            dropped = f"{row['dropped']} problems dropped for having one root or one continuation a root"
            for remark in [row["note"]] * bool(row["note"]) + [dropped] * bool(row["dropped"]):
                note(f"warning: {row['model']!r} on {row['dataset']!r} at depth {row['depth']!r}: {remark}")
        if as_json:
            print_json(result)
        else:
            Terminal().sheet(profile_in_full(result["profile"], _EXPLORATORY))


def rerank(
    file: TableFile,
    checker: Annotated[
        Literal["math", "choice", "integer", "code"], typer.Option(help="Reads the answers, and grades against gold.")
    ] = "math",
    aggregation: Annotated[
        Literal["last", "min", "product"] | None,
        typer.Option(help="Of per-step scores. Default: the file's agg_scores, else last."),
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the bootstrap and of drawn subsets.")] = 0,
    unsafe_no_sandbox: UnsafeNoSandbox = False,
    unblind: Unblind = False,
    as_json: AsJson = False,
) -> None:
    """Best-of-n and weighted voting against majority vote, from your own scored completions.

    One row per problem: id, completions, scores, and gold or correct. Also reads a row per completion, and the files
    of Qwen2.5-Math and search-and-learn as they are.
    """
    with expected_failures(as_json):
        from harness.explore.looking import looking_at
        from harness.explore.rerank import curve_sheet, rerank_file
        from harness.report.terminal import Terminal

        with looking_at(file, "rerank", unblind=unblind):
            result = rerank_file(file, checker, aggregation, seed=seed, unsafe_no_sandbox=unsafe_no_sandbox)
        for remark in result["notes"]:
            note(f"warning: {remark}")
        if as_json:
            print_json(result)
        else:
            Terminal().line(_EXPLORATORY)
            Terminal().sheet(curve_sheet(result))


def lomo(file: TableFile, seed: Seed = 0, unblind: Unblind = False, as_json: AsJson = False) -> None:
    """Criterion a's leave-one-model-out test on your own cells.

    One row per cell: model, dataset, gain, v, difficulty, length, and optionally processbench_f1.
    """
    with expected_failures(as_json):
        from harness.explore.explore import lomo_file
        from harness.explore.looking import looking_at
        from harness.report.sheets import lomo_lines
        from harness.report.terminal import Terminal

        with looking_at(file, "lomo", unblind=unblind):
            result = lomo_file(file, seed)
        for remark in result["notes"]:
            note(f"warning: {remark}")
        if as_json:
            print_json(result)
            return
        terminal = Terminal()
        terminal.line(_EXPLORATORY)
        terminal.line(result["verdict"], "bold")
        for line in (*result["reasons"], *lomo_lines(result)):
            terminal.line(f"    {line}")
