"""The folder in which checkups are kept."""

import re
from pathlib import Path

from harness.files import ignore_all

_OWN = re.compile(r"runs|\..*|.+--[0-9a-f]{8}--\d+-problems\..+")


def keep_out_of_git(folder: Path) -> None:
    """Make the folder ignore itself, since chains restate questions that may be gated.

    One that holds other files too is the user's, and only its `runs` does.
    """
    if all(_OWN.fullmatch(path.name) and path.name != ".git" for path in folder.glob("*")):
        ignore_all(folder)
    ignore_all(folder / "runs")
