"""The checkup's go/no-go rule: is V at the deciding depth above a threshold?"""

from dataclasses import dataclass
from math import ceil
from typing import Literal, TypeAlias

from estimators.profile import Resolution
from estimators.verdict import ENOUGH_INFORMATIVE

LEVEL = 0.90
THRESHOLD = 0.10
Recommendation: TypeAlias = Literal["GO", "NO_GO", "UNDECIDED", "NOT_TESTABLE"]
_HOPELESS = 100_000  # problems; nobody would sample this many


@dataclass(frozen=True, slots=True)
class Advice:
    recommendation: Recommendation
    more_problems: int | None  # that would likely settle it; None if it is settled, or if no practical number would


def advise(found: Resolution, threshold: float = THRESHOLD) -> Advice:
    """Recommend GO or NO_GO if V's interval clears the threshold, or else say how many more problems might.

    The interval of `found` must be at `LEVEL`. The forecast takes V as estimated and shrinks the interval as 1/sqrt(n).
    """
    if found.informative < ENOUGH_INFORMATIVE or found.v is None or found.v_ci is None:
        if not found.informative:
            return Advice("NOT_TESTABLE", None)
        enough = ceil(found.problems * ENOUGH_INFORMATIVE / found.informative)
        return Advice("NOT_TESTABLE", enough - found.problems)
    low, high = found.v_ci
    if low > threshold:
        return Advice("GO", None)
    if high < threshold:
        return Advice("NO_GO", None)
    gap = abs(found.v - threshold)
    reach = found.v - low if found.v > threshold else high - found.v  # of the interval, towards the threshold
    if found.problems * reach**2 >= _HOPELESS * gap**2:
        return Advice("UNDECIDED", None)
    return Advice("UNDECIDED", max(1, ceil(found.problems * (reach / gap) ** 2) - found.problems))
