"""Criterion c: the single-stage bound is informative."""

from dataclasses import asdict

from estimators.roots import roots_by_depth
from estimators.tightness_rule import CellTightness, cell_tightness, judge_tightness
from estimators.verdict import Verdict
from harness.lock.lock import Lock
from harness.plan.criteria import CriterionC
from harness.store.evidence.cells import bootstrap_seed, by_cell, graded, profile
from harness.store.evidence.evidence import Evidence
from harness.verdict.criteria.decision import Decision, generated_tokens
from harness.verdict.criteria.disclosures import depth_disclosures
from harness.verdict.criteria.statistics import TightnessRow, TightnessStatistics


def decide_c(lock: Lock, criterion: CriterionC, evidence: Evidence) -> Decision:
    plan = lock.plan
    tree = evidence["oracle"].outcomes
    depth = str(criterion.depth)
    cells = dict.fromkeys(plan.cells("c"), CellTightness())  # a cell with no graded tree stays unreadable
    for (model, dataset), chains in by_cell(graded(tree[tree["depth"] == depth])):
        if dataset in criterion.benchmarks:
            cells[model, dataset] = cell_tightness(
                roots_by_depth(chains)[depth],
                seed=bootstrap_seed(plan, "oracle", model, dataset),
                max_ratio=criterion.max_ratio,
                alpha=criterion.alpha,
                draws=plan.bootstrap_draws,
            )
    test = judge_tightness(list(cells.values()), max_ratio=criterion.max_ratio, alpha=criterion.alpha)
    rows = [TightnessRow(model=model, dataset=dataset, **asdict(cell)) for (model, dataset), cell in cells.items()]
    statistics = TightnessStatistics(
        alpha=criterion.alpha,
        max_ratio=criterion.max_ratio,
        roots=plan.oracle.roots,
        continuations=plan.oracle.continuations,
        cells=sum(row.bound is not None for row in rows),
        planned_cells=len(rows),
        readable=sum(row.readable for row in rows),
        flagged=sum(row.flagged for row in rows),
        p_simes=test.p_simes,
        noise_sensitive=test.noise_sensitive,
        tightness=rows,
        profile=profile(plan, "oracle", tree),
        tokens=generated_tokens(evidence),
    )
    at_depth = [row for row in statistics.profile if row.depth == depth and row.dataset in criterion.benchmarks]
    verdict = test.verdict
    reasons = list(test.reasons)
    ended = sum(row.ended == 1 for row in at_depth)
    if 2 * ended > len(cells):
        verdict = Verdict.NOT_TESTABLE
        reasons = [f"in {ended} of {len(cells)} cells every chain had ended by this depth, so no prefix was pruned"]
    return Decision(verdict=verdict, reasons=reasons, statistics=statistics, disclosures=depth_disclosures(at_depth))
