"""The go/no-go rule: is V at the deciding depth above a threshold?"""

from dataclasses import dataclass
from math import ceil
from typing import Literal, TypeAlias

from estimators.profile import Resolution
from estimators.verdict import ENOUGH_INFORMATIVE

LEVEL = 0.90
THRESHOLD = 0.10
Recommendation: TypeAlias = Literal["GO", "NO_GO", "UNDECIDED", "NOT_TESTABLE"]
_HOPELESS = 100_000


@dataclass(frozen=True, slots=True)
class Advice:
    recommendation: Recommendation
    more_problems: int | None  # that would likely settle it; None if it is settled, or if no practical number would


def advise(found: Resolution, threshold: float = THRESHOLD) -> Advice:
    """`found` has an interval at `LEVEL`. The forecast takes V as estimated and shrinks the interval as 1/sqrt(n)."""
    if found.informative < ENOUGH_INFORMATIVE or found.v is None or found.v_ci is None:
        enough = ceil(found.problems * ENOUGH_INFORMATIVE / found.informative) if found.informative else None
        return Advice("NOT_TESTABLE", enough and enough - found.problems)
    low, high = found.v_ci
    if low > threshold or high < threshold:
        return Advice("GO" if low > threshold else "NO_GO", None)
    gap, reach = abs(found.v - threshold), found.v - low if found.v > threshold else high - found.v
    if found.problems * reach**2 >= _HOPELESS * gap**2:
        return Advice("UNDECIDED", None)
    return Advice("UNDECIDED", max(1, ceil(found.problems * (reach / gap) ** 2) - found.problems))
