"""Where a chain is cut. No rule looks at the length of the chain that it cuts, which would condition on the outcome."""

import re
from dataclasses import dataclass
from math import floor
from typing import Literal

_WRITTEN = re.compile(r"(?P<tokens>[1-9][0-9]{0,6})(?: ?tokens?)?|(?P<percent>[0-9]{1,2}(?:\.[0-9]{1,3})?) ?%")


@dataclass(frozen=True, slots=True, order=True)
class Depth:
    unit: Literal["tokens", "percent"]  # percent: of the cell's mean length on separate reference chains
    amount: float

    @classmethod
    def parse(cls, text: str) -> "Depth":
        match = _WRITTEN.fullmatch(text.strip())
        if match is None or not float(match["tokens"] or match["percent"]):
            raise ValueError(
                "write a depth as a number of tokens such as 1024 (no thousands separator), or as a share below 100% "
                "such as 25%"
            )
        return cls("tokens", int(match["tokens"])) if match["tokens"] else cls("percent", float(match["percent"]))

    def __str__(self) -> str:
        return f"{self.amount:g}%" if self.unit == "percent" else str(int(self.amount))

    def offset(self, reference_length: float | None) -> int:
        """In tokens, rounded half up, at least 1."""
        if self.unit == "tokens":
            return int(self.amount)
        if reference_length is None:
            raise ValueError(f"the depth {self} needs reference chains")
        return max(1, floor(self.amount / 100 * reference_length + 0.5))
