"""How fast each model sampled, and for how long. Clocks differ, so this stays out of units, evidence and the ledger."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from pydantic import BaseModel, Field, ValidationError

from harness.files import write_atomically

_SECONDS_BETWEEN_WRITES = 30


class _Stint(BaseModel):
    format: int = 1
    model: str
    gpus: int = Field(ge=1)  # of the policy
    tokens: int = 0
    seconds: float = Field(0, ge=0)  # spent on those tokens
    shared: bool = False  # PRMs had part of the policy's GPU
    gpu_seconds: float | None = Field(None, ge=0, allow_inf_nan=False)  # in all; earlier releases did not count them


class Meter:
    """Measures the GPU time of one stage of a model's work, and the model's speed in it.

    Each has a file of its own, so that workers need no lock. `gpus` are the policy's, and `held` all that are taken.
    """

    def __init__(self, runs: Path, model: str, gpus: int, *, held: int, shared: bool = False) -> None:
        self._path = runs / "throughput" / f"{uuid4().hex}.json"
        self._stint = _Stint(model=model, gpus=gpus, shared=shared)
        self._held = held
        self._started = time.monotonic()
        self._written = self._started
        self._not_sampling = 0.0  # seconds of loading and scoring
        self._on_servers = 0.0

    def loaded(self) -> None:
        self._not_sampling = time.monotonic() - self._started

    def scored(self, seconds: float, *, on_server: bool) -> None:
        self._not_sampling += seconds
        if on_server:
            self._on_servers += seconds

    def add(self, tokens: int) -> None:
        now = time.monotonic()
        if tokens:
            self._stint.tokens += tokens
            self._stint.seconds = max(0, now - self._started - self._not_sampling)
        if now - self._written >= _SECONDS_BETWEEN_WRITES:
            self.close()

    def close(self) -> None:
        self._written = time.monotonic()
        self._stint.gpu_seconds = (self._written - self._started) * self._held + self._on_servers
        write_atomically(self._path, self._stint.model_dump_json().encode())


def tokens_per_gpu_second(runs: Path) -> dict[str, float]:
    """Return each model's measured speed with its GPUs to itself. Grading is included, but not loading or scoring."""
    stints = defaultdict(list)
    for stint in _stints(runs):
        if stint.tokens > 0 and stint.seconds and not stint.shared:
            stints[stint.model].append(stint)
    return {model: sum(s.tokens for s in own) / sum(s.seconds * s.gpus for s in own) for model, own in stints.items()}


def gpu_hours_spent(runs: Path) -> float | None:
    """Add up the GPU time of every run so far, with loading and scoring, or return None if none was measured."""
    seconds = [each.seconds * each.gpus if each.gpu_seconds is None else each.gpu_seconds for each in _stints(runs)]
    return sum(seconds) / 3600 if seconds else None


def _stints(runs: Path) -> Iterator[_Stint]:
    """Read what the meters wrote. A file that cannot be read is passed over."""
    for path in sorted(runs.glob("throughput/[!.]*.json")):
        with suppress(ValidationError):
            yield _Stint.model_validate_json(path.read_bytes())
