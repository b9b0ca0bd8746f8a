"""Digests of the code that decides a grade or a verdict."""

from functools import cache
from pathlib import Path

from harness.files import canonical_digest, file_digest

_DECIDING = {"analysis": ("estimators", "harness/criteria"), "checker": ("sampling/checkers",)}


@cache
def code_digests() -> dict[str, str]:
    root = Path(__file__).parents[2]
    return {
        name: canonical_digest(
            {path.relative_to(root).as_posix(): file_digest(path) for f in folders for path in (root / f).rglob("*.py")}
        )
        for name, folders in _DECIDING.items()
    }
