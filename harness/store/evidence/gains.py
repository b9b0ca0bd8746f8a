"""What each guided arm achieved on each problem, against unguided chains at the tokens that it spent there."""

from collections import defaultdict, namedtuple
from collections.abc import Callable, Iterator, Mapping, Sequence
from math import isfinite, nan
from statistics import fmean
from typing import Any, NamedTuple

import pandas as pd

from estimators.rerank import weighted_vote
from estimators.resampling import mean_interval
from estimators.vote import Pool, at_budget, majority, pass_at
from harness.lock.lock import Lock
from harness.lock.units import oracle_searches
from harness.plan.guidance import BASELINE, POOL, AnyMethod, Beam, Candidate, Reranking
from harness.plan.schema import Plan
from harness.store.evidence.cells import Cell, bootstrap_seed
from harness.store.evidence.evidence import Tables

WHERE = ["model", "dataset", "problem"]
Choice = Callable[[Cell, AnyMethod], Sequence[Candidate]]


class Pick(NamedTuple):
    """One arm on one problem."""

    method: str
    setting: str
    scorer: str | None
    accuracy: float
    tokens: float
    starved: bool  # the budget stopped it
    scorer_tokens: int
    scorer_inputs: int  # what a PRM with no prefix cache computes
    scored: int
    overflowed: int
    probe_tokens: int = 0  # the oracle's, which are not charged
    same_half: float = nan  # the oracle's accuracy on the probes that steered it


def picks(
    lock: Lock, role: str, tables: Tables, choose: Choice = lambda _, method: method.candidates()
) -> pd.DataFrame:
    """One row per problem and arm. `choose` says which of a reranking's settings to try in a cell."""
    plan, chains = lock.plan, grouped(tables.outcomes, [*WHERE, "arm"], "chain")
    scores = grouped(tables.scores, [*WHERE, "scorer", "steps", "depth"], "chain")
    searches = {each.arm: m for m in plan.methods for each in [Candidate(m.name), *m.candidates()]}
    oracles = {search.arm: search.scorer for search in oracle_searches(plan)}
    tried: dict[Cell, list[tuple[Reranking, Candidate]]] = {}
    rows = []
    for spent in _records(tables.spending):
        cell, problem = (spent.model, spent.dataset), spent.problem
        found, votes = chains[*cell, problem, spent.arm], plan.votes(spent.dataset)
        if role == "headroom":
            made = [_evaluated(spent, found, oracles[spent.arm])]
        elif spent.arm != POOL:
            made = [_searched(spent, found, searches[spent.arm], votes)]
        else:
            if cell not in tried:
                tried[cell] = [(m, each) for m in plan.methods if isinstance(m, Reranking) for each in choose(cell, m)]
            made = [
                _reranked(spent, found, method, each, scores.get((*cell, problem, method.scorer, steps, ""), ()), votes)
                for method, each in tried[cell]
                for steps in [plan.scorer_steps(spent.dataset, each.segmentation)]
            ]
        for pick in made:
            size = lock.relative_size(pick.scorer, spent.model) if pick.scorer else None
            rows.append((*cell, problem, *pick, nan if size is None else pick.tokens + size * pick.scorer_tokens))
    return pd.DataFrame(rows, columns=[*WHERE, *Pick._fields, "charged_tokens"])


def realised(lock: Lock, role: str, tables: Tables, *choose: Choice) -> pd.DataFrame:
    """`picks` with their baselines. A problem on which the checker ever failed is left out of every arm.

    `charged_gain` is NaN where the baseline does not cover the tokens with the PRM's charged.
    """
    outcomes, made = tables.outcomes, picks(lock, role, tables, *choose)
    failed = pd.MultiIndex.from_frame(outcomes.loc[outcomes["correct"].isna(), WHERE])
    made = made[~pd.MultiIndex.from_frame(made[WHERE]).isin(failed)].sort_values([*WHERE, "method", "setting"])
    pools = {
        where: (pool_of(chains), fmean(chain.tokens for chain in chains))
        for where, chains in grouped(outcomes[outcomes["arm"] == BASELINE], WHERE, "chain").items()
    }
    votes, rows = {dataset: lock.plan.votes(dataset) for dataset in lock.pins.benchmarks}, []
    for pick in _records(made):
        pool, length = pools[pick.model, pick.dataset, pick.problem]
        worth, charged, rate = max(1.0, pick.tokens / length), pick.charged_tokens / length, pool.correct / pool.size
        vote = charged_vote = rate  # programs cannot be pooled
        if votes[pick.dataset]:
            vote = at_budget(majority, pool, worth)
            charged_vote = at_budget(majority, pool, charged) if charged <= pool.size + 1e-9 else nan
        rows.append((worth, vote, rate, at_budget(pass_at, pool, worth), charged_vote if isfinite(charged) else nan))
    columns = ["chains", "majority", "pass_rate", "pass_at_n", "charged_majority"]
    frame = made.join(pd.DataFrame(rows, made.index, columns, dtype=float))
    return frame.assign(
        gain=frame["accuracy"] - frame["majority"],
        gain_over_pass_rate=frame["accuracy"] - frame["pass_rate"],
        charged_gain=frame["accuracy"] - frame.pop("charged_majority"),
        verifier_headroom=frame["pass_at_n"] - frame["majority"],
        winners_curse=frame["same_half"] - frame["accuracy"],
    ).reset_index(drop=True)


