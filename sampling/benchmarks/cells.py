"""What one cell of a benchmark's row holds: text, a list or a chat."""

import ast
import json
from contextlib import suppress
from typing import Any

from sampling.benchmarks.protocol import Row

_LONGEST_LITERAL = 1_000_000


def text_of(value: Any) -> str:
    """A cell as text. A spreadsheet or a data frame turns the answer 17 into 17.0, and an empty cell into NaN."""
    if value is None or value != value:
        return ""
    if isinstance(value, dict):
        return json.dumps(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).replace("\r\n", "\n").strip()


def required_text(row: Row, name: str) -> str:
    if not (text := text_of(row[name])):
        raise ValueError(f"{name} is empty. Fill it in or remove the row")
    return text


def unpacked(value: Any, *openings: str) -> Any:
    """The list or object that a CSV cell holds, as JSON or as Python prints it, if it starts in one of these ways."""
    if isinstance(value, str) and value.lstrip().startswith(openings) and len(value) < _LONGEST_LITERAL:
        for read in (json.loads, ast.literal_eval):
            with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
                return read(value.strip())
    return value


def passage(row: Row, name: str) -> str:
    """Text for the model to read. Paragraphs in a list, or the system and user turns of a chat, are joined."""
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
