"""How fast each model sampled. Clocks differ between runs, so this stays out of units, evidence and the ledger."""

import time
from collections import defaultdict
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from harness.files import write_atomically

_SECONDS_BETWEEN_WRITES = 30


class _Stint(BaseModel):
    format: int = 1
    model: str
    gpus: int = Field(ge=1)
    tokens: int = 0
    seconds: float = Field(0, ge=0)


class Meter:
    """Measures a model's speed while it is loaded. Each has a file of its own, so that workers need no lock."""

    def __init__(self, runs: Path, model: str, gpus: int) -> None:
        self._path = runs / "throughput" / f"{uuid4().hex}.json"
        self._stint = _Stint(model=model, gpus=gpus)
        self._started = time.monotonic()
        self._written = self._started

    def add(self, tokens: int) -> None:
        now = time.monotonic()
        self._stint.tokens += tokens
        self._stint.seconds = now - self._started
        if now - self._written >= _SECONDS_BETWEEN_WRITES:
            self.close()

    def close(self) -> None:
        self._written = time.monotonic()
        if self._stint.tokens:
            write_atomically(self._path, self._stint.model_dump_json().encode())


def tokens_per_gpu_second(runs: Path) -> dict[str, float]:
    """Return each model's measured speed, with grading and scoring included but not loading.

    A file that cannot be read is passed over.
    """
    stints = defaultdict(list)
    for path in sorted(runs.glob("throughput/[!.]*.json")):
        try:
            stint = _Stint.model_validate_json(path.read_bytes())
        except ValidationError:
            continue
        if stint.tokens > 0 and stint.seconds:
            stints[stint.model].append(stint)
    return {model: sum(s.tokens for s in own) / sum(s.seconds * s.gpus for s in own) for model, own in stints.items()}
