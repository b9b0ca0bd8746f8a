"""Criterion b: RL variants resolve later than SFT variants of the same base."""

from dataclasses import asdict

import pandas as pd

from estimators.pairs_rule import Contrast, Pair, PairsRule, contrast, judge_pairs
from harness.lock.lock import Lock
from harness.plan.criteria import CriterionB
from harness.plan.subjects import Model, pair_name
from harness.store.evidence.cells import bootstrap_seed, components, graded, profile
from harness.store.evidence.evidence import Evidence
from harness.store.evidence.records import WHERE
from harness.verdict.criteria.decision import Decision, generated_tokens
from harness.verdict.criteria.disclosures import depth_disclosures
from harness.verdict.criteria.statistics import PairRow, PairsStatistics, UnmatchedContrast


def decide_b(lock: Lock, criterion: CriterionB, evidence: Evidence) -> Decision:
    plan = lock.plan
    tree = evidence["oracle"].outcomes
    depth = str(criterion.depth)
    problems = with_pass_rates(components(plan, "oracle", tree), evidence)
    problems = problems[(problems["depth"] == depth) & problems["dataset"].isin(criterion.benchmarks)]
    pairs = [pair_of(problems, sft, rl) for sft, rl in plan.pairs()]
    rule = matching_rule(criterion)
    seed = bootstrap_seed(plan, "b")
    draws = plan.bootstrap_draws
    test = judge_pairs(pairs, rule, seed=seed, draws=draws)
    members = {model.name for pair in plan.pairs() for model in pair}
    screened = evidence["screening"].outcomes
    truncated = screened[screened["dataset"].isin(criterion.benchmarks)].groupby("model")["truncated"].mean()
    statistics = PairsStatistics(
        alpha=criterion.alpha,
        delta=test.deciding.delta,
        delta_ci=test.deciding.interval,
        p=test.deciding.p,
        bases=test.deciding.bases,
        pairs=_pair_rows(test.deciding),
        reversed=test.reversed,
        unmatched=_unmatched(contrast(pairs, rule, "all", seed=seed, draws=draws)),
        before_dropping=_unmatched(contrast(pairs, rule, "moderate", seed=seed, draws=draws)),
        truncated={name: float(truncated[name]) for name in sorted(members) if name in truncated},
        cells=len(problems[problems["model"].isin(members)].drop_duplicates(["model", "dataset"])),
        planned_cells=sum(model in members for model, _ in plan.cells("b")),
        profile=profile(plan, "oracle", tree),
        tokens=generated_tokens(evidence),
    )
    at_depth = [row for row in statistics.profile if row.depth == depth and row.dataset in criterion.benchmarks]
    disclosures = depth_disclosures([row for row in at_depth if row.model in members])
    if plan.screens("oracle"):
        disclosures.append("The oracle's problems were screened, so the unmatched Delta covers only those kept.")
    return Decision(verdict=test.verdict, reasons=list(test.reasons), statistics=statistics, disclosures=disclosures)


def matching_rule(criterion: CriterionB) -> PairsRule:
    return PairsRule(
        alpha=criterion.alpha,
        pass_rate_range=(criterion.min_pass_rate, criterion.max_pass_rate),
        min_matched=criterion.min_matched,
    )


def with_pass_rates(problems: pd.DataFrame, evidence: Evidence) -> pd.DataFrame:
    """Replace each problem's `pass_rate` with that of its screening chains, or NaN where there are none."""
    if "screening" not in evidence:
        return problems.assign(pass_rate=float("nan"))
    rates = graded(evidence["screening"].outcomes).groupby(WHERE)["correct"].mean().rename("pass_rate")
    return problems.drop(columns="pass_rate").join(rates, WHERE)


def pair_of(problems: pd.DataFrame, first: Model, second: Model) -> Pair:
    """Pair two models on the problems that both ran. `first` takes the SFT variant's place."""

    def side(model: Model, suffix: str) -> pd.DataFrame:
        own = problems[problems["model"] == model.name].set_index(["dataset", "problem"])
        return own[["between", "total", "pass_rate"]].add_suffix(suffix)

    both = side(first, "_sft").join(side(second, "_rl"), how="inner")
    return Pair(base=first.base, name=pair_name(first, second), problems=both)


def _unmatched(found: Contrast) -> UnmatchedContrast:
    return UnmatchedContrast(
        delta=found.delta, delta_ci=found.interval, p=found.p, bases=found.bases, pairs=_pair_rows(found)
    )


def _pair_rows(found: Contrast) -> list[PairRow]:
    return [PairRow(**asdict(pair)) for pair in found.pairs]
