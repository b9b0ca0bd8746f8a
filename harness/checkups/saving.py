"""A checkup's result and figure as files."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.checkups.figure import draw
from harness.checkups.result import Checkup
from harness.files import as_stored, json_text, write_atomically
from harness.lock.pins.code import code_digests
from harness.text import note

_MEASURED = ("profile", "pass_at_n")


def save(result: Checkup) -> Checkup:
    """Write a checkup's figure and its JSON, and return the result with the figure's path.

    A result from before a correction, or that other code measured otherwise, is kept, with the new one beside it.
    """
    figure = Path(result.figure)
    earlier = _stored(figure.with_suffix(".json"))
    if earlier and earlier.get("revision", 0) != result.revision:
        figure = figure.with_suffix(f".corrected-{result.revision}.png")
        result = replace(result, figure=str(figure))
        earlier = _stored(figure.with_suffix(".json"))
    fresh = as_stored(result.to_dict())
    if earlier and any(earlier.get(key) != fresh[key] for key in _MEASURED):
        note(f"this install's code gives other figures than {figure.with_suffix('.json')}, which is kept")
        figure = figure.with_suffix(f".code-{code_digests()['product'][:8]}.png")
        result = replace(result, figure=str(figure))
    elif earlier and earlier.items() <= fresh.items() and figure.is_file():
        return result
    write_atomically(figure, draw(result))
    write_atomically(figure.with_suffix(".json"), json_text(result.to_dict()).encode())
    return result


def _stored(path: Path) -> dict[str, Any] | None:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, TypeError, ValueError):
        return None
