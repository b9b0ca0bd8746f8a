"""`profile`, the verdicts and `audit` at one size and at ten times that size, with everything already imported."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed.clock import timed
from benchmarks.speed.recomputing import recompute_all
from benchmarks.speed.rows import Row, Setup, require, times
from benchmarks.speed.studies import count_chains, harness, locked, simulated_plan
from harness.audit.study import audit_study
from harness.explore.profile import profile_file
from harness.plan.study import Study

MOST_GROWTH = 12
_TABLE_PROBLEMS = 50
_TABLE_CELLS = 4
_TABLE_DEPTHS = 4
_TABLE_ROOTS = 8
# About the least at which criteria a and c can be tested.
_STUDY_PROBLEMS = 12
_STUDY_MODELS = 8


def measure(setup: Setup) -> Iterator[Row]:
    tables = [setup.scratch / "small.csv", setup.scratch / "large.csv"]
    rows = [_write_rollouts(path, n * setup.scaled(_TABLE_PROBLEMS)) for path, n in zip(tables, (1, 10), strict=True)]
    yield _growth("`profile`", lambda path: profile_file(path, 0), *tables, f"{rows[0]:,} and {rows[1]:,} CSV rows")

    studies = [setup.scratch / "small", setup.scratch / "large"]
    for folder, factor in zip(studies, (1, 10), strict=True):
        plan = simulated_plan(_STUDY_MODELS, 1, factor * setup.scaled(_STUDY_PROBLEMS), ["25%"])
        plan["problems_per_unit"] = plan["reference"]["problems"] = setup.scaled(_STUDY_PROBLEMS)
        plan["reference"]["problems"] *= factor
        harness("run", str(locked(folder, plan)))
    sizes = " and ".join(f"{count_chains(folder):,}" for folder in studies) + " simulated continuations and chains"
    yield _growth("the verdicts", lambda folder: recompute_all(folder, "verdict"), *studies, sizes)
    yield _growth("`audit`", _audit, *studies, sizes)


def _growth(name: str, work: Callable[[Path], object], small: Path, large: Path, sizes: str) -> Row:
    """Time `work` at both sizes. The small one counts by the quicker of two runs, as the first also imports."""
    before = min(timed(lambda: work(small))[1] for _ in range(2))
    after = timed(lambda: work(large))[1]
    wall = after.wall / before.wall
    cpu = after.cpu / before.cpu
    target = f"at most {times(MOST_GROWTH)} the time"
    detail = f"{sizes}; {before.wall:.2f} s and {after.wall:.2f} s"
    return Row(
        work=f"{name} at ten times the size",
        against="itself",
        target=target,
        measured=times(wall),
        by_cpu=times(cpu),
        met=wall <= MOST_GROWTH,
        detail=detail,
    )


def _audit(folder: Path) -> None:
    findings = audit_study(Study(folder)).findings
    require(not findings, f"the audit stopped short: {findings[:1]}")


def _write_rollouts(path: Path, problems: int) -> int:
    shape = (_TABLE_CELLS, problems, _TABLE_DEPTHS, _TABLE_ROOTS, _TABLE_ROOTS)
    rng = np.random.default_rng(0)
    model, problem, depth, root, _ = np.indices(shape).reshape(len(shape), -1)
    correct = (rng.random(shape) < rng.beta(1, 1, (*shape[:-1], 1))).ravel().astype(int)
    columns = {"model": model, "problem": problem, "depth": 64 * (depth + 1), "root": root, "correct": correct}
    pd.DataFrame(columns).to_csv(path, index=False)
    return len(correct)
