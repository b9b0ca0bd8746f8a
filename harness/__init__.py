"""Guidance Headroom. These names and the `harness` command are the interface; every other module is internal."""

from typing import TYPE_CHECKING

from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.api import Checkup, checkup, profile

__all__ = ["Checkup", "HarnessError", "checkup", "profile"]


def __getattr__(name: str) -> object:
    """Imported on first use, which keeps `harness --help` quick."""
    if name not in __all__:
        raise AttributeError(f"module 'harness' has no attribute {name!r}")
    from harness import api

    return getattr(api, name)
