"""The screen of `harness status`. It shows progress, and no outcome of a plan that is still blind."""

from harness.cli.screens.cost import work_in_words
from harness.cli.screens.terminal import BAD, Terminal
from harness.collect.notes import grading_command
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
    if status.gpu_hours_spent is not None:
        _show_spending(terminal, status, status.gpu_hours_spent)
    if status.chains:
        terminal.paragraph(_quality(status))
    if status.ungraded and not status.running:
        terminal.paragraph(
            f"The stored chains of {plural(status.ungraded, 'unit')} of code await their grades. On any machine with "
            f"a sandbox, and with no GPU: {grading_command(status.plan)}",
            "yellow",
        )
    errors = list(dict.fromkeys(f"{each.model} on {each.dataset}: {each.error}" for each in status.errors))
    shown = errors if terminal.verbose else errors[:_MOST_ERRORS]
    for error in shown:
        terminal.paragraph(error, "red", label="Errored: ")
    if len(shown) < len(errors):
        terminal.line(f"--verbose shows {plural(len(errors) - len(shown), 'further error')}.", "red")
    if terminal.verbose:
        terminal.line()
        terminal.sheet(_by_cell(status))


def _show_spending(terminal: Terminal, status: Status, spent: float) -> None:
    budget = status.budget_gpu_hours
    if budget is None:
        terminal.line(f"Spent: {spent:,.2f} GPU-hours. The plan sets no budget.")
        return
    line = f"Spent: {spent:,.2f} of the plan's {budget:g} GPU-hours ({spent / budget:.0%})."
    total = spent + (status.gpu_hours_left or 0)
    if status.gpu_hours_left:
        line += f" With what is left, about {total:,.2f}."
    terminal.paragraph(f"{line} OVER BUDGET." if total > budget else line, BAD if total > budget else "")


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
