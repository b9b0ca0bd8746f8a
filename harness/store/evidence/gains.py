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
from harness.store.evidence.rows import ArmSummary

WHERE = ["model", "dataset", "problem"]
Choice = Callable[[Cell, AnyMethod], Sequence[Candidate]]


class Pick(NamedTuple):
    """What one arm achieved and spent on one problem."""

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


def _every_setting(cell: Cell, method: AnyMethod) -> Sequence[Candidate]:
    return method.candidates()


def picks(lock: Lock, role: str, tables: Tables, choose: Choice = _every_setting) -> pd.DataFrame:
    """Tabulate a `Pick` for each problem and arm. `choose` says which of a reranking's settings to try in a cell."""
    plan = lock.plan
    chains = grouped(tables.outcomes, [*WHERE, "arm"], "chain")
    scores = grouped(tables.scores, [*WHERE, "scorer", "steps", "depth"], "chain")
    searches = {each.arm: method for method in plan.methods for each in [Candidate(method.name), *method.candidates()]}
    oracles = {search.arm: search.scorer for search in oracle_searches(plan)}
    rerankings = [method for method in plan.methods if isinstance(method, Reranking)]
    tried: dict[Cell, list[tuple[Reranking, Candidate]]] = {}
    rows = []
    for spent in _records(tables.spending):
        cell = (spent.model, spent.dataset)
        problem = spent.problem
        found = chains[*cell, problem, spent.arm]
        votes = plan.votes(spent.dataset)
        if role == "headroom":
            made = [_evaluated(spent, found, oracles[spent.arm])]
        elif spent.arm != POOL:
            made = [_searched(spent, found, searches[spent.arm], votes)]
        else:
            if cell not in tried:
                tried[cell] = [(method, each) for method in rerankings for each in choose(cell, method)]
            made = []
            for method, candidate in tried[cell]:
                steps = plan.scorer_steps(spent.dataset, candidate.segmentation)
                scored = scores.get((*cell, problem, method.scorer, steps, ""), ())
                made.append(_reranked(spent, found, method, candidate, scored, votes))
        for pick in made:
            size = lock.relative_size(pick.scorer, spent.model) if pick.scorer else None
            charged_tokens = nan if size is None else pick.tokens + size * pick.scorer_tokens
            rows.append((*cell, problem, *pick, charged_tokens))
    return pd.DataFrame(rows, columns=[*WHERE, *Pick._fields, "charged_tokens"])


class _Baseline(NamedTuple):
    """What unguided chains achieve on one problem with the tokens of one `Pick`."""

    chains: float  # how many those tokens buy
    majority: float
    pass_rate: float
    pass_at_n: float
    charged_majority: float  # with the PRM's tokens charged too


def _baseline(pick: Any, pool: Pool, mean_length: float, *, votes: bool) -> _Baseline:
    chains = max(1.0, pick.tokens / mean_length)
    charged_chains = pick.charged_tokens / mean_length
    pass_rate = pool.correct / pool.size
    vote = charged_vote = pass_rate  # programs cannot be pooled
    if votes:
        vote = at_budget(majority, pool, chains)
        charged_vote = at_budget(majority, pool, charged_chains) if charged_chains <= pool.size + 1e-9 else nan
    return _Baseline(
        chains=chains,
        majority=vote,
        pass_rate=pass_rate,
        pass_at_n=at_budget(pass_at, pool, chains),
        charged_majority=charged_vote if isfinite(charged_chains) else nan,
    )


def realised(lock: Lock, role: str, tables: Tables, choose: Choice = _every_setting) -> pd.DataFrame:
    """Tabulate `picks` with their baselines and their gains over them.

    A problem on which the checker ever failed is left out of every arm. `charged_gain` is NaN where the baseline has
    too few chains to cover the PRM's tokens too.
    """
    outcomes = tables.outcomes
    made = picks(lock, role, tables, choose)
    failed = pd.MultiIndex.from_frame(outcomes.loc[outcomes["correct"].isna(), WHERE])
    made = made[~pd.MultiIndex.from_frame(made[WHERE]).isin(failed)].sort_values([*WHERE, "method", "setting"])
    pools = {
        where: (pool_of(chains), fmean(chain.tokens for chain in chains))
        for where, chains in grouped(outcomes[outcomes["arm"] == BASELINE], WHERE, "chain").items()
    }
    votes = {dataset: lock.plan.votes(dataset) for dataset in lock.pins.benchmarks}
    rows = []
    for pick in _records(made):
        pool, length = pools[pick.model, pick.dataset, pick.problem]
        rows.append(_baseline(pick, pool, length, votes=votes[pick.dataset]))
    frame = made.join(pd.DataFrame(rows, index=made.index, columns=list(_Baseline._fields), dtype=float))
    return frame.assign(
        gain=frame["accuracy"] - frame["majority"],
        gain_over_pass_rate=frame["accuracy"] - frame["pass_rate"],
        charged_gain=frame["accuracy"] - frame.pop("charged_majority"),
        verifier_headroom=frame["pass_at_n"] - frame["majority"],
        winners_curse=frame["same_half"] - frame["accuracy"],
    ).reset_index(drop=True)


