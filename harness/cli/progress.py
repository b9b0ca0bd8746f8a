"""Progress of a run on standard error. It shows work and time, never an outcome."""

import time
from collections.abc import Mapping
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from harness.cli.output import note
from harness.text import printable

_SECONDS_BETWEEN_LINES = 15
_BAR_CELLS = 20


class RunProgress:
    """Live bars on a terminal; in a log, a line now and then."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        columns = TextColumn("{task.description}", markup=False), BarColumn(_BAR_CELLS), TaskProgressColumn()
        self._bars = Progress(
            *columns,
            TextColumn("{task.fields[detail]}", markup=False),
            console=console,
            disable=not console.is_terminal,
            refresh_per_second=2,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._model: str | None = None
        self._work: Mapping[str, int] = {}
        self._done = self._tokens = 0

    def begin(self, work: Mapping[str, int]) -> None:
        self._work, self._started = work, time.monotonic()
        self._last_line = self._started
        if work:
            self._overall = self._bars.add_task("all models", total=sum(work.values()), detail="loading the model")
            self._current = self._bars.add_task("", detail="")
            if not self._bars.disable:
                self._bars.start()

    def advance(self, model: str, *, chains: int = 0, tokens: int = 0) -> None:
        self._done, self._tokens = self._done + chains, self._tokens + tokens
        if model != self._model:
            self._model = model
            self._bars.reset(self._current, total=self._work[model], description=printable(model))
        self._bars.update(self._current, advance=chains)
        self._bars.update(self._overall, completed=self._done, detail=self._detail())
        if self._bars.disable and time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self._log()

    def close(self) -> None:
        if not self._bars.disable:
            self._bars.stop()
        elif self._done:
            self._log()

    def _detail(self) -> str:
        elapsed, left = time.monotonic() - self._started, sum(self._work.values()) - self._done
        remaining = timedelta(seconds=round(elapsed * left / self._done)) if self._done else "-:--:--"
        return f"{self._tokens:,} tokens, {self._tokens / max(elapsed, 1e-3):,.0f}/s, {remaining} left"

    def _log(self) -> None:
        share, self._last_line = self._done / sum(self._work.values()), time.monotonic()
        note(f"[{'#' * int(share * _BAR_CELLS):-<{_BAR_CELLS}}] {share:4.0%} {self._detail()}  {self._model}")
