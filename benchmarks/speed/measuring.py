"""One kind of row, in this process: python -m benchmarks.speed.measuring NAME SIZE SCRATCH KEEP"""

import json
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

from benchmarks.speed.rows import Setup
from harness.cli import tune_memory

_MODULES = {"vllm": "vllm_tree", "transformers": "transformers_tree"}

if __name__ == "__main__":
    tune_memory()  # as the `harness` command does; the baselines get it too
    name, size, scratch, keep = sys.argv[1:]
    measure = import_module(f"benchmarks.speed.{_MODULES.get(name, name)}").measure
    rows = [asdict(row) for row in measure(Setup(float(size), Path(scratch), Path(keep)))]
    Path(scratch, "rows.json").write_text(json.dumps(rows))
