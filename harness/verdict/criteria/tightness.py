"""Criterion c: the single-stage bound is informative."""

from dataclasses import asdict

import pandas as pd

from estimators.roots import Roots, roots_by_depth
from estimators.tightness_rule import CellTightness, cell_tightness, judge_tightness, on_informative_problems
from estimators.verdict import Verdict
from harness.lock.lock import Lock
from harness.plan.criteria import CriterionC
from harness.plan.schema import Plan
from harness.store.evidence.cells import Cell, bootstrap_seed, by_cell, graded, moderate_problems, profile
from harness.store.evidence.evidence import Evidence
from harness.verdict.criteria.decision import Decision, generated_tokens
from harness.verdict.criteria.disclosures import depth_disclosures
from harness.verdict.criteria.statistics import TightnessRow, TightnessStatistics


def decide_c(lock: Lock, criterion: CriterionC, evidence: Evidence) -> Decision:
    plan = lock.plan
    tree = evidence["oracle"].outcomes
    depth = str(criterion.depth)
    profile_rows = profile(plan, "oracle", tree)
    at_depth = [row for row in profile_rows if row.depth == depth and row.dataset in criterion.benchmarks]
    flaws = {(row.model, row.dataset): row.reason for row in at_depth if row.reason}
    moderate = _moderate_by_cell(plan, evidence)
    cells = dict.fromkeys(plan.cells("c"), CellTightness())  # a cell with no usable tree stays unreadable
    for cell, chains in by_cell(graded(tree[tree["depth"] == depth])):
        if cell in cells and cell not in flaws and (roots := _deciding_roots(chains, moderate.get(cell))):
            cells[cell] = cell_tightness(
                roots,
                seed=bootstrap_seed(plan, "oracle", *cell),
                max_ratio=criterion.max_ratio,
                alpha=criterion.alpha,
                draws=plan.bootstrap_draws,
            )
    counted = [found for cell, found in cells.items() if cell not in flaws] or list(cells.values())
    test = judge_tightness(counted, max_ratio=criterion.max_ratio, alpha=criterion.alpha)
    rows = [
        TightnessRow(
            model=cell[0],
            dataset=cell[1],
            **asdict(found),
            chosen_by="screening" if cell in moderate else "tree",
            reason=flaws.get(cell),
        )
        for cell, found in cells.items()
    ]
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
        profile=profile_rows,
        tokens=generated_tokens(evidence),
    )
    verdict = test.verdict
    reasons = list(test.reasons)
    ended = sum(row.ended == 1 for row in at_depth)
    if 2 * ended > len(cells):
        verdict = Verdict.NOT_TESTABLE
        reasons = [f"in {ended} of {len(cells)} cells every chain had ended by this depth, so no prefix was pruned"]
    if 2 * len(flaws) >= len(cells):  # the rest could not speak for most cells
        verdict = Verdict.NOT_TESTABLE
        reasons = [f"{len(flaws)} of {len(cells)} cells have no V ({', '.join(sorted(set(flaws.values())))})"]
    disclosures = depth_disclosures(at_depth)
    if unscreened := sum(row.chosen_by == "tree" for row in rows):
        disclosures.append(
            f"Criterion c has no screening chains in {unscreened} of {len(rows)} cells, and there uses the problems "
            "whose tree has both right and wrong endings."
        )
    return Decision(verdict=verdict, reasons=reasons, statistics=statistics, disclosures=disclosures)


def _moderate_by_cell(plan: Plan, evidence: Evidence) -> dict[Cell, set[str]]:
    """Return the moderate problems of each cell whose oracle problems have screening chains."""
    if "screening" not in evidence:
        return {}
    screened = by_cell(evidence["screening"].as_first_graded)
    return {cell: moderate_problems(plan, rows) for cell, rows in screened if plan.screens_oracle(*cell)}


def _deciding_roots(chains: pd.DataFrame, moderate: set[str] | None) -> Roots | None:
    """Count the roots on which one cell is judged, from its rows at the criterion's depth."""
    if moderate is not None:
        chains = chains[chains["problem"].isin(moderate)]
    if chains.empty:
        return None
    [roots] = roots_by_depth(chains).values()
    return on_informative_problems(roots) if moderate is None else roots
