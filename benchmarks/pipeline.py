"""False PASS and forecast coverage of whole simulated studies: python -m benchmarks.pipeline --help"""

import argparse
import gc
import io
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import replace
from math import sqrt
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import harness
from harness.cli import app
from harness.lock.ledger.ledger import Ledger
from harness.lock.matching import require_lock
from harness.plan.study import Study
from harness.store.evidence.evidence import published_evidence
from harness.verdict.criteria.document import VerdictDocument
from harness.verdict.criteria.statistics import PredictionStatistics
from harness.verdict.criteria.verdict import judge

NEW_MODELS = 2
_SHARED: dict[str, Any] = {
    "engine": "simulated",
    "benchmarks": ["arithmetic", {"source": "arithmetic", "name": "sums-4", "steps": 4}],
    "sampling": {"max_tokens": 64},
    "problems": {"predictor": 30, "outcome": 20},
    "problems_per_unit": 30,
    "reference": {"problems": 10, "chains": 2},
    "baseline_limit": 1,
    "criteria": {"a": {}, "c": {}},  # c is never run, which spares the secondary analyses
}


def null_study(seed: int) -> tuple[bool, bool]:
    """Run a study whose cells all have the same V. Say whether a passes with one outcome, and with two PRMs pooled."""
    plan = {
        "seed": seed,
        "simulation": {"v_spread": 0},
        "models": [f"m{number}" for number in range(7)],
        "problems": {"predictor": 15, "outcome": 15},
        "scorers": [
            {"source": "simulated", "name": name, "quality": quality} for name, quality in (("p", 0.8), ("q", 0.4))
        ],
        "guidance": [{"method": "best_of_n", "n": 4, "scorer": name, "name": name} for name in "pq"],
    }
    with TemporaryDirectory() as folder:
        pooled = _verdict(Path(folder), plan)
        study = Study(Path(folder))
        lock = require_lock(Ledger.read(study), None)[0]
        single = lock.plan.model_copy(deep=True)
        assert single.criteria.a
        single.criteria.a.outcomes = ["p"]
        alone = judge(replace(lock, plan=single), "a", published_evidence(study, lock))
    return alone.verdict == "PASS", pooled.verdict == "PASS"


def planted_study(seed: int) -> list[bool]:
    """Run a study in which V predicts gain, and forecast the gains of new models from their checkups.

    Return whether each forecast covers the realised gain, or nothing unless criterion a passes.
    """
    plan = {"seed": seed, "scorers": ["simulated"], "guidance": [{"method": "best_of_n", "n": 4}]}
    new = [f"new{number}" for number in range(NEW_MODELS)]
    with TemporaryDirectory() as name:
        folder = Path(name)
        if _verdict(folder / "study", plan | {"models": [f"m{number}" for number in range(10)]}).verdict != "PASS":
            return []
        later = _verdict(folder / "later", plan | {"models": new, "benchmarks": ["arithmetic"]})
        options: dict[str, Any] = {"calibration": folder / "study/reports/plan/calibration.json", "out": folder}
        covered = []
        assert isinstance(later.statistics, PredictionStatistics)
        for row in later.statistics.gains:
            with redirect_stderr(io.StringIO()):
                found = harness.checkup(row.model, "arithmetic", engine="simulated", seed=seed, **options)
            interval = found.forecast[0]["interval"] if found.forecast else None
            if interval:
                covered.append(interval[0] <= row.gain <= interval[1])
        return covered


def _verdict(folder: Path, plan: dict[str, Any]) -> VerdictDocument:
    path = folder / "prereg" / "plan.yaml"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(_SHARED | plan))
    for command in (["lock"], ["run", "--criterion", "a"]):
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), suppress(SystemExit):
            app([*command, str(path)])
    return VerdictDocument.model_validate_json((folder / "reports/plan/verdict-a.json").read_text())


def _line(name: str, hits: list[bool], studies: int, target: float, *, at_most: bool) -> bool:
    rate = sum(hits) / max(1, len(hits))
    tolerance = 3 * sqrt(target * (1 - target) / max(1, studies)) + 0.005
    met = bool(hits) and (rate - target if at_most else abs(rate - target)) <= tolerance
    measured = f"{sum(hits)} of {len(hits)} ({rate:.1%})"
    print(f"| {name} | {measured} | {target:.0%} | {tolerance:.1%} | {'yes' if met else 'NO'} |")
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200, help="studies of each kind, with the seeds 1, 2, ...")
    parser.add_argument("--processes", type=int, default=1)
    options = parser.parse_args()
    seeds = range(1, options.seeds + 1)
    print("| Simulated | Measured | Target | Tolerance | Within |\n|---|--:|--:|--:|---|")
    with ProcessPoolExecutor(options.processes, initializer=gc.set_threshold, initargs=(50_000,)) as pool:
        alone, pooled = map(list, zip(*pool.map(null_study, seeds), strict=True))
        met = _line("false PASS, one outcome", alone, len(seeds), 0.05, at_most=True)
        met &= _line("false PASS, two PRMs pooled", pooled, len(seeds), 0.05, at_most=True)
        sys.stdout.flush()
        passed = [covered for covered in pool.map(planted_study, seeds) if covered]
    hits = [hit for covered in passed for hit in covered]
    met &= _line(
        f"coverage of the forecast, from the {len(passed)} studies that passed", hits, len(passed), 0.8, at_most=False
    )
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
