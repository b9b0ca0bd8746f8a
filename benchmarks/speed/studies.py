"""Studies to measure on."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import yaml

ROOT = Path(__file__).resolve().parents[2]
PLAN = "speed"
HARNESS = (sys.executable, "-c", "from harness.cli import main; main()")
VERDICT_CODES = (0, 1, 4)


def write_plan(folder: Path, plan: dict[str, Any]) -> Path:
    path = folder / "prereg" / f"{PLAN}.yaml"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(plan, indent=1))
    return path


def locked(folder: Path, plan: dict[str, Any]) -> Path:
    path = write_plan(folder, plan)
    harness("lock", str(path))
    return path


def harness(*arguments: str) -> int:
    return peak_bytes([*HARNESS, *arguments])


def peak_bytes(command: list[str]) -> int:
    """Run a command to its end, and return the most resident memory that it held."""
    with TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, cwd=ROOT)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        said = output.read().decode(errors="replace")
    if process.returncode not in VERDICT_CODES or "Traceback" in said:
        raise RuntimeError(f"{shlex.join(command)} ended with {process.returncode}:\n{said[-2000:]}")
    return usage.ru_maxrss * 1024


def simulated_plan(models: int, benchmarks: int, problems: int, depths: list[str]) -> dict[str, Any]:
    """The `simulated` template, with all its roles and analyses, at another size and with units of the default size."""
    plan: dict[str, Any] = yaml.safe_load((ROOT / "prereg/simulated.yaml").read_text())
    for name in ("power", "cost", "problems_per_unit"):
        del plan[name]
    plan["models"] = plan["models"][:models]
    plan["benchmarks"] = [{"source": "arithmetic", "name": f"sums-{n}", "steps": n} for n in range(3, 3 + benchmarks)]
    shares = {"predictor": 1, "tuning": 0.2, "outcome": 2, "oracle": 1, "headroom": 0.4}
    plan["problems"] = {part: max(1, round(share * problems)) for part, share in shares.items()}
    plan["reference"]["problems"] = min(problems, 30)
    plan["predictor"]["depths"] = plan["oracle"]["depths"] = depths
    return plan


def count_chains(folder: Path) -> int:
    """The graded continuations and chains that a finished study has stored."""
    import pyarrow.parquet as pq

    return sum(pq.read_metadata(path).num_rows for path in (folder / "runs" / PLAN / "grades").rglob("*.parquet"))
