"""Results on a terminal. Everything passes through `printable`, and nothing is read as markup."""

import textwrap
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import yaml
from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from harness.lock.lock import Lock
from harness.lock.sentences import SIMULATED_NOTICE, pin_in_words, scorer_in_words, statements
from harness.lock.units import planned_units
from harness.report import sheets
from harness.text import plural, printable
from harness.verdict.analysis.review import review_lines

STYLES = {"PASS": "bold green", "FAIL": "bold red"}
_TALLY = {"PASS": "passed", "FAIL": "failed", "INCONCLUSIVE": "inconclusive", "NOT_TESTABLE": "not testable"}


class Terminal:
    def __init__(self) -> None:
        self._console = Console(highlight=False, markup=False, emoji=False)

    def line(self, text: str = "", style: str = "") -> None:
        self._console.print(Text(printable(text), style), soft_wrap=True)

    def paragraph(self, text: str, style: str = "") -> None:
        for line in textwrap.wrap(text, self._console.width) if self._console.is_terminal else [text]:
            self.line(line, style)

    def rule(self, text: str, style: str = "bold") -> None:
        self.line(f" {text} ".center(min(self._console.width, 100), "="), style)

    def sheet(self, sheet: sheets.Sheet) -> None:
        """As wide as it needs to be: a number that is folded or cut short misleads."""
        rows = [[printable(value) for value in row] for row in (sheet.header, *sheet.rows)]
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, heading in enumerate(rows[0]):
            table.add_column(Text(heading), justify="left" if index < sheet.labels else "right", no_wrap=True)
        for row in rows[1:]:
            table.add_row(*map(Text, row))
        width = sum(max(map(cell_len, column)) + 3 for column in zip(*rows, strict=True))
        self.line(sheet.title, "bold")
        Console(width=width, highlight=False).print(table)
        self.line()

    def lock(self, lock: Lock, is_new: bool, warnings: Sequence[str]) -> None:
        if is_new:
            self.rule(f"{lock.name}, with every default resolved")
            for line in yaml.dump(lock.plan.canonical(), Dumper=_EscapingDumper, **_YAML_STYLE).splitlines():
                self.line(line)
            self.rule("pinned")
            for name, model in sorted(lock.pins.models.items()):
                self.line(f"{name}: {pin_in_words(model)}" + _prompt_styles(lock, name))
            for name, scorer in sorted(lock.pins.scorers.items()):
                self.line(f"{name} (PRM): {scorer_in_words(scorer)}")
            for name, benchmark in sorted(lock.pins.benchmarks.items()):
                self.line(
                    f"{name}: " + ", ".join(f"{len(ids)} {part}" for part, ids in benchmark.parts.items()) + " problems"
                )
            self.line(f"{plural(len(lock.plan.cells()), 'cell')} in {plural(len(planned_units(lock)), 'unit')}")
            for name, statement in statements(lock.plan).items():
                self.rule(f"criterion {name}")
                self.line(statement.claim)
                for verdict, condition in statement.verdicts.items():
                    self.line(f"  {verdict:<13} {condition}")
                self.line(f"On FAIL: {statement.consequence}")
            self.line()
            for warning in warnings:
                self.line(f"note: {warning}", "yellow")
        self.line(f"{'Locked' if is_new else 'Already locked, and unchanged:'} {lock.name}: {lock.hash}", "bold")
        self.line(
            f"Commit LOCKFILE.md, post prereg/{lock.name}.registration.md in public, then: harness run {lock.name}"
        )

    def verdicts(
        self, lock: Lock, verdicts: Sequence[Mapping[str, Any]], plan_file: str, notices: Sequence[str], seconds: float
    ) -> None:
        self.rule(f"{lock.name}, lock {lock.hash[:12]}")
        if lock.plan.simulated:
            self.line(SIMULATED_NOTICE, "bold yellow")
        if profile := verdicts[0].get("amended", verdicts[0])["statistics"].get("profile"):
            self.sheet(sheets.profile_by_depth(profile, "V by depth [95% interval]"))
        for verdict in verdicts:
            word = verdict["verdict"]
            self.line(f"{plan_file}::criterion_{verdict['criterion']} {word}", STYLES.get(word, "bold yellow"))
            for line in verdict_lines(verdict):
                self.line(f"    {line}")
            if later := verdict.get("amended"):
                self.line(
                    f"  under amendment {later['amendment']}, after unblinding: {later['verdict']}", "bold yellow"
                )
                for line in verdict_lines(later):
                    self.line(f"    {line}")
        told = [
            line
            for verdict in verdicts
            for each in (verdict, verdict.get("amended", verdict))
            for line in each["disclosures"]
        ]
        for notice in dict.fromkeys([*notices, *told]):
            if notice != SIMULATED_NOTICE:
                self.line(f"note: {notice}", "yellow")
        tally = Counter(verdict["verdict"] for verdict in verdicts)
        style = STYLES["FAIL"] if tally["FAIL"] else STYLES["PASS"] if set(tally) == {"PASS"} else "bold yellow"
        self.rule(", ".join(f"{count} {_TALLY[word]}" for word, count in tally.items()) + f" in {seconds:.1f}s", style)

    def review(self, lock: Lock, review: Mapping[str, Any]) -> None:
        self.line(f"Pilot review: {review['recommendation']}", "bold")
        for line in review_lines(review):
            self.line(f"    {line}")
        self.line(f"Record your own decision: harness decide go|no-go {lock.name} --reason TEXT")


def _prompt_styles(lock: Lock, model: str) -> str:
    styles = sorted({lock.prompt_style(model, dataset) for dataset in lock.pins.benchmarks})
    return "" if lock.plan.simulated else f", prompted as {' and '.join(styles)}"


def verdict_lines(verdict: Mapping[str, Any]) -> list[str]:
    consequence = [f"consequence: {verdict['consequence']}"] * verdict["consequence_applies"]
    return [printable(line) for line in (*verdict["reasons"], *sheets.estimate_lines(verdict), *consequence)]


class _EscapingDumper(yaml.SafeDumper):
    """Shows each newline and unusual character of a prompt, since all of them are locked."""

    def choose_scalar_style(self) -> str:
        style = super().choose_scalar_style()
        return '"' if self.analysis and self.analysis.multiline else str(style)


_YAML_STYLE: dict[str, Any] = {"sort_keys": False, "default_flow_style": None, "width": 110}
