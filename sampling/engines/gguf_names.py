"""What the name of a GGUF file says about the model in it."""

import re
from pathlib import PureWindowsPath

_SHARD = r"(-\d{5}-of-\d{5})?\.gguf$"
_FULL = r"(b?f16|fp16|f32|fp32)"
_QUANTISED = r"(ud-)?([it]?q\d|mxfp\d|nvfp\d)\w*"


def is_named_as_quantised(path: str) -> bool:
    return bool(re.search(rf"[-._]{_QUANTISED}{_SHARD}", path, re.IGNORECASE))


def model_in(path: str) -> str:
    """Name the model in a file. A quantised one is another model than its source, so it keeps its tag."""
    return _without(_FULL, path)


def source_of(path: str) -> str:
    """Name the model that a file was made from."""
    return _without(f"({_FULL}|{_QUANTISED})", path)


def _without(tag: str, path: str) -> str:
    name = PureWindowsPath(path).name  # which splits at either kind of slash
    return re.sub(rf"([-._]{tag})?{_SHARD}", "", name, flags=re.IGNORECASE)
