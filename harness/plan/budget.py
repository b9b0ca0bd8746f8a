"""What a guidance method may spend on one problem."""

import re
from dataclasses import dataclass
from math import inf
from typing import Literal


@dataclass(frozen=True, slots=True)
class Budget:
    """A limit in tokens, or in chains of the cell's mean length. By default there is none."""

    amount: float = inf
    unit: Literal["tokens", "chains", "none"] = "none"

    @classmethod
    def parse(cls, value: object) -> "Budget":
        text = str(value).strip().lower()
        tokens = re.fullmatch(r"([1-9][0-9]{0,8})(?: ?tokens)?", text)
        if tokens and int(tokens[1]) > 1:
            return cls(int(tokens[1]), "tokens")
        chains = re.fullmatch(r"([0-9]{1,4}(?:\.[0-9]{1,2})?) ?chains?", text)
        if chains and float(chains[1]) >= 1:
            return cls(float(chains[1]), "chains")
        if text != "none":
            raise ValueError(
                "write a budget in tokens (65536), in chains of the cell's mean length (16 chains), or none"
            )
        return cls()

    @property
    def relative(self) -> bool:
        return self.unit == "chains"

    def __str__(self) -> str:
        return "none" if self.unit == "none" else f"{self.amount:.9g} {self.unit}"
