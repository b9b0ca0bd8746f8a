"""runs/PLAN/journal: what has been paid for in the units that are not stored yet.

It is no part of the record, and a unit's journal goes when the unit is stored. Each writer appends to a file of its
own, so workers need no lock, and a record that a crash has torn only ends its file.
"""

import os
import shutil
import threading
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from struct import Struct
from uuid import uuid4
from zlib import crc32

KEY_BYTES = 16
_FRAME = Struct("<II")  # the size and the checksum of the key and the value that follow
_SECONDS_BETWEEN_WRITES = 0.5


class Journal:
    """Values by key, for each unit. A thread writes them, so a slow disk never holds the engine up."""

    def __init__(self, runs: Path) -> None:
        self._root = runs / "journal"
        self._file_name = f"{uuid4().hex}.journal"
        self._unwritten: dict[Path, list[bytes]] = defaultdict(list)
        self._adding = threading.Lock()
        self._writing = threading.Lock()
        self._failure: OSError | None = None
        self._is_closed = threading.Event()
        for folder in self._root.glob("*/*/*"):  # a kill can come between storing a unit and discarding its journal
            if (runs / "rollouts" / f"{folder.relative_to(self._root)}.parquet").is_file():
                shutil.rmtree(folder, ignore_errors=True)
        self._writer = threading.Thread(target=self._write_until_closed, name="journal", daemon=True)
        self._writer.start()

    def folder(self, unit_name: str) -> Path:
        return self._root / unit_name.removesuffix(".parquet")

    def read(self, folder: Path) -> dict[bytes, bytes]:
        """Return what earlier runs have left in a unit's folder."""
        return {key: value for path in sorted(folder.glob("*.journal")) for key, value in _records(path)}

    def add(self, folder: Path, key: bytes, value: bytes) -> None:
        """Have a value on disk within a second. Raises if writing has failed, as sampling on would risk more."""
        record = key + value
        with self._adding:
            self._unwritten[folder].append(_FRAME.pack(len(record), crc32(record)) + record)
        if self._failure:
            raise self._failure

    def discard(self, folder: Path) -> None:
        with self._writing, self._adding:
            self._unwritten.pop(folder, None)
        shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        """Write what is left."""
        self._is_closed.set()
        self._writer.join()

    def _write_until_closed(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._is_closed.wait(_SECONDS_BETWEEN_WRITES)
            try:
                self._write()
            except OSError as error:
                self._failure = error
                return

    def _write(self) -> None:
        with self._writing:
            with self._adding:
                unwritten = self._unwritten
                self._unwritten = defaultdict(list)
            for folder, records in unwritten.items():
                folder.mkdir(parents=True, exist_ok=True)
                with (folder / self._file_name).open("ab") as file:
                    file.writelines(records)
            for folder in unwritten:  # only now, so that a slow one delays no other's writing
                with (folder / self._file_name).open("ab") as file:
                    os.fsync(file.fileno())


def _records(path: Path) -> Iterator[tuple[bytes, bytes]]:
    """Yield a file's keys and values, up to the first record that is not whole."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:  # another worker has stored the unit
        return
    start = 0
    while start + _FRAME.size <= len(content):
        size, checksum = _FRAME.unpack_from(content, start)
        start += _FRAME.size + size
        record = content[start - size : start]
        if len(record) < max(size, KEY_BYTES) or crc32(record) != checksum:
            return
        yield record[:KEY_BYTES], record[KEY_BYTES:]
