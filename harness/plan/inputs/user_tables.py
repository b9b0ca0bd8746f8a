"""Reading a user's CSV, JSON Lines or Parquet file as people and spreadsheets really save them."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from harness.errors import UsageError, suggestion
from harness.plan.inputs.user_columns import UserTable
from sampling.benchmarks.protocol import Columns

MOST_BYTES = 1_000_000_000
_HEADER_WITHIN = 50  # lines
_SEPARATORS = ",;\t|"
_NARROW_FLOATS: dict[pa.DataType, Any] = {pa.float16(): np.float16, pa.float32(): np.float32}


def read_table(path: Path, required: Columns, optional: Columns, *, most_bytes: int = MOST_BYTES) -> UserTable:
    if not path.is_file():
        raise UsageError(f"there is no file {path}. Name a CSV, JSON Lines or Parquet file.")
    if path.stat().st_size > most_bytes:
        raise UsageError(f"{path} is larger than {most_bytes:,} bytes, the limit for a table. Split it.")
    suffix = path.suffix.lower()
    wanted = _Wanted(path, required, optional)
    if suffix in (".parquet", ".pq"):
        return _with_rows(wanted, _read_parquet(wanted))
    if suffix in (".xlsx", ".xls", ".ods"):
        raise UsageError(f"{path} is a spreadsheet. Save it as CSV (UTF-8).")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            is_json = suffix in (".jsonl", ".ndjson", ".json")
            return _with_rows(wanted, _read_json(wanted, file) if is_json else _read_csv(wanted, file))
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error


def has_columns(path: Path, required: Columns) -> bool:
    """Tell whether a file has these columns. Any other fault is left for its reader to report."""
    try:
        read_table(path, required, {})
    except UsageError:
        return False
    return True


def table_of_records(
    name: str, records: Iterable[Mapping[str, Any]], required: Columns, optional: Columns
) -> UserTable:
    wanted = _Wanted(name, required, optional)
    return _with_rows(wanted, _gather(wanted, enumerate(records, start=1), "row"))


def table_of_frame(frame: pd.DataFrame, required: Columns, optional: Columns) -> UserTable:
    wanted = _Wanted("the data frame", required, optional)
    positions = wanted.positions(list(map(str, frame.columns)), "header")
    found = {name: frame.iloc[:, position] for name, position in positions.items()}
    columns = {name: column.astype(object).where(column.notna(), None).tolist() for name, column in found.items()}
    return _with_rows(wanted, UserTable(wanted.path, columns, frame.index.tolist(), "row"))


@dataclass(frozen=True, slots=True)
class _Wanted:
    path: Path | str
    required: Columns
    optional: Columns

    def positions(self, header: Sequence[str], place: str) -> dict[str, int]:
        keys = [_key(heading) for heading in header]
        positions = {}
        for name, headings in {**self.required, **self.optional}.items():
            found = next((heading for heading in headings if _key(heading) in keys), None)
            if found and keys.count(_key(found)) > 1:
                raise UsageError(f"{self.path}, {place}: two columns are named {found}. Remove one.")
            if found:
                positions[name] = keys.index(_key(found))
            elif name in self.required:
                hint = suggestion(headings[0], [heading.strip()[:40] for heading in header[:30]])
                raise UsageError(
                    f"{self.path}, {place}: there is no column {' or '.join(headings)}; needed are "
                    f"{', '.join(self.required)}. Add it, or rename the column that holds it ({hint})"
                )
        return positions


def _key(heading: str) -> str:
    return re.sub(r"[\s_-]", "", heading.casefold())


def _with_rows(wanted: _Wanted, table: UserTable) -> UserTable:
    if not table.places:
        raise UsageError(f"{wanted.path} has no rows. Each needs: {', '.join(wanted.required)}.")
    return table.with_golds("gold")


def _read_parquet(wanted: _Wanted) -> UserTable:
    try:
        file = pq.ParquetFile(wanted.path)
        header = file.schema_arrow.names
        positions = wanted.positions(header, "header")
        table = file.read(sorted({header[position] for position in positions.values()}))
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{wanted.path} is not a readable Parquet file ({error}). Write it again.") from error
    stored = {name: table[header[position]] for name, position in positions.items()}
    columns = {name: _as_written(column.to_pylist(), column.type) for name, column in stored.items()}
    read = UserTable(wanted.path, columns, range(1, table.num_rows + 1), "row")
    for name in ("answer", "gold"):
        narrow = _NARROW_FLOATS.get(stored[name].type) if name in stored else None
        if narrow:
            for row, value in enumerate(columns[name]):
                if value and abs(value) >= 2 ** (np.finfo(narrow).nmant + 1):
                    raise read.problem(row, f"{name} has lost digits as {narrow.__name__}. Store the column as text.")
    return read


def _as_written(values: list[Any], stored_as: pa.DataType) -> list[Any]:
    """Read narrow floats as the decimals that were meant. Widened bit for bit, a float32 0.1 would be 0.10000000149."""
    if pa.types.is_list(stored_as) or pa.types.is_large_list(stored_as):
        return [_as_written(value, stored_as.value_type) if value else value for value in values]
    narrow = _NARROW_FLOATS.get(stored_as)
    if narrow is None:
        return values
    return [float(str(narrow(value))) if value else value for value in values]


def _read_json(wanted: _Wanted, file: TextIO) -> UserTable:
    """Read JSON that holds one object per line, or one array of objects."""
    is_array = file.read(1000).lstrip().startswith("[")
    file.seek(0)
    return _gather(wanted, _json_records(wanted.path, file, is_array), "row" if is_array else "line")


def _gather(wanted: _Wanted, records: Iterable[tuple[int, Any]], word: str) -> UserTable:
    columns: dict[str, list[Any]] = {name: [] for name in (*wanted.required, *wanted.optional)}
    places = []
    layouts: dict[tuple[str, ...], dict[str, int]] = {}
    for place, record in records:
        if not isinstance(record, dict):
            raise UsageError(f"{wanted.path}, {word} {place}: this is not a JSON object. Write one object per row.")
        keys = tuple(record)
        values = list(record.values())
        if keys not in layouts:
            layouts[keys] = wanted.positions(keys, f"{word} {place}")
        for name, column in columns.items():
            column.append(values[layouts[keys][name]] if name in layouts[keys] else None)
        places.append(place)
    present = {name for layout in layouts.values() for name in layout}
    return UserTable(wanted.path, {name: columns[name] for name in columns if name in present}, places, word)


def _json_records(path: Path | str, file: TextIO, is_array: bool) -> Iterator[tuple[int, Any]]:
    line = 1
    try:
        if is_array:
            yield from enumerate(json.load(file), start=1)
            return
        for line, content in enumerate(file, start=1):
            if content.strip():
                yield line, json.loads(content)
    except UnicodeDecodeError:
        raise
    except (ValueError, RecursionError) as error:
        line = getattr(error, "lineno", 1) if is_array else line
        cause = getattr(error, "msg", "too large or too deeply nested")
        raise UsageError(f"{path}, line {line}: this is not JSON ({cause}). Write one object per line.") from error


def _read_csv(wanted: _Wanted, file: TextIO) -> UserTable:
    csv.field_size_limit(MOST_BYTES)
    top = list(islice(file, _HEADER_WITHIN))
    if top and "\x00" in top[0]:
        raise UsageError(f"{wanted.path} is not UTF-8 text. Save it as UTF-8.")
    header_line, separator, header = _find_header(wanted, top)
    positions = wanted.positions(header, f"line {header_line}")
    reader = csv.reader(chain(top[header_line:], file), delimiter=separator, skipinitialspace=True, strict=True)
    columns: dict[str, list[Any]] = {name: [] for name in positions}
    places = []
    line = header_line + 1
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
    return UserTable(wanted.path, columns, places, place_word="line", separator=separator)


def _find_header(wanted: _Wanted, lines: Iterable[str]) -> tuple[int, str, list[str]]:
    """Find the line number, the separator and the headings of the header. Titles and notes may stand above it.

    It is the first reading of a line that gives the most wanted columns.
    """
    names = {_key(heading) for headings in wanted.required.values() for heading in headings}
    readings = []
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        for separator in _SEPARATORS:
            reader = csv.reader([line.rstrip("\r\n")[:100_000]], delimiter=separator, skipinitialspace=True)
            readings.append((number, separator, next(reader, [])))
    if not readings:
        raise UsageError(f"{wanted.path} is empty. It needs the columns {', '.join(wanted.required)}.")
    return max(readings, key=lambda reading: len(names.intersection(map(_key, reading[2]))))
