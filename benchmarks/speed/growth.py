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
from harness.explore.explore import profile_file
from harness.plan.study import Study

MOST_GROWTH = 12
_TABLE_PROBLEMS, _TABLE_CELLS, _TABLE_DEPTHS, _TABLE_ROOTS = 50, 4, 4, 8
_STUDY_PROBLEMS, _STUDY_MODELS = 12, 8  # about the least at which criteria a and c can be tested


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
    """The small size counts by the quicker of two runs, since the first also pays for late imports."""
    before, after = min(timed(lambda: work(small))[1] for _ in range(2)), timed(lambda: work(large))[1]
    wall, cpu = after.wall / before.wall, after.cpu / before.cpu
    target, detail = f"at most {times(MOST_GROWTH)} the time", f"{sizes}; {before.wall:.2f} s and {after.wall:.2f} s"
    return Row(f"{name} at ten times the size", "itself", target, times(wall), times(cpu), wall <= MOST_GROWTH, detail)


def _audit(folder: Path) -> None:
    findings = audit_study(Study(folder)).findings
    require(not findings, f"the audit stopped short: {findings[:1]}")


def _write_rollouts(path: Path, problems: int) -> int:
    shape, rng = (_TABLE_CELLS, problems, _TABLE_DEPTHS, _TABLE_ROOTS, _TABLE_ROOTS), np.random.default_rng(0)
    model, problem, depth, root, _ = np.indices(shape).reshape(len(shape), -1)
    correct = (rng.random(shape) < rng.beta(1, 1, (*shape[:-1], 1))).ravel().astype(int)
    columns = {"model": model, "problem": problem, "depth": 64 * (depth + 1), "root": root, "correct": correct}
    pd.DataFrame(columns).to_csv(path, index=False)
    return len(correct)
