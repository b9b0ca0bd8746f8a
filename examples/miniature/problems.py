"""The files of problems that the plans name."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from random import Random

from examples.miniature.tasks import TASKS, attempt, distinct

_PROBLEMS = 200  # in each file; a plan draws its own from them
_SLIPPING = 0.07  # of each line, so that about half of the solutions have an error


def write_problems(folder: Path, seed: int, *, rehearsal: bool) -> None:
    prefix = "rehearsal-" if rehearsal else ""
    random = Random(seed)
    for part in ("study", "pilot"):
        for task in TASKS:
            problems = distinct(task, prefix + part, _PROBLEMS, random)
            _write(folder / part / f"{task}.jsonl", ({"question": p.question, "answer": p.answer} for p in problems))
    _write(folder / "processbench.jsonl", processbench_rows(prefix + "processbench", _PROBLEMS, random))


def processbench_rows(part: str, count: int, random: Random) -> list[dict[str, object]]:
    """Make `count` labelled solutions for each task, in ProcessBench's columns. Each task is a split."""
    rows: list[dict[str, object]] = []
    for task in TASKS:
        for number, problem in enumerate(distinct(task, part, count, random)):
            tried = attempt(problem, _SLIPPING, random)
            name = f"{task}-{number}"
            rows.append({"id": name, "problem": problem.question, "steps": tried.lines, "label": tried.first_error})
    return rows


def _write(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
