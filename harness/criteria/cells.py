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


def graded(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the chains on which the checker failed."""
    return rows[rows["correct"].notna()].astype({"correct": bool})


def moderate_problems(plan: Plan, screening: pd.DataFrame) -> set[str]:
    """One cell's problems whose pass rate on the screening chains is in the plan's range."""
    rates = graded(screening).groupby("problem")["correct"].mean()
    return set(rates.index[rates.between(plan.screening.min_pass_rate, plan.screening.max_pass_rate)])


def profile(plan: Plan, role: str, tree: pd.DataFrame, level: float = 0.95) -> list[dict[str, Any]]:
    """V at each depth of each cell, shallowest first. `ended` is the share of roots that were complete chains."""
    rows = []
    for (model, dataset), cell in by_cell(graded(tree)):
        seed, depths = bootstrap_seed(plan, role, model, dataset), cell.groupby("depth")
        means = depths[["length", "ended"]].mean().to_dict("index")
        offsets = cell[~cell["ended"]].groupby("depth")["offset"].mean().to_dict()  # a step's place varies
        offsets = depths["offset"].max().to_dict() | {depth: round(offset) for depth, offset in offsets.items()}
        for depth, roots in sorted(roots_by_depth(cell).items(), key=lambda item: offsets[item[0]]):
            found = resolution(roots, seed=seed, level=level, draws=plan.bootstrap_draws)
            where = {"model": model, "dataset": dataset, "depth": depth, "offset": offsets[depth]}
            rows.append(where | asdict(found) | {name: means[depth][name] for name in ("length", "ended")})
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


def realised(cell: pd.DataFrame, votes: bool) -> dict[str, Realised]:
    """Each guided arm of one cell against majority vote at the tokens that it spent on each problem.

    Without `votes` the pass rate stands in. A problem on which the checker ever failed is left out of every arm.
    """
    cell = graded(cell[~cell["problem"].isin(cell.loc[cell["correct"].isna(), "problem"])])
    columns = ["arm", "problem", "tokens", "score", "correct", "vote"]
    ordered = cell.sort_values(["arm", "problem", "chain"]).fillna({"score": 0.0, "vote": -1})
    chains = {
        key: list(zip(*rows, strict=True))[2:]
        for key, rows in groupby(zip(*(ordered[c].tolist() for c in columns), strict=True), key=lambda row: row[:2])
    }
    pools = {
        problem: (Pool.of([None if vote < 0 else vote for vote in cast], correct), sum(tokens) / len(tokens))
        for (arm, problem), (tokens, _, correct, cast) in chains.items()
        if arm == BASELINE
    }
    found = defaultdict(list)
    for (arm, problem), (tokens, scores, correct, _) in chains.items():
        if arm != BASELINE:
            (pool, length), best = pools[problem], max(scores)
            picked = [right for right, score in zip(correct, scores, strict=True) if score == best]
            worth = max(1.0, sum(tokens) / length)
            vote = at_budget(majority, pool, worth) if votes else pool.correct / pool.size
            found[arm].append((sum(picked) / len(picked), sum(tokens), worth, vote, pool.correct / pool.size))
    return {arm: Realised(*np.array(rows).T) for arm, rows in found.items()}


def tuned(candidates: Sequence[Candidate], tuning: dict[str, Realised]) -> Candidate:
    """The candidate with the highest mean gain on the cell's tuning problems; the first of any that tie."""
    if not tuning:  # screening left no problem
        return candidates[0]
    return max(candidates, key=lambda candidate: round(float(tuning[candidate.arm].gain.mean()), 12))
