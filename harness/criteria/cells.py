"""What the evidence says about each cell: reference length, resolution profile, and the gain of each method."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from estimators.profile import resolution
from estimators.resampling import Floats
from estimators.roots import roots_by_depth
from estimators.vote import Pool, at_budget, majority
from harness.plan.guidance import BASELINE, Candidate
from harness.plan.schema import Plan
from sampling.seeds import derive_seed

Cell = tuple[str, str]


def by_cell(table: pd.DataFrame) -> Iterator[tuple[Cell, pd.DataFrame]]:
    for (model, dataset), rows in table.groupby(["model", "dataset"], sort=True):
        yield (str(model), str(dataset)), rows


def bootstrap_seed(plan: Plan, *purpose: str) -> int:
    return derive_seed(plan.seed, "bootstrap", *purpose)


def reference_length(chains: pd.DataFrame) -> float:
    """Mean tokens of the chains that ended by themselves, or of all if none did."""
    ended = chains[~chains["truncated"]]
    return float((ended if len(ended) else chains)["length"].mean())


def profile(plan: Plan, role: str, tree: pd.DataFrame) -> list[dict[str, Any]]:
    """V at each depth of each cell, shallowest first."""
    rows = []
    for (model, dataset), cell in by_cell(tree):
        seed, depths = bootstrap_seed(plan, role, model, dataset), cell.groupby("depth")
        offsets, lengths = depths["offset"].max().to_dict(), depths["length"].mean().to_dict()
        for depth, roots in sorted(roots_by_depth(cell).items(), key=lambda item: offsets[item[0]]):
            where = {"model": model, "dataset": dataset, "depth": depth, "offset": offsets[depth]}
            rows.append(
                where | asdict(resolution(roots, seed=seed, draws=plan.bootstrap_draws)) | {"length": lengths[depth]}
            )
    return rows


@dataclass(frozen=True, slots=True)
class Realised:
    """One arm on one cell; each array has one entry per problem, in sorted order."""

    accuracy: Floats
    tokens: Floats
    chains: Floats  # how many unguided chains those tokens buy
    majority: Floats
    pass_rate: Floats

    @property
    def gain(self) -> Floats:
        return self.accuracy - self.majority


def realised(cell: pd.DataFrame) -> dict[str, Realised]:
    """Each guided arm of one cell against majority vote at the tokens that it spent on each problem."""
    columns = ["arm", "problem", "tokens", "score", "correct", "vote"]
    ordered = cell.sort_values(["arm", "problem", "chain"]).fillna({"score": 0.0, "vote": -1})
    chains = {
        key: list(zip(*rows, strict=True))[2:]
        for key, rows in groupby(zip(*(ordered[c].tolist() for c in columns), strict=True), key=lambda row: row[:2])
    }
    pools = {
        problem: (Pool.of([None if vote < 0 else vote for vote in votes], correct), sum(tokens) / len(tokens))
        for (arm, problem), (tokens, _, correct, votes) in chains.items()
        if arm == BASELINE
    }
    found = defaultdict(list)
    for (arm, problem), (tokens, scores, correct, _) in chains.items():
        if arm != BASELINE:
            (pool, length), best = pools[problem], max(scores)
            picked = [right for right, score in zip(correct, scores, strict=True) if score == best]
            worth = max(1.0, sum(tokens) / length)
            vote = at_budget(majority, pool, worth)
            found[arm].append((sum(picked) / len(picked), sum(tokens), worth, vote, pool.correct / pool.size))
    return {arm: Realised(*np.array(rows).T) for arm, rows in found.items()}


def tuned(candidates: Sequence[Candidate], tuning: dict[str, Realised]) -> Candidate:
    """The candidate with the highest mean gain on the cell's tuning problems; the first of any that tie."""
    return max(candidates, key=lambda candidate: round(float(tuning[candidate.arm].gain.mean()), 12))
