"""The screen of `harness fetch`: what is on this machine, and what could not be had."""

from collections import defaultdict

from rich.filesize import decimal

from harness.cli.screens.terminal import BAD, GOOD, Terminal
from harness.lock.pins.fetching import FetchResult
from harness.plan.study import Study
from harness.report.sheets import Sheet
from harness.text import plural


def show_fetch(terminal: Terminal, study: Study, result: FetchResult) -> None:
    missing = defaultdict(list)  # by cause
    rows = []
    for each in result.downloads:
        rows.append([each.source, each.kind, each.commit[:7], "missing" if each.bytes is None else decimal(each.bytes)])
        if each.error:
            missing[each.error].append(each.source)
    if not rows:
        terminal.banner(f"{result.plan} needs nothing from the hub", GOOD)
    elif missing:
        count = sum(map(len, missing.values()))
        terminal.banner(f"{result.plan} lacks {count} of its {plural(len(rows), 'download')}", BAD)
    else:
        terminal.banner(f"{result.plan} can run with no network", GOOD)
    if rows:
        title = f"{decimal(result.bytes)} under {result.home}"
        terminal.sheet(Sheet(title, ["source", "kind", "commit", "size"], rows, labels=3))
    for cause in missing:
        terminal.paragraph(" ".join(cause.split()), BAD, label="error: ")
    if rows and not missing:
        terminal.line("Every node needs that folder, or a copy of it, as its HF_HOME.")
    terminal.next(result.next, study)
