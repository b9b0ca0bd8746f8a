"""Atomic writes and digests."""

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

import rfc8785

_TEXT_SUFFIXES = {".csv", ".html", ".json", ".md", ".py", ".tex"}


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that, after a crash, it holds the old content or the new, never a part."""
    with _written_beside(path, content) as partial:
        partial.replace(path)


def write_once(path: Path, content: bytes) -> bool:
    """Write a file atomically unless it exists, and return whether this call wrote it.

    Of several writers at once, exactly one is told True.
    """
    with _written_beside(path, content) as partial:
        try:
            path.hardlink_to(partial)
        except OSError:
            if path.exists():
                return False
            partial.replace(path)  # this file system has no hard links
    return True


def ignore_all(folder: Path) -> None:
    """Make a folder that git ignores, whatever the repository around it says."""
    if not (folder / ".gitignore").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n")


def remove_partial_files(folder: Path, *, below: bool = True) -> None:
    """Delete the half-written files that a killed writer left. Call it only while nobody writes there."""
    pattern = f".{'[0-9a-f]' * 32}.partial"
    for path in folder.rglob(pattern) if below else folder.glob(pattern):
        path.unlink(missing_ok=True)


@contextmanager
def _written_beside(path: Path, content: bytes) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield partial
    finally:
        partial.unlink(missing_ok=True)


def content_digest(content: bytes, suffix: str = "") -> str:
    """Return the SHA-256 of some bytes. Text is hashed with LF line ends, so a CRLF checkout is not an edit."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n") if suffix in _TEXT_SUFFIXES else content).hexdigest()


def file_digest(path: Path) -> str | None:
    """Return the SHA-256 of a file, or None if there is no such file."""
    return content_digest(path.read_bytes(), path.suffix) if path.is_file() else None


def canonical_digest(value: Any) -> str:
    """Return the SHA-256 of a value's canonical JSON (RFC 8785), in which the order of keys does not matter."""
    return content_digest(rfc8785.dumps(value))


def json_text(value: object, default: Callable[[object], object] | None = None) -> str:
    """Write a value as indented JSON. `default` converts what `json` has no form for."""
    return json.dumps(value, indent=2, allow_nan=False, default=default) + "\n"


def as_stored(document: Mapping[str, Any]) -> dict[str, Any]:
    """Return a document as reading its JSON file would give it: lists for tuples, text for enums."""
    stored: dict[str, Any] = json.loads(json.dumps(document, allow_nan=False))
    return stored
