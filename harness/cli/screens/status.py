"""The screen of `harness status`. It shows progress, and no outcome of a plan that is still blind."""

from harness.cli.screens.cost import work_in_words
from harness.cli.screens.terminal import Terminal
from harness.collect.status import Status
from harness.plan.study import Study
from harness.report.sheets import Sheet
from harness.text import plural

_MOST_ERRORS = 5


def show_status(terminal: Terminal, study: Study, status: Status) -> None:
    terminal.banner(f"{status.plan} {_state(status)}", simulated=status.simulated)
    if status.finished and not status.done:
        terminal.line("Its results are on record, and its rollouts are not in this folder.")
    elif status.elsewhere:
        terminal.line(f"Its rollouts are not in this folder. Copy runs/{status.plan} here before you go on.")
    else:
        _show_progress(terminal, status)
    if status.unblinded:
        terminal.line(f"Unblinded: {', '.join(status.unblinded)}.")
    else:
        terminal.line("Blind: no recorded look.")
    if status.running:
        terminal.line("A run is at work now. Give a command below only if it has stopped.")
    review = status.review
    if review:
        terminal.paragraph(f"The pilot's review says {review.recommendation}. Read it in {review.report}")
        if review.decision:
            terminal.line(f"You decided {review.decision}.")
    if review and not review.decision:
        terminal.next(decide_command(status.plan), study)
    else:
        for command in status.unfinished_commands or [status.next]:
            terminal.next(command, study)


def decide_command(plan: str) -> str:
    return f'harness decide go {plan} --reason "..."    # or no-go'


def _state(status: Status) -> str:
    if status.finished:
        return "is finished"
    if not status.missing:
        return "has all its units, and awaits its results"
    if status.running:
        return "is running"
    return "is unfinished" if status.done or status.errors or status.elsewhere else "has not started"


def _show_progress(terminal: Terminal, status: Status) -> None:
    terminal.line(f"{status.done:,} of {plural(status.units, 'unit')} done, with {plural(status.tokens, 'token')}.")
    if status.tokens_left:
        terminal.line(f"Left: {work_in_words(status.tokens_left, status.gpu_hours_left)}.")
    if status.chains:
        terminal.paragraph(_quality(status))
    errors = list(dict.fromkeys(f"{each.model} on {each.dataset}: {each.error}" for each in status.errors))
    shown = errors if terminal.verbose else errors[:_MOST_ERRORS]
    for error in shown:
        terminal.paragraph(error, "red", label="Errored: ")
    if len(shown) < len(errors):
        terminal.line(f"--verbose shows {plural(len(errors) - len(shown), 'further error')}.", "red")
    if terminal.verbose:
        terminal.line()
        terminal.sheet(_by_cell(status))


def _quality(status: Status) -> str:
    """Say how many chains were truncated or not graded, and name the cell truncated most, which a total can hide."""
    sentence = f"Of {plural(status.chains, 'chain')}, {status.truncated / status.chains:.1%} were truncated"
    if status.truncated and len(status.cells) > 1:
        worst = max(status.cells, key=lambda cell: cell.truncated / max(1, cell.chains))
        sentence += f" (at most {worst.truncated / worst.chains:.1%}, for {worst.model} on {worst.dataset})"
    return f"{sentence}, and the checker failed on {status.checker_errors:,}."


def _by_cell(status: Status) -> Sheet:
    rows = [
        [
            cell.model,
            cell.dataset,
            f"{cell.done}/{cell.units}",
            f"{cell.tokens:,}",
            f"{cell.truncated / cell.chains:.1%}" if cell.chains else "",
            f"{cell.checker_errors:,}",
        ]
        for cell in status.cells
    ]
    header = ["model", "benchmark", "units", "tokens", "truncated", "checker errors"]
    return Sheet(f"By cell, under lock {status.lock[:12]}", header, rows)
