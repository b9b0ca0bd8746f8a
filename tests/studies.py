"""Running `harness` as a user does, on small studies."""

import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

from typer.testing import CliRunner

from harness.cli import app

HARNESS = str(Path(sys.executable).with_name("harness"))
# The command in a process of its own, but without the seconds that its figures take.
WITHOUT_FIGURES = [
    sys.executable,
    "-P",
    "-c",
    "from harness.report import render; render.draw_figures = lambda *_: {}; from harness.cli import main; main()",
]
SMALL = """\
title: A small study
seed: 7
engine: simulated
models: [m1, m2]
benchmarks:
  - source: arithmetic
    steps: 3
sampling:
  max_tokens: 64
problems: {predictor: 6, tuning: 3, outcome: 5, oracle: 6}
problems_per_unit: 4
reference: {problems: 3, chains: 2}
predictor:
  depths: [4, 50%]
oracle: {roots: 3, continuations: 2}
guidance:
  - best_of_n
  - {method: agreement, roots: 2, probes: 2, keep: [1, 2], depths: [4, 8]}
criteria:
  a:
    outcomes: [best_of_n]
    alpha: 0.05
    min_error_reduction: 0.10
  c: {}
scorers: [simulated]
"""
TINY = """\
title: A small study
seed: 7
engine: simulated
models: [m1]
benchmarks: [arithmetic]
sampling: {max_tokens: 64}
problems: {predictor: 6, outcome: 5, oracle: 6, headroom: 2}
reference: {problems: 3, chains: 2}
oracle: {roots: 3, continuations: 2}
headroom: {roots: 2, continuations: 2, keep: 1, depths: [4]}
scorers: [simulated]
guidance: [best_of_n]
bootstrap_draws: 200
criteria:
  a: {outcomes: [best_of_n], min_error_reduction: 0.10}
  c: {}
"""


class Folder:
    """A study on disk. Commands run in this process, which saves seconds of imports each."""

    def __init__(self, root, plan=None):
        self.root, self.plan = root, root / "prereg" / "small.yaml"
        if plan is not None:
            self.plan.parent.mkdir(parents=True)
            self.plan.write_bytes(plan if isinstance(plan, bytes) else plan.encode())

    def __call__(self, *arguments, code=0):
        with chdir(self.root):
            result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code in (code if isinstance(code, tuple) else (code,)), result.output
        return result

    def json(self, *arguments, code=0):
        return json.loads(self(*arguments, "--json", code=code).stdout)

    def process(self, *command, **options):
        return subprocess.run(list(map(str, command)), cwd=self.root, capture_output=True, text=True, **options)

    def without(self, modules, *arguments, **options):
        """Run in a process that can neither import `modules` nor open a socket."""
        script = (
            f"import sys; sys.modules.update(dict.fromkeys({modules!r})); from harness.cli import main\n"
            "def offline(event, _):\n"
            "    assert event not in ('socket.connect', 'socket.getaddrinfo', 'subprocess.Popen'), event\n"
            "sys.addaudithook(offline); main()"
        )
        return self.process(sys.executable, "-c", script, *arguments, **options)

    def edit(self, name, old, new):
        content = (self.root / name).read_text()
        assert old in content
        (self.root / name).write_text(content.replace(old, new, 1))

    def files(self, pattern="**/[!.]*"):
        return {
            p.relative_to(self.root).as_posix(): p.read_bytes() for p in sorted(self.root.glob(pattern)) if p.is_file()
        }
