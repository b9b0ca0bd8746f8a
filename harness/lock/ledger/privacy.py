"""What must not be published. A hashed record cannot be cleaned later, so it is checked before it is written."""

import os
import re
from pathlib import Path

_KEY = re.compile(r"\bhf_[A-Za-z0-9]{30,}|\bsk-[A-Za-z0-9_-]{20,}")
_SECRET_VARIABLE = re.compile(r".*(?:API_KEY|_TOKEN)")
_HOME = re.compile(r"(?<![\w.])(?:/(?:home|Users)/|[A-Z]:\\+Users\\+)\w")


def private_matter(text: str, root: Path) -> str | None:
    """Say what `text` would give away, or return None if nothing. `root` is the study's folder."""
    secrets = [value for name, value in os.environ.items() if _SECRET_VARIABLE.fullmatch(name) and len(value) >= 16]
    if _KEY.search(text) or any(secret in text for secret in secrets):
        return "an API key"
    own = [folder for folder in (root, Path(os.path.expanduser("~"))) if len(folder.parts) > 1]  # noqa: PTH111
    if _HOME.search(text) or any(re.search(rf"(?<![\w.]){re.escape(str(folder))}/", text) for folder in own):
        return "a path on this machine"
    return None