def tuned(plan: Plan, cell: Cell, candidates: Sequence[Candidate], tuning: pd.DataFrame | None) -> Candidate:
    """Choose the candidate with the highest mean gain on the cell's tuning problems, own or borrowed.

    Of any that tie, the first is chosen.
    """
    if tuning is None or len(candidates) == 1:
        return candidates[0]
    rows = tuning[(tuning["model"] == cell[0]) & (tuning["dataset"] == plan.benchmark(cell[1]).tune_on)]
    gains = rows.groupby(["method", "setting"])["gain"].mean().round(12).to_dict()
    return max(candidates, key=lambda each: gains.get((each.method, each.setting), 0))  # screening may leave none


def summary(plan: Plan, role: str, cell: Cell, rows: pd.DataFrame) -> ArmSummary:
    """Summarise one arm in one cell. Every interval resamples the same problems, so differences are paired."""
    model, dataset = cell
    means = ["accuracy", "majority", "pass_rate", "pass_at_n", "tokens", "chains", "starved"]
    means += ["scorer_tokens", "charged_tokens", "scorer_inputs"]
    gains = ["gain", "gain_over_pass_rate", "charged_gain", "verifier_headroom"]
    if role == "headroom":
        means.append("probe_tokens")
        gains.append("winners_curse")
    figures: dict[str, Any] = {name: _mean(rows[name]) for name in means + gains}
    seed = bootstrap_seed(plan, role, *cell)
    for name in gains:
        figures[f"{name}_ci"] = None
        if figures[name] is not None:
            figures[f"{name}_ci"] = mean_interval(rows[name].to_numpy(), seed=seed, draws=plan.bootstrap_draws)
    return ArmSummary(
        model=model,
        dataset=dataset,
        method=rows["method"].iloc[0],
        scorer=next(iter(rows["scorer"].dropna()), None),
        problems=len(rows),
        overflow_rate=float(rows["overflowed"].sum() / rows["scored"].sum()) if rows["scored"].any() else None,
        **figures,
    )


def grouped(table: pd.DataFrame, keys: list[str], order: str) -> Mapping[tuple[Any, ...], list[Any]]:
    """Group a table's rows, as named tuples, by the columns `keys`. Each group is sorted by the column `order`."""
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
    """Iterate over rows as named tuples, like `itertuples` but many times quicker on Arrow strings."""
    record = namedtuple("record", table.columns)  # type: ignore[misc]
    return map(record._make, zip(*(table[name].tolist() for name in table.columns), strict=True))


def _mean(values: "pd.Series[Any]") -> float | None:
    return None if values.isna().any() else float(values.mean())


def _credit(chains: Sequence[Any], scores: Sequence[float], weighted: bool) -> float:
    """Return the accuracy of picking the best-scored chain, or of a vote weighted by the scores.

    Only a chain that gives an answer can be picked, just as only such a chain can vote.
    """
    offered = [(chain, score) for chain, score in zip(chains, scores, strict=True) if chain.answered]
    if not offered:
        return 0.0
    chains = [chain for chain, _ in offered]
    scores = [score for _, score in offered]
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
    tokens_read = sum(row.tokens for row in used)
    return Pick(
        method=method.name,
        setting=candidate.setting,
        scorer=method.scorer,
        accuracy=accuracy,
        tokens=sum(chain.tokens for chain in pool[: method.n]),
        starved=spent.starved and len(pool) <= method.n,
        scorer_tokens=tokens_read,
        scorer_inputs=tokens_read,  # whole chains share no prefix
        scored=len(used),
        overflowed=sum(row.overflowed for row in used),
    )


def _searched(spent: Any, chains: Sequence[Any], method: AnyMethod, votes: bool) -> Pick:
    scorer = None
    if isinstance(method, Beam):
        scorer = method.scorer
        accuracy = _credit(chains, [chain.score for chain in chains], method.pick == "weighted" and votes)
    else:
        accuracy = float(chains[0].correct is True)
    return Pick(
        method=method.name,
        setting=spent.setting,
        scorer=scorer,
        accuracy=accuracy,
        tokens=spent.tokens,
        starved=spent.starved,
        scorer_tokens=spent.scorer_tokens,
        scorer_inputs=spent.scorer_inputs,
        scored=spent.scored,
        overflowed=spent.overflowed,
    )


def _evaluated(spent: Any, held_out: Sequence[Any], scorer: str | None) -> Pick:
    """Score an oracle's search on its held-out continuations. It pays for its nodes and one of mean length."""
    return Pick(
        method=spent.arm,
        setting="",
        scorer=scorer,
        accuracy=fmean(chain.correct is True for chain in held_out),
        tokens=spent.tokens + fmean(chain.tokens for chain in held_out),
        starved=spent.starved,
        scorer_tokens=spent.scorer_tokens,
        scorer_inputs=spent.scorer_inputs,
        scored=spent.scored,
        overflowed=spent.overflowed,
        probe_tokens=spent.probe_tokens,
        same_half=nan if scorer else held_out[0].score,
    )
