"""Reading one cell of a benchmark's row, which may hold text, a list or a chat."""

import ast
import json
from contextlib import suppress
from typing import Any

from sampling.benchmarks.protocol import Row

_LONGEST_LITERAL = 1_000_000


def text_of(value: Any) -> str:
    """Return a cell as text, undoing what spreadsheets do: 17.0 becomes "17" again, and NaN an empty text."""
    if value is None or value != value:
        return ""
    if isinstance(value, dict):
        return json.dumps(value)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).replace("\r\n", "\n").strip()


def required_text(row: Row, name: str) -> str:
    text = text_of(row[name])
    if not text:
        raise ValueError(f"{name} is empty. Fill it in or remove the row")
    return text


def unpacked(value: Any, *openings: str) -> Any:
    """Parse the list or object in a CSV cell that starts with one of `openings`. Other values come back as they are.

    It may be written as JSON or as Python prints it.
    """
    if isinstance(value, str) and value.lstrip().startswith(openings) and len(value) < _LONGEST_LITERAL:
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return read(value.strip())
    return value


def passage(row: Row, name: str) -> str:
    """Return a cell as text for the model. Paragraphs in a list, or a chat's system and user turns, are joined."""
    return _joined(unpacked(row.get(name), "[{'", '[{"', "['", '["'), name)


def _joined(value: Any, name: str) -> str:
    match value:
        case list():
            return "\n\n".join(filter(None, (_joined(part, name) for part in value)))
        case {"role": "system" | "user", "content": content} | {"type": "text", "text": content}:
            return _joined(content, name)
        case {"from": "system" | "human", "value": content}:
            return _joined(content, name)
        case dict():
            raise ValueError(f"{name} holds more than text or a chat's system and user turns. Keep only those")
    return text_of(value)
