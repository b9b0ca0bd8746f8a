"""From stored units to evidence tables, which hold outcomes and token counts but no text."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from harness.lock.units import GUIDED_ROLES, TREE_ROLES, OracleSearch, Scores, Unit
from harness.plan.guidance import BASELINE
from harness.plan.schema import Plan
from harness.store.evidence.evidence import FIRST_GRADED, tables_of
from harness.store.store import Layer, Store
from sampling.chains import UNCHARGED
from sampling.scorers.protocol import AGGREGATIONS
from sampling.tree import continuation_place

Row = tuple[Any, ...]


class _Stored(NamedTuple):
    """The columns of a rollout that evidence needs."""

    problem: str
    place: str
    kind: str
    parent: str | None
    generated: int
    length: int
    finish: str
    cuts: list[int]
    score: float | None
    scorer_tokens: int
    overflowed: bool
    chosen: bool


class _Ending(NamedTuple):
    correct: bool | None
    vote: int | None
    answered: bool
    length: int
    truncated: bool
    over_budget: bool


def tabulate(store: Store, role: str, units: Sequence[Unit]) -> dict[str, pa.Table]:
    """The tables of one role, from complete units of it."""
    tables = tables_of(role)
    parts = {kind: [table.from_rows(())] for kind, table in tables.items()}
    for unit in units:
        layers = store.read_layers(unit, _Stored._fields)
        rows = unit_rows(store.lock.plan, unit, layers, store)
        if FIRST_GRADED in tables:
            first = store.steering_grades(unit)
            first_rows = unit_rows(store.lock.plan, unit, layers | {"grades": first}, store) if first else rows
            rows[FIRST_GRADED] = first_rows["outcomes"]
        for kind, own in rows.items():
            parts[kind].append(tables[kind].from_rows(own))
    found = {kind: pa.concat_tables(each) for kind, each in parts.items()}
    if FIRST_GRADED in found and found[FIRST_GRADED].equals(found["outcomes"]):
        del found[FIRST_GRADED]
    return found


def unit_rows(plan: Plan, unit: Unit, layers: Mapping[str, Layer], store: Store) -> dict[str, Iterable[Row]]:
    first, cell = next(iter(layers.values())), (unit.model, unit.dataset)
    origin = [first.metadata[key] for key in ("engine", "version", "device", "dtype")]
    named = unit.name, *cell, unit.arm, list(store.files(unit).values()), [layer.digest for layer in layers.values()]
    if isinstance(unit.work, Scores):
        return {
            "scores": _score_rows(unit, unit.work, first),
            "units": [(*named, 0, 0, 0, 0, 0, 0, *origin, "", None, [])],
        }

    stored = list(map(_Stored._make, first.rows(*_Stored._fields)))
    graded = layers["grades"].rows("problem", "place", "correct", "vote", "answer")
    grades = {(problem, place): (right, vote, answer is not None) for problem, place, right, vote, answer in graded}
    problems: dict[str, list[_Stored]] = defaultdict(list)
    endings: dict[str, dict[str, _Ending]] = defaultdict(dict)
    counts: Counter[str] = Counter()
    for each in stored:
        problems[each.problem].append(each)
        if each.finish != "cut":
            ending = _Ending(
                *grades[each.problem, each.place], each.length, each.finish == "length", each.finish == "budget"
            )
            endings[each.problem][each.place] = ending
            unparsed = each.finish == "stop" and not ending.answered
            counts["ungraded" if ending.correct is None else "unparsed" if unparsed else each.finish] += 1
    quality = (
        counts.total(),
        sum(each.generated for each in stored),
        counts["length"],
        counts["budget"],
        counts["unparsed"],
    )
    flipped, prints = None, list[int]()
    if first_grades := store.first_grades(unit):
        before = first_grades.rows("problem", "place", "correct")
        flipped = sum(grades[problem, place][0] != right for problem, place, right in before)
    if unit.role in ("predictor", "outcome"):
        prints = layers["grades"].table["fingerprint"].drop_null().to_pylist()
    outcomes = _tree_rows if unit.role in TREE_ROLES else _chain_rows
    rows: dict[str, Iterable[Row]] = {
        "outcomes": [
            (*cell, p, *row) for p, each in problems.items() for row in outcomes(plan, unit, each, endings[p])
        ],
        "units": [
            (*named, *quality, counts["ungraded"], *origin, layers["grades"].metadata["checker"], flipped, prints)
        ],
    }
    if unit.role in GUIDED_ROLES and unit.arm != BASELINE:
        setting, starved = first.metadata["setting"], first.metadata["starved"]
        rows["spending"] = [(*cell, p, unit.arm, setting, *_spent(each), p in starved) for p, each in problems.items()]
    return rows


def _tree_rows(plan: Plan, unit: Unit, stored: Sequence[_Stored], endings: Mapping[str, _Ending]) -> Iterator[Row]:
    """A trunk that had ended stands for all m continuations: dropping it would condition on length."""
    tree = plan.tree(unit.role)
    labels = [str(depth) for depth in tree.depths]
    for root, trunk in enumerate(each for each in stored if each.kind == "trunk"):
        for depth, cut in zip(labels, trunk.cuts, strict=True):
            ended = trunk.finish != "cut" and cut == trunk.length
            for index in range(tree.continuations):
                ending = endings[trunk.place if ended else continuation_place(trunk.place, cut, index)]
                yield depth, cut, root, index, ended, *ending


def _chain_rows(plan: Plan, unit: Unit, stored: Sequence[_Stored], endings: Mapping[str, _Ending]) -> Iterator[Row]:
    """A pool's chains, or those among which a search picks its answer; the latter's tokens are in `spending`.

    For the oracle's search they are the held-out continuations of its best nodes, with those nodes' scores.
    """
    found = [(each.generated, each.score, each.place) for each in stored if each.kind == "chain"]
    copies = plan.headroom.continuations // 2 if plan.headroom and isinstance(unit.work, OracleSearch) else 1
    for node in (each for each in stored if each.chosen):
        held_out = [
            (e.generated, node.score, e.place) for e in stored if (e.kind, e.parent) == ("held_out", node.place)
        ]
        found += held_out or [(0, node.score, node.place)] * copies
    for index, (tokens, score, place) in enumerate(found):
        yield unit.arm, index, tokens, score, *endings[place]


def _spent(stored: Sequence[_Stored]) -> Row:
    """As for the policy, a prefix that several nodes share counts once for the PRM; its inputs repeat it."""
    read = {each.place: each.scorer_tokens for each in stored}
    scored = [each for each in stored if each.scorer_tokens or each.overflowed]
    return (
        sum(each.generated for each in stored if each.kind not in UNCHARGED),
        sum(each.generated for each in stored if each.kind in UNCHARGED),
        sum(max(0, each.scorer_tokens - read.get(each.parent or "", 0)) for each in scored),
        sum(each.scorer_tokens for each in scored),
        len(scored),
        sum(each.overflowed for each in scored),
    )


def _score_rows(unit: Unit, work: Scores, layer: Layer) -> Iterator[Row]:
    for problem, depth, chain, scores, *cost in layer.rows(
        "problem", "depth", "chain", "scores", "tokens", "overflowed"
    ):
        aggregated = (rule(scores) if scores else 0.0 for rule in AGGREGATIONS.values())
        yield unit.model, unit.dataset, problem, work.scorer, work.steps, depth, chain, *aggregated, *cost
