"""How a user's completions vote. Only what is read from their text may decide that, never their grades."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_expit

from estimators.rerank import ScoredChains

_MOST_SLIPS = 0.2  # the share of grades that the answers, as read, may fail to bear out


class Reading(NamedTuple):
    """How far the answers that a checker reads in one problem's completions bear out the grades that came with them."""

    right: int
    right_alike: int  # that give the answer which most right ones give
    wrong: int
    wrong_apart: int  # that do not


def reading_of(classes: Sequence[int | None], correct: Sequence[bool]) -> Reading:
    """Compare a problem's grades with its classes of equivalent answers. None is no answer."""
    of_right = Counter(each for each, right in zip(classes, correct, strict=True) if right and each is not None)
    [(usual, alike)] = of_right.most_common(1) or [(-1, 0)]
    wrong = [each for each, right in zip(classes, correct, strict=True) if not right]
    return Reading(right=sum(correct), right_alike=alike, wrong=len(wrong), wrong_apart=len(wrong) - wrong.count(usual))


def can_vote(readings: Sequence[Reading]) -> bool:
    """Tell whether the checker reads the answers that were graded. It does not in programs, proofs or essays."""
    total = Reading(*map(sum, zip(*readings, strict=True))) if readings else Reading(0, 0, 0, 0)
    slips = [(total.right - total.right_alike, total.right), (total.wrong - total.wrong_apart, total.wrong)]
    return all(count <= max(1, _MOST_SLIPS * graded) for count, graded in slips)


def as_probabilities(chains: ScoredChains) -> list[float]:
    """Turn rewards into weights by the logistic function, scaled so that none underflows.

    Summed as they are, negative rewards would make each further vote count against its answer.
    """
    logs = log_expit(chains.scores)
    return [float(weight) for weight in np.exp(logs - logs.max())]
