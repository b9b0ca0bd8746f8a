"""Another install of the product: a copy of its code with some edits, in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import harness
from tests.studies import Folder

# One process serves many commands, which saves seconds of imports each.
_SERVER = """
import contextlib, json, os, sys
from typer.testing import CliRunner
from harness.cli import app
from harness.report import render

render.draw_figures = lambda *_: {}
replies = os.fdopen(os.dup(1), "w")
for line in sys.stdin:
    folder, arguments = json.loads(line)
    with contextlib.chdir(folder):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    print(json.dumps([result.exit_code, result.stdout, result.stderr]), file=replies, flush=True)
"""


class _InstalledFolder(Folder):
    def __init__(self, root, process):
        super().__init__(root)
        self._process = process

    def __call__(self, *arguments, code=0):
        print(json.dumps([str(self.root), list(map(str, arguments))]), file=self._process.stdin, flush=True)
        exit_code, stdout, stderr = json.loads(self._process.stdout.readline())
        assert exit_code == code, stdout + stderr
        return SimpleNamespace(exit_code=exit_code, stdout=stdout, stderr=stderr)


@contextmanager
def edited_install(folder, appended=(), replaced=()):
    """Yields a function that turns a study's `Folder` into one whose commands that install runs.

    `appended` holds pairs of a file and lines for its end; `replaced` a file, an old text and a new one.
    """
    for package in ("estimators", "harness", "sampling"):
        shutil.copytree(Path(harness.__file__).parents[1] / package, folder / package)
    for name, lines in appended:
        (folder / name).write_text(f"{(folder / name).read_text()}\n{lines}\n")
    for name, old, new in replaced:
        Folder(folder).edit(name, old, new)
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _SERVER],
        env=os.environ | {"PYTHONPATH": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield lambda study: _InstalledFolder(study.root, process)
