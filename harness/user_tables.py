"""Reading a user's CSV, JSON Lines or Parquet file as people and spreadsheets really save them."""

import csv
import io
import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.parquet as pq

from harness.errors import UsageError, suggestion

T = TypeVar("T")
MOST_BYTES = 1_000_000_000
_HEADER_WITHIN = 50  # lines
_SEPARATORS = ",;\t|"
_TRUTH = {"1": True, "true": True, "yes": True, "t": True, "y": True, "1.0": True, "1,0": True}
_TRUTH |= {"0": False, "false": False, "no": False, "f": False, "n": False, "0.0": False, "0,0": False}
NULLS = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_SWAP_MARKS = str.maketrans(",.", ".,")
_POINT_NUMBER = re.compile(
    r"[+-]?(?:(?:[0-9]+|[1-9][0-9]{0,2}(?:[, '\u00a0\u202f][0-9]{3})+)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
)


@dataclass(frozen=True, slots=True)
class UserTable:
    """The wanted columns of a file, as read, with the place of each row for messages."""

    path: Path
    columns: Mapping[str, list[Any]]
    places: Sequence[int]
    place_word: str  # "line" or "row"

    def problem(self, row: int, message: str) -> UsageError:
        return UsageError(f"{self.path}, {self.place_word} {self.places[row]}: {message}")

    def labels(self, name: str) -> list[str]:
        """Names and ids, as text."""

        def label(value: Any) -> str:
            if _blank(value):
                raise ValueError("is empty. Fill it in or remove the row")
            return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()

        return self._converted(name, label)

    def flags(self, name: str) -> list[bool]:
        def flag(value: Any) -> bool:
            if _blank(value):
                raise ValueError("is empty. An ungraded rollout is not a wrong one: grade it or remove the row")
            truth = _TRUTH.get(re.sub(r"(?<=[.,]0)0+$", "", str(value).strip().lower()))
            if truth is None:
                raise ValueError(f"is {str(value)[:40]!r}. Write 1 or 0, or true or false")
            return truth

        return self._converted(name, flag)

    def numbers(self, names: Sequence[str]) -> dict[str, list[float]]:
        """Several columns at once, since a file has one decimal mark. An empty cell is NaN."""
        comma = self._uses_decimal_comma(names)

        def number(value: Any) -> float:
            if _blank(value) or (isinstance(value, str) and value.strip().lower() in NULLS):
                return math.nan
            found = _parsed(value, comma) if isinstance(value, str) else _parsed(str(value), False)
            if found is None or not abs(found) < 1e100:
                raise ValueError(
                    f"is {str(value)[:40]!r}. Write a plain number with a decimal {'comma' if comma else 'point'}"
                )
            return found

        return {name: self._converted(name, number) for name in names}

    def _uses_decimal_comma(self, names: Sequence[str]) -> bool:
        ambiguous, seen = None, set()
        for name in names:
            for row, value in enumerate(self.columns[name]):
                if isinstance(value, str) and value not in seen:
                    seen.add(value)
                    with_point, with_comma = _parsed(value, False), _parsed(value, True)
                    if (with_point is None) != (with_comma is None):
                        return with_point is None
                    if with_point != with_comma and "," in value:
                        ambiguous = ambiguous or (row, f"{name} {value!r} may be {with_point:g} or {with_comma:g}")
        if ambiguous:
            raise self.problem(
                ambiguous[0], f"{ambiguous[1]}. Write it with a decimal point and no thousands separator"
            )
        return False

    def _converted(self, name: str, convert: Callable[[Any], T]) -> list[T]:
        known: dict[str, T] = {}  # most columns repeat a few values
        converted = []
        for row, value in enumerate(self.columns[name]):
            try:
                if isinstance(value, list | dict):
                    raise ValueError("holds a list or an object. Give one plain value per row")
                if not isinstance(value, str):
                    converted.append(convert(value))
                else:
                    converted.append(known[value] if value in known else known.setdefault(value, convert(value)))
            except ValueError as error:
                raise self.problem(row, f"{name} {error}.") from error
        return converted


