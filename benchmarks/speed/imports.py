"""Which libraries `harness --help` and `harness status` import."""

import re
import subprocess
import sys
from collections.abc import Iterator
from importlib.metadata import packages_distributions

from benchmarks.speed.clock import timed
from benchmarks.speed.rows import Row, Setup, require
from benchmarks.speed.studies import HARNESS, harness, locked, simulated_plan

_HEAVY = {"torch", "transformers", "vllm", "scipy", "pandas", "pandera", "sklearn", "statsmodels", "pymc", "arviz"}
_OWN = {"harness", "sampling", "estimators"}
_LISTING = "import atexit, sys; atexit.register(lambda: print('modules:', *sys.modules, file=sys.stderr)); "


def measure(setup: Setup) -> Iterator[Row]:
    plan = locked(setup.scratch, simulated_plan(2, 1, 2, ["25%"]))
    harness("run", "--criterion", "c", str(plan))  # so that some units are done and some are left
    installed = set(packages_distributions()) - _OWN - _imported("pass")
    for shown, arguments in (("`harness --help`", ["--help"]), ("`harness status`", ["status", str(plan)])):
        imported, seconds = timed(lambda arguments=arguments: _imported(HARNESS[-1], *arguments))
        heavy = sorted(imported & _HEAVY)
        listed = sorted(n for n in imported & installed if not n.startswith("_"))
        target = "neither torch nor the statistics libraries"
        detail = f"{seconds.wall:.1f} s; {', '.join(listed)}"
        yield Row(
            work=f"what {shown} imports",
            target=target,
            measured=", ".join(heavy) or "neither",
            met=not heavy,
            detail=detail,
        )


def _imported(code: str, *arguments: str) -> set[str]:
    done = subprocess.run([sys.executable, "-c", _LISTING + code, *arguments], capture_output=True, text=True)
    require(done.returncode == 0, f"harness {' '.join(arguments)} failed: {done.stderr[:500]}")
    return {name.partition(".")[0] for name in re.findall(r"^modules: (.*)", done.stderr, re.MULTILINE)[0].split()}
