"""Tables as files for other programs."""

import csv
import io
import re
from collections.abc import Sequence

import pandas as pd

from harness.report.sheets import Sheet
from harness.text import printable

_FORMULA = r"^(?=\s*[=+\-@]|[\t\r])"
_NUMBER = r"-?[0-9][0-9,]*(?:\.[0-9]+)?(?:e[-+][0-9]+)?%?"
_ESTIMATE = re.compile(rf"({_NUMBER})(?: \[({_NUMBER}), ({_NUMBER})\])?(?: \((o|{_NUMBER})\))?")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "#$%&_{}"}
    | {sign: "{" + sign + "}" for sign in "[]*'"}  # at the start of a row, \\ would take [ and * as its own
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "`": r"\textasciigrave{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def csv_text(table: pd.DataFrame) -> str:
    """Write a table as CSV. A text that a spreadsheet would run as a formula gets an apostrophe before it."""
    texts = table.select_dtypes(["str", "object"]).astype(object)
    guarded = table.assign(**{str(name): texts[name].replace(_FORMULA, "'", regex=True) for name in texts})
    return guarded.to_csv(index=False, float_format="%.6g", lineterminator="\n")


def sheet_as_csv(sheet: Sheet) -> str:
    """Write a sheet as CSV, rounded as in the report. Interval ends and notes in brackets get their own columns."""
    suffixes = ("", " low", " high", " Monte Carlo error" if "Monte Carlo" in sheet.title else " note")
    columns: list[list[str]] = []
    for index, heading in enumerate(sheet.header):
        cells = [row[index] for row in sheet.rows]
        parts = [_parts(cell) if index >= sheet.labels else (_guarded(cell), "", "", "") for cell in cells]
        for place, suffix in enumerate(suffixes):
            if not place or any(part[place] for part in parts):
                name = _guarded(heading.removesuffix(" [95%]") + suffix)
                columns.append([name, *(part[place] for part in parts)])
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(zip(*columns, strict=True))
    return buffer.getvalue()


def _parts(cell: str) -> tuple[str, ...]:
    """Split a cell of numbers into its value, the two ends of its interval and its note."""
    if found := _ESTIMATE.fullmatch(cell):
        return tuple("optimistic" if part == "o" else part.replace(",", "") for part in found.groups(""))
    return "" if cell == "n/a" else _guarded(cell), "", "", ""


def _guarded(text: str) -> str:
    return re.sub(_FORMULA, "'", printable(text))


def sheet_as_latex(sheet: Sheet, stamp: str = "") -> str:
    """Write a sheet as a bare tabular for booktabs, so that the paper sets the float and the caption."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(_latex(cell, index >= sheet.labels) for index, cell in enumerate(cells)) + r" \\"

    columns = "".join("l" if index < sheet.labels else "r" for index in range(len(sheet.header)))
    title = printable(sheet.title).replace("^", "^ ")  # ^^M would end the comment
    if stamp:
        title = f"{stamp}: {title}"
    lines = [f"% {title}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule", line(sheet.header), r"\midrule"]
    return "\n".join([*lines, *map(line, sheet.rows), r"\bottomrule", r"\end{tabular}", ""])


def _latex(text: str, is_number: bool) -> str:
    if is_number and _ESTIMATE.fullmatch(text):
        return re.sub(r"(?<!e)-", "$-$", text).replace("%", r"\%")
    return re.sub(r"-(?=-)", "-{}", printable(text).translate(_LATEX))
