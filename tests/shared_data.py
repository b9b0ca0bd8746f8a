"""Public benchmarks and labelled outputs, which are too large to live in the repository."""

import os
from pathlib import Path

import pytest


def shared_file(relative: str) -> Path:
    """A file under $HARNESS_TEST_DATA, or under shared/data beside the repository. Skips the test if it is absent."""
    folder = os.environ.get("HARNESS_TEST_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data"
    path = Path(folder, relative)
    if not path.exists():
        pytest.skip(f"{path} is missing; set HARNESS_TEST_DATA to the folder that holds {relative}")
    return path
