"""A PRM's stored step scores, as evidence."""

from collections.abc import Iterator, Sequence

from harness.lock.units import Scores, Unit
from harness.plan.schema import Plan
from harness.store.rows import ScoreEvidenceRow, ScoreRow
from harness.store.store import Layer
from sampling.scorers.protocol import StepScores

UNREAD_LEFT_OUT = "unread_left_out"  # in the metadata of scores that overflowed, unless an earlier release stored them


def score_evidence(plan: Plan, unit: Unit, work: Scores, layer: Layer) -> Iterator[ScoreEvidenceRow]:
    rule = plan.scorer(work.scorer).overflow
    for row in map(ScoreRow._make, layer.rows(*ScoreRow._fields)):
        scores = row.scores
        if row.overflowed and UNREAD_LEFT_OUT not in layer.metadata:
            scores = without_filler(scores, rule) if row.tokens else ()
        read = StepScores(scores=tuple(scores), tokens=row.tokens, overflowed=row.overflowed)
        yield ScoreEvidenceRow(
            model=unit.model,
            dataset=unit.dataset,
            problem=row.problem,
            scorer=work.scorer,
            steps=work.steps,
            depth=row.depth,
            chain=row.chain,
            last=read.aggregated("last"),
            min=read.aggregated("min"),
            product=read.aggregated("product"),
            tokens=row.tokens,
            overflowed=row.overflowed,
            steps_read=len(scores),
        )


def without_filler(scores: Sequence[float], rule: str) -> Sequence[float]:
    """Take off the scores that releases before 0.3.0 made up for the steps past a PRM's context.

    Those were zeros, or repeats of the last score. Real scores that repeat just before them go too, which can change
    only a product.
    """
    end = len(scores)
    if rule != "window":
        while end > 1 and scores[end - 1] == (0 if rule == "zero" else scores[end - 2]):
            end -= 1
    return scores[:end]
