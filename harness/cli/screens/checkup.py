"""A checkup on one screen."""

from typing import Any

from harness.checkups.measure import DECIDING_DEPTH
from harness.checkups.result import Checkup
from harness.cli.screens.terminal import BAD, GOOD, UNSURE, Terminal
from harness.report.sheets import Sheet
from harness.text import number, plural, with_interval

_STYLES = {"GO": GOOD, "NO_GO": BAD}


def show(result: Checkup) -> None:
    terminal = Terminal()
    style = _STYLES.get(result.recommendation, UNSURE)
    terminal.banner(f"{result.recommendation}: {result.model} on {result.benchmark}", style, simulated=result.simulated)
    for line in result.reasons:
        terminal.paragraph(line)
    terminal.line()
    terminal.sheet(_profile(result))
    for line in _headroom(result):
        terminal.paragraph(line)
    for found in result.forecast or ():
        terminal.paragraph(_forecast(found), "bold")
    cautions = [
        f"Forecast: {warning}."
        for found in result.forecast or ()
        if not found["reason"]
        for warning in found["warnings"]
    ]
    for line in dict.fromkeys([*cautions, *result.disclosures]):
        terminal.paragraph(line, "yellow")
    terminal.line(f"{plural(result.tokens, 'token')} on {plural(result.problems, 'problem')}; exploratory.")
    terminal.line(f"Figure: {result.figure}")
    terminal.next(_next_step(result))


def _next_step(result: Checkup) -> str:
    if result.recommendation == "GO":
        return "harness init DIR --template pilot    # to measure what a PRM really gains"
    if result.profile[0]["reason"]:
        return "the same command, once that is mended"
    if result.more_problems and result.problems < result.available:
        return f"the same command with --problems {min(result.problems + result.more_problems, result.available)}"
    if result.more_problems:
        return "the same command with a larger benchmark"
    return "the same command with another model, benchmark or prompt"


def _forecast(found: dict[str, Any]) -> str:
    method = f"the best method with {found['scorer']}" if found["scorer"] else found["outcome"]
    if found["gain"] is None:
        return f"The gain of {method} cannot be forecast: {found['reason']}."
    gain, low, high = (number(100 * value, 1) for value in (found["gain"], *found["interval"]))
    return (
        f"By the study {found['study']}, expect {method} to gain {gain} points over majority vote at equal tokens "
        f"({found['level']:.0%} interval {low} to {high})."
    )


def _profile(result: Checkup) -> Sheet:
    rows = [
        [
            f"{plural(row['depth'], 'token')} ({row['share']})",
            with_interval(row["v"], row["v_ci"]),
            number(row["p"], 2),
            "decides" if row["share"] == DECIDING_DEPTH else "",
        ]
        for row in result.profile
    ]
    return Sheet(
        "V: the share of outcome variance already settled", ["depth", "V [90%]", "pass rate", ""], rows, labels=1
    )


def _headroom(result: Checkup) -> list[str]:
    lines = []
    final = result.pass_at_n
    pruning = f"Keeping the best of {final['n']} prefixes at {plural(result.deciding_depth, 'token')}"
    if result.bound:
        lines.append(
            f"{pruning} can add at most about {100 * result.bound:.1f} points to the pass rate, "
            "even with a perfect scorer."
        )
    elif result.bound is not None:  # the estimated variance was not positive, which does not show that it is zero
        lines.append(f"{pruning} has no room that this sample can detect.")
    if final["headroom"] is not None:
        lines.append(
            f"{'Apart from that, a' if lines else 'A'} perfect check of finished answers would add "
            f"{100 * final['headroom']:.1f} points: pass@{final['n']} is {final['pass_at_n']:.1%} and "
            f"{final['baseline']} {final['baseline_accuracy']:.1%}."
        )
    return lines
