"""Digests of the code that decides a grade or a verdict."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from harness.files import canonical_digest, file_digest

DECIDING_ESTIMATORS = (
    *("bound", "correlation", "forecast", "lomo", "pairs_rule", "prediction_rule", "profile", "rerank", "resampling"),
    *("roots", "tightness_rule", "verdict", "vote"),
)
_DECIDING = {
    "analysis": (
        "harness/criteria/*.py",
        "harness/tabulate.py",
        *(f"estimators/{name}.py" for name in DECIDING_ESTIMATORS),
    ),
    "checker": ("sampling/checkers/**/*.py",),
}


@cache
def code_digests() -> dict[str, str]:
    root = Path(__file__).parents[2]
    return {
        name: canonical_digest(
            {p.relative_to(root).as_posix(): file_digest(p) for each in globs for p in root.glob(each)}
        )
        for name, globs in _DECIDING.items()
    }


def changed_code(locked: Mapping[str, str]) -> list[str]:
    return [name for name, digest in code_digests().items() if locked.get(name) != digest]