def read_table(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> UserTable:
    if not path.is_file():
        raise UsageError(f"there is no file {path}. Name a CSV, JSON Lines or Parquet file.")
    if path.stat().st_size > MOST_BYTES:
        raise UsageError(f"{path} is larger than {MOST_BYTES:,} bytes, the limit for a table. Split it.")
    suffix, wanted = path.suffix.lower(), _Wanted(path, required, optional)
    if suffix in (".parquet", ".pq"):
        table = _read_parquet(wanted)
    elif suffix in (".xlsx", ".xls", ".ods"):
        raise UsageError(f"{path} is a spreadsheet. Save it as CSV (UTF-8).")
    else:
        try:
            text = path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise UsageError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
        is_json = suffix in (".jsonl", ".ndjson", ".json")
        table = _read_json(wanted, text) if is_json else _read_csv(wanted, text)
    if not table.places:
        raise UsageError(f"{path} has no rows. Each needs: {', '.join(required)}.")
    return table


@dataclass(frozen=True, slots=True)
class _Wanted:
    path: Path
    required: Sequence[str]
    optional: Sequence[str]

    def positions(self, header: Sequence[str], place: str) -> dict[str, int]:
        keys = [_key(heading) for heading in header]
        positions = {}
        for name in (*self.required, *self.optional):
            if keys.count(_key(name)) > 1:
                raise UsageError(f"{self.path}, {place}: two columns are named {name}. Remove one.")
            if _key(name) in keys:
                positions[name] = keys.index(_key(name))
            elif name in self.required:
                hint = suggestion(name, [heading.strip()[:40] for heading in header[:30]])
                raise UsageError(
                    f"{self.path}, {place}: there is no column {name}; needed are {', '.join(self.required)}. "
                    f"Add it, or rename the column that holds it ({hint})"
                )
        return positions


def _key(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading.casefold())


def _blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def _parsed(text: str, decimal_comma: bool) -> float | None:
    text = text.strip().replace("\u2212", "-")
    text, percent = text.removesuffix("%").rstrip(), text.endswith("%")
    text = text.translate(_SWAP_MARKS) if decimal_comma else text
    if not _POINT_NUMBER.fullmatch(text):
        return None
    return float(re.sub(r"[^0-9eE.+-]", "", text)) / (100 if percent else 1)


def _read_parquet(wanted: _Wanted) -> UserTable:
    try:
        file = pq.ParquetFile(wanted.path)
        header = file.schema_arrow.names
        positions = wanted.positions(header, "header")
        table = file.read([header[position] for position in positions.values()])
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{wanted.path} is not a readable Parquet file ({error}). Write it again.") from error
    columns = {name: table[header[position]].to_pylist() for name, position in positions.items()}
    return UserTable(wanted.path, columns, range(1, table.num_rows + 1), "row")


def _read_json(wanted: _Wanted, text: str) -> UserTable:
    """One object per line, or one array of objects."""
    is_array = text.lstrip().startswith("[")
    word = "row" if is_array else "line"
    columns: dict[str, list[Any]] = {name: [] for name in (*wanted.required, *wanted.optional)}
    places, layouts = [], dict[tuple[str, ...], dict[str, int]]()
    for place, record in _json_records(wanted.path, text, is_array):
        if not isinstance(record, dict):
            raise UsageError(f"{wanted.path}, {word} {place}: this is not a JSON object. Write one object per row.")
        keys, values = tuple(record), list(record.values())
        if keys not in layouts:
            layouts[keys] = wanted.positions(keys, f"{word} {place}")
        for name, column in columns.items():
            column.append(values[layouts[keys][name]] if name in layouts[keys] else None)
        places.append(place)
    present = {name for layout in layouts.values() for name in layout}
    return UserTable(wanted.path, {name: columns[name] for name in columns if name in present}, places, word)


def _json_records(path: Path, text: str, is_array: bool) -> Iterator[tuple[int, Any]]:
    line = 1
    try:
        if is_array:
            yield from enumerate(json.loads(text), start=1)
            return
        for line, content in enumerate(io.StringIO(text, newline=None), start=1):
            if content.strip():
                yield line, json.loads(content)
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1) if is_array else line
        cause = getattr(error, "msg", "too large or too deeply nested")
        raise UsageError(f"{path}, line {line}: this is not JSON ({cause}). Write one object per line.") from error


def _read_csv(wanted: _Wanted, text: str) -> UserTable:
    csv.field_size_limit(MOST_BYTES)
    lines = io.StringIO(text, newline="")
    header_line, separator, header = _find_header(wanted, list(islice(lines, _HEADER_WITHIN)))
    positions = wanted.positions(header, f"line {header_line}")
    lines.seek(0)
    reader = csv.reader(islice(lines, header_line, None), delimiter=separator, skipinitialspace=True, strict=True)
    columns: dict[str, list[Any]] = {name: [] for name in positions}
    places, line = [], header_line + 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and cells != header:  # files joined with `cat` repeat the header
                if any(map(str.strip, cells[len(header) :])):
                    raise csv.Error(f"{len(cells)} values under {len(header)} headings")
                for name, position in positions.items():
                    columns[name].append(cells[position] if position < len(cells) else None)
                places.append(line)
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(
            f"{wanted.path}, line {line}: {error}. Put a value that holds {separator!r} or a quote in double quotes."
        ) from error
    return UserTable(wanted.path, columns, places, "line")


def _find_header(wanted: _Wanted, lines: Iterable[str]) -> tuple[int, str, list[str]]:
    """The first line, and the separator, that give the most wanted columns. Titles and notes may stand above."""
    names = {_key(name) for name in wanted.required}
    readings = [
        (
            number,
            separator,
            next(csv.reader([line.rstrip("\r\n")[:100_000]], delimiter=separator, skipinitialspace=True), []),
        )
        for number, line in enumerate(lines, start=1)
        for separator in _SEPARATORS
        if line.strip()
    ]
    if not readings:
        raise UsageError(f"{wanted.path} is empty. It needs the columns {', '.join(wanted.required)}.")
    return max(readings, key=lambda reading: len(names.intersection(map(_key, reading[2]))))
