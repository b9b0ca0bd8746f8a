"""What every benchmark provides."""

import hashlib
import unicodedata
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Problem:
    id: str
    question: str
    gold: str

    @property
    def text_hash(self) -> str:
        """The same for questions that differ only in case, spacing or Unicode form."""
        normal = "".join(unicodedata.normalize("NFKC", self.question).casefold().split())
        return hashlib.sha256(normal.encode()).hexdigest()[:16]


class Benchmark(Protocol):
    def problems(self) -> list[Problem]:
        """Every problem, each with an id of its own."""
