"""Unguided baselines from a pool of complete chains, at any token budget that the pool covers."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from math import ceil, comb, floor

import numpy as np

from estimators.resampling import Floats


@dataclass(frozen=True, slots=True)
class Pool:
    """How one problem's chains vote."""

    size: int
    correct: int
    rivals: tuple[int, ...]  # votes for each distinct wrong answer; the remaining chains have no answer

    @classmethod
    def of(cls, answers: Sequence[object], correct: Sequence[bool]) -> "Pool":
        """Count the chains' votes. Equal `answers` vote together, None does not vote, and all correct chains agree."""
        wrong = Counter(a for a, right in zip(answers, correct, strict=True) if not right and a is not None)
        return cls(size=len(answers), correct=sum(map(bool, correct)), rivals=tuple(sorted(wrong.values())))


def pass_at(pool: Pool, n: int) -> float:
    """The chance that n chains drawn without replacement hold a correct one."""
    return 1 - comb(pool.size - pool.correct, n) / comb(pool.size, n)


def blind_pick(pool: Pool, answered: int, n: int) -> float:
    """The chance that a pick at random is correct, among those of n chains that gave an answer.

    `answered` counts such chains in the pool. It stands in for a vote where answers cannot be pooled: a scorer skips
    unanswered chains too, and must get no credit for that.
    """
    if not answered:
        return 0.0
    return pool.correct / answered * (1 - comb(pool.size - answered, n) / comb(pool.size, n))


@lru_cache(maxsize=1 << 16)
def majority(pool: Pool, n: int) -> float:
    """Average the credit of a majority vote over all size-n subsets. A tie of u answers earns 1/u.

    Exact at any size. Keep each chain with probability n/size and condition on keeping n: the answers' counts are then
    independent binomials. With t rivals tied, 1/(1+t) is the integral of y^t over [0, 1], a polynomial in y that
    Gauss-Legendre quadrature integrates without error.
    """
    if not 1 <= n <= pool.size:
        raise ValueError(f"cannot vote with {n} of {pool.size} chains")
    share = n / pool.size
    credit = 0.0
    for votes in range(1, min(pool.correct, n) + 1):
        threats = [size for size in pool.rivals if size >= votes]
        harmless = _binomial(pool.size - pool.correct - sum(threats), share)
        left = n - votes
        nodes, weights = _quadrature(min(len(threats), left // votes) // 2 + 1)
        others = np.zeros((len(nodes), left + 1))
        others[:, : len(harmless)] = harmless[: left + 1]
        for size in threats:
            chances = _binomial(size, share)
            before = others
            others = chances[0] * before
            for taken in range(1, min(votes, left) + 1):
                others[:, taken:] += chances[taken] * before[:, :-taken] * (nodes[:, None] if taken == votes else 1)
        credit += _binomial(pool.correct, share)[votes] * (weights @ others[:, left])
    return min(1.0, float(credit / _binomial(pool.size, share)[n]))


def at_budget(baseline: Callable[[Pool, int], float], pool: Pool, chains: float) -> float:
    """A baseline at a fractional number of chains: interpolated, and kept from 1 to the pool's size."""
    chains = min(max(chains, 1.0), pool.size)
    low = floor(chains)
    high = ceil(chains)
    return baseline(pool, low) + (chains - low) * (baseline(pool, high) - baseline(pool, low))


@lru_cache(maxsize=4096)
def _binomial(trials: int, chance: float) -> Floats:
    masses = np.ones(1)
    for _ in range(trials):
        masses = np.convolve(masses, [1 - chance, chance])
    return masses


@cache
def _quadrature(points: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(points)
    return (nodes + 1) / 2, weights / 2
