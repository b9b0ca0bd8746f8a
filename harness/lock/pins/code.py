"""Which release is installed, and digests of its code."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from harness.files import canonical_digest, file_digest

_PRODUCT = ("estimators/**/*.py", "harness/**/*.py", "harness/**/*.jinja", "sampling/**/*.py")
_CHECKERS = ("sampling/checkers/**/*.py",)


def installed_release() -> str:
    return version("guidance-headroom")


@cache
def code_digests() -> dict[str, str]:
    """Return one digest of all three packages, and one of the checkers alone."""
    return {"product": _digest(_PRODUCT), "checker": _digest(_CHECKERS)}


def _digest(patterns: tuple[str, ...]) -> str:
    root = Path(__file__).parents[3]
    paths = [path for pattern in patterns for path in root.glob(pattern)]
    return canonical_digest({path.relative_to(root).as_posix(): file_digest(path) for path in paths})
