"""ProcessBench's F1 (arXiv 2412.06559): how well a PRM finds the first wrong step of a solution."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from statistics import fmean, harmonic_mean
from typing import Any

from sampling.errors import SetupError
from sampling.scorers.protocol import Prm, Solution

THRESHOLD = 0.5  # a step that scores below it is judged wrong
NO_ERROR = -1


@dataclass(frozen=True, slots=True)
class SplitScore:
    """A split's F1, from 0 to 100: the harmonic mean of the accuracies on solutions with and without an error."""

    f1: float | None
    reason: str | None  # why F1 is undefined


@dataclass(frozen=True, slots=True)
class ProcessBenchResult:
    splits: Mapping[str, SplitScore]
    mean_f1: float | None  # None if any split is undefined: a mean of the others would be another quantity
    reason: str | None


@dataclass(frozen=True, slots=True)
class _Item:
    split: str
    solution: Solution
    indices: tuple[int, ...]  # each step's place in the row, where blank steps count too
    label: int


def processbench_f1(prm: Prm, rows: Iterable[Mapping[str, Any]]) -> ProcessBenchResult:
    """Measure a PRM's F1 on each split of rows that have `id`, `problem`, `steps` and `label`.

    A blank step, and one past the PRM's context, is not scored, and so never judged wrong.
    """
    items = [_item(number, row) for number, row in enumerate(rows, 1)]
    results = prm.score([item.solution for item in items])
    judged: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for item, result in zip(items, results, strict=True):
        wrong = (index for index, score in zip(item.indices, result.scores, strict=False) if score < THRESHOLD)
        judged[item.split].append((item.label, next(wrong, NO_ERROR)))
    splits = {name: _split_score(pairs) for name, pairs in sorted(judged.items())}
    reasons = [f"{name} has {split.reason}" for name, split in splits.items() if split.reason]
    reason = ("; ".join(reasons) or None) if splits else "there are no rows"
    mean = None if reason else fmean(split.f1 for split in splits.values() if split.f1 is not None)
    return ProcessBenchResult(splits, mean, reason)


def _split_score(pairs: Sequence[tuple[int, int]]) -> SplitScore:
    flawed = [label == predicted for label, predicted in pairs if label != NO_ERROR]
    sound = [label == predicted for label, predicted in pairs if label == NO_ERROR]
    if not flawed or not sound:
        return SplitScore(f1=None, reason="no error-free solution" if flawed else "no solution with an error")
    return SplitScore(f1=float(harmonic_mean([100 * fmean(flawed), 100 * fmean(sound)])), reason=None)


def _item(number: int, row: Mapping[str, Any]) -> _Item:
    where = f"ProcessBench row {number}"
    if missing := [key for key in ("id", "problem", "steps", "label") if key not in row]:
        raise SetupError(f"{where} has no {' or '.join(missing)}.")
    split = str(row["id"]).rpartition("-")[0]
    problem = row["problem"]
    steps = row["steps"]
    label = row["label"]
    if not split:
        raise SetupError(f"{where} has the id {row['id']!r}. Write it as the split and a number, like gsm8k-0.")
    texts = list(steps) if isinstance(steps, Iterable) and not isinstance(steps, str) else [None]
    if not all(isinstance(text, str) for text in (problem, *texts)):
        raise SetupError(f"{where} needs text as its problem and a list of texts as its steps.")
    if isinstance(label, bool) or not isinstance(label, Integral) or not NO_ERROR <= int(label) < len(texts):
        raise SetupError(f"{where} has the label {label!r}. It must be a step's index from 0, or -1 for no error.")
    kept = {index: text.strip() for index, text in enumerate(steps) if text.strip()}
    return _Item(split=split, solution=Solution(problem, tuple(kept.values())), indices=tuple(kept), label=int(label))
