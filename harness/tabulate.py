"""From stored units to evidence tables, which hold outcomes and token counts but no text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from harness.evidence import table_of
from harness.plan.schema import PredictorTree
from harness.store import Layer, Store
from harness.tables import UNIT_EVIDENCE
from harness.units import TREE_ROLES, Unit
from sampling.tree import continuation_place

_COLUMNS = ("problem", "place", "kind", "generated", "length", "finish", "cuts", "chosen")
# By problem and place: correct, vote, answered, length, truncated.
_Endings = Mapping[tuple[str, str], tuple[bool | None, int | None, bool, int, bool]]


def tabulate(store: Store, units: Sequence[Unit]) -> tuple[pa.Table, pa.Table]:
    """The outcomes of complete units of one role, and the table that describes those units."""
    table, outcomes, described = table_of(units[0].role), [], []
    for unit in units:
        layers = store.read_layers(unit, _COLUMNS)
        rollouts = layers["rollouts"]
        graded = layers["grades"].rows("problem", "place", "correct", "vote", "answer")
        grades = {(p, place): (correct, vote, answer is not None) for p, place, correct, vote, answer in graded}
        endings = {
            (problem, place): (*grades[problem, place], length, finish == "length")
            for problem, place, length, finish in rollouts.rows("problem", "place", "length", "finish")
            if finish != "cut"
        }
        spent: Counter[str] = Counter()
        for problem, generated in rollouts.rows("problem", "generated"):
            spent[problem] += generated
        if unit.role in TREE_ROLES:
            rows = _tree_rows(unit, store.lock.plan.tree(unit.role), rollouts, endings)
        else:
            rows = _chain_rows(unit, layers, endings, spent)
        outcomes.append(table.from_rows(rows))

        truncated = sum(cut_off for *_, cut_off in endings.values())
        unparsed = sum(correct is False and not answered for correct, _, answered, *_ in endings.values()) - truncated
        ungraded = sum(correct is None for correct, *_ in endings.values())
        files, digests = list(store.files(unit).values()), [layer.digest for layer in layers.values()]
        origin = [rollouts.metadata[key] for key in ("engine", "version", "device", "dtype")]
        counts = len(endings), spent.total(), truncated, unparsed, ungraded
        checker = layers["grades"].metadata["checker"]
        described.append((unit.name, unit.model, unit.dataset, unit.arm, files, digests, *counts, *origin, checker))
    return pa.concat_tables(outcomes), UNIT_EVIDENCE.from_rows(described)


def _tree_rows(unit: Unit, tree: PredictorTree, rollouts: Layer, endings: _Endings) -> Iterator[tuple[Any, ...]]:
    """A trunk that had ended stands for all m continuations: dropping it would condition on length."""
    roots: Counter[str] = Counter()
    labels = [str(depth) for depth in tree.depths]
    trunks = rollouts.rows("problem", "place", "kind", "cuts", "length", "finish")
    for problem, place, _, cuts, length, finish in (row for row in trunks if row[2] == "trunk"):
        for depth, cut in zip(labels, cuts, strict=True):
            ended = finish != "cut" and cut == length
            for index in range(tree.continuations):
                ending = endings[problem, place if ended else continuation_place(place, cut, index)]
                yield unit.model, unit.dataset, problem, depth, cut, roots[problem], index, ended, *ending
        roots[problem] += 1


def _chain_rows(
    unit: Unit, layers: Mapping[str, Layer], endings: _Endings, spent: Counter[str]
) -> Iterator[tuple[Any, ...]]:
    """One row per chain of a pool. A search has one row, its answer, charged with all that the search generated."""
    scores = {}
    if "scores" in layers:
        scores = {
            (problem, place): score for problem, place, score in layers["scores"].rows("problem", "place", "score")
        }
    chains: Counter[str] = Counter()
    for problem, place, kind, own, chosen in layers["rollouts"].rows("problem", "place", "kind", "generated", "chosen"):
        if kind == "chain" or chosen:
            tokens, score = spent[problem] if chosen else own, scores.get((problem, place))
            yield unit.model, unit.dataset, problem, unit.arm, chains[problem], tokens, score, *endings[problem, place]
            chains[problem] += 1
