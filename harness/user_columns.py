"""The columns of a user's table, as the values that people and spreadsheets mean by them."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import UsageError

T = TypeVar("T")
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

    path: Path | str
    columns: Mapping[str, list[Any]]
    places: Sequence[object]
    place_word: str  # "line" or "row"

    def problem(self, row: int, message: str) -> UsageError:
        return UsageError(f"{self.path}, {self.place_word} {self.places[row]}: {message}")

    def rows(self) -> Iterator[dict[str, Any]]:
        return (dict(zip(self.columns, values, strict=True)) for values in zip(*self.columns.values(), strict=True))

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


def _blank(value: Any) -> bool:
    return value is None or value != value or (isinstance(value, str) and not value.strip())


def _parsed(text: str, decimal_comma: bool) -> float | None:
    text = text.strip().replace("\u2212", "-")
    text, percent = text.removesuffix("%").rstrip(), text.endswith("%")
    text = text.translate(_SWAP_MARKS) if decimal_comma else text
    if not _POINT_NUMBER.fullmatch(text):
        return None
    return float(re.sub(r"[^0-9eE.+-]", "", text)) / (100 if percent else 1)