def tuned(plan: Plan, cell: Cell, candidates: Sequence[Candidate], tuning: pd.DataFrame | None) -> Candidate:
    """The one with the highest mean gain on the cell's tuning problems, own or borrowed; the first of any that tie."""
    if tuning is None or len(candidates) == 1:
        return candidates[0]
    rows = tuning[(tuning["model"] == cell[0]) & (tuning["dataset"] == plan.benchmark(cell[1]).tune_on)]
    gains = rows.groupby(["method", "setting"])["gain"].mean().round(12).to_dict()
    return max(candidates, key=lambda each: gains.get((each.method, each.setting), 0))  # screening may leave none


def summary(plan: Plan, role: str, cell: Cell, rows: pd.DataFrame) -> dict[str, Any]:
    """The means of one arm in one cell. Every interval resamples the same problems, so differences are paired."""
    found: dict[str, Any] = {"model": cell[0], "dataset": cell[1], "method": rows["method"].iloc[0]}
    found |= {"scorer": next(iter(rows["scorer"].dropna()), None), "problems": len(rows)}
    means = ("accuracy", "majority", "pass_rate", "pass_at_n", "tokens", "chains", "scorer_tokens", "charged_tokens")
    for name in (*means, "scorer_inputs", "starved", *["probe_tokens"] * (role == "headroom")):
        found[name] = _mean(rows[name])
    found["overflow_rate"] = float(rows["overflowed"].sum() / rows["scored"].sum()) if rows["scored"].any() else None
    gains = ("gain", "gain_over_pass_rate", "charged_gain", "verifier_headroom")
    for name in (*gains, *["winners_curse"] * (role == "headroom")):
        found[name], found[f"{name}_ci"] = _mean(rows[name]), None
        if found[name] is not None:
            seed = bootstrap_seed(plan, role, *cell)
            found[f"{name}_ci"] = mean_interval(rows[name].to_numpy(), seed=seed, draws=plan.bootstrap_draws)
    return found


def grouped(table: pd.DataFrame, keys: list[str], order: str) -> Mapping[tuple[Any, ...], list[Any]]:
    groups: dict[tuple[Any, ...], list[Any]] = defaultdict(list)
    table = table.sort_values(order, kind="stable")
    for key, row in zip(zip(*(table[key].tolist() for key in keys), strict=True), _records(table), strict=True):
        groups[key].append(row)
    return dict(groups)


def pool_of(chains: Sequence[Any]) -> Pool:
    return Pool.of(ballots(chains), [chain.correct is True for chain in chains])


def ballots(chains: Sequence[Any]) -> list[object]:
    return [chain.vote if chain.vote == chain.vote else None for chain in chains]  # NaN is no vote


def _records(table: pd.DataFrame) -> Iterator[Any]:
    """As `itertuples`, but many times quicker on Arrow strings."""
    record = namedtuple("record", table.columns)  # type: ignore[misc]
    return map(record._make, zip(*(table[name].tolist() for name in table.columns), strict=True))


def _mean(values: "pd.Series[Any]") -> float | None:
    return None if values.isna().any() else float(values.mean())


def _credit(chains: Sequence[Any], scores: Sequence[float], weighted: bool) -> float:
    """Only a chain that gives an answer can be picked, just as only such a chain can vote."""
    offered = [(chain, score) for chain, score in zip(chains, scores, strict=True) if chain.answered]
    if not offered:
        return 0.0
    chains, scores = [chain for chain, _ in offered], [score for _, score in offered]
    if weighted:
        return weighted_vote(ballots(chains), [chain.correct is True for chain in chains], scores)
    best = max(scores)
    return fmean(chain.correct is True for chain, score in offered if score == best)


def _reranked(
    spent: Any, pool: Sequence[Any], method: Reranking, candidate: Candidate, scores: Sequence[Any], votes: bool
) -> Pick:
    used = [row for row in scores if row.chain < method.n]
    values = [getattr(row, candidate.aggregation) for row in used]
    accuracy = _credit([pool[row.chain] for row in used], values, method.method == "weighted" and votes)
    tokens, starved = sum(chain.tokens for chain in pool[: method.n]), spent.starved and len(pool) <= method.n
    read = *[sum(row.tokens for row in used)] * 2, len(used), sum(row.overflowed for row in used)
    return Pick(method.name, candidate.setting, method.scorer, accuracy, tokens, starved, *read)


def _searched(spent: Any, chains: Sequence[Any], method: AnyMethod, votes: bool) -> Pick:
    read = spent.starved, spent.scorer_tokens, spent.scorer_inputs, spent.scored, spent.overflowed
    if not isinstance(method, Beam):
        return Pick(method.name, spent.setting, None, float(chains[0].correct is True), spent.tokens, *read)
    accuracy = _credit(chains, [chain.score for chain in chains], method.pick == "weighted" and votes)
    return Pick(method.name, spent.setting, method.scorer, accuracy, spent.tokens, *read)


def _evaluated(spent: Any, held_out: Sequence[Any], scorer: str | None) -> Pick:
    """The oracle's search is charged its nodes and one continuation of the mean length."""
    accuracy = fmean(chain.correct is True for chain in held_out)
    tokens = spent.tokens + fmean(chain.tokens for chain in held_out)
    read = spent.scorer_tokens, spent.scorer_inputs, spent.scored, spent.overflowed, spent.probe_tokens
    return Pick(spent.arm, "", scorer, accuracy, tokens, spent.starved, *read, nan if scorer else held_out[0].score)
