"""The product as a user installs it: from a wheel and from a git URL, outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.served_prms import digest_server, measured_f1, study_of_served_prms
from tests.studies import TINY

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGES = ("estimators", "harness", "sampling")
TEMPLATES = {"quickstart", "simulated", "simulated-null", "pilot", "full"}
PIP = sys.executable, "-m", "pip", "--quiet"


def run(*command, cwd, code=0):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHONPATH", "PYTEST"))}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles every library again
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


class Installed:
    """With `borrow`, only the product is installed, and its requirements are those of this environment."""

    def __init__(self, folder, requirement, *, borrow):
        venv.create(folder, symlinks=True)
        self.folder, self.python, self.harness = folder, folder / "bin/python", folder / "bin/harness"
        [self.site] = folder.glob("lib/*/site-packages")
        run(*PIP, "--python", self.python, "install", "--no-compile", *["--no-deps"] * borrow, requirement, cwd=folder)
        if borrow:  # a folder named in a .pth file has its own .pth files ignored, and so the checkout's
            (self.site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def files(self):
        paths = (path for name in PACKAGES for path in (self.site / name).rglob("*"))
        return {p.relative_to(self.site): p.read_bytes() for p in paths if p.is_file() and p.suffix != ".pyc"}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """The working tree as one commit, so that what git ignores is missing."""
    folder = tmp_path_factory.mktemp("clone")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    author = "-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"
    for step in (["init"], ["add", "."], [*author, "commit", "--message", "All"]):
        run("git", *step, cwd=folder)
    return folder


def carry_out_a_study(installed, folder):
    """In a folder whose own modules have the names of the product's packages."""
    folder.mkdir()
    origins = "import estimators, harness, sampling; print(estimators.__file__, harness.__file__, sampling.__file__)"
    found = run(installed.python, "-c", origins, cwd=folder).split()
    assert [Path(path).resolve().parents[1] for path in found] == [installed.site.resolve()] * 3
    assert {path.stem for path in (installed.site / "harness/templates").glob("*.yaml")} >= TEMPLATES

    for name in PACKAGES:
        (folder / f"{name}.py").write_text("MINE = True\n")
    run(installed.harness, "init", ".", "--template", "simulated", cwd=folder)
    plan = folder / "prereg/simulated.yaml"
    assert plan.read_bytes() == (CHECKOUT / "prereg/simulated.yaml").read_bytes()
    plan.write_text(TINY)
    run(installed.harness, "lock", cwd=folder)
    run(installed.harness, "run", cwd=folder, code=4)
    assert "SIMULATED" in (folder / "reports/simulated/report.html").read_text()
    assert json.loads(run(installed.harness, "audit", "--json", cwd=folder))["clean"]


def test_a_wheel_and_a_git_url_install_the_same_working_product(clone, tmp_path):
    run(*PIP, "wheel", "--no-deps", clone, cwd=tmp_path)
    wheel = Installed(tmp_path / "wheel", next(tmp_path.glob("*.whl")), borrow=True)
    git = Installed(tmp_path / "git", f"git+{clone.as_uri()}", borrow=True)
    assert wheel.files() == git.files()
    carry_out_a_study(wheel, tmp_path / "study")


@pytest.mark.slow
def test_a_plain_install_from_git_needs_nothing_else(clone, tmp_path):
    installed, folder = Installed(tmp_path / "plain", f"git+{clone.as_uri()}", borrow=False), tmp_path / "study"
    assert not list(installed.site.glob("torch*"))
    carry_out_a_study(installed, folder)

    (folder / "harness.py").unlink()  # `python -m` would take it for the product
    assert json.loads(run(installed.python, "-m", "harness", "status", "--json", cwd=folder))["plan"] == "simulated"
    (folder / "test_mine.py").write_text("def test_mine():\n    import sampling\n    assert sampling.MINE\n")
    shown = run(installed.python, "-m", "pytest", "prereg/", "test_mine.py", cwd=folder, code=1)
    assert "criterion_a NOT_TESTABLE (SIMULATED)" in shown
    assert "2 failed, 1 passed" in shown

    (folder / "harness.py").write_text("MINE = True\n")
    assert "criterion_a NOT_TESTABLE" in run(installed.folder / "bin/pytest", "prereg/", cwd=folder, code=1)
    # These two start processes of their own: the math checker's worker, and those that simulate power.
    row = {"id": "1", "checker": "math", "gold": r"2\sqrt{2}", "response": r"\boxed{\sqrt{8}}"}
    (folder / "answers.jsonl").write_text(json.dumps(row))
    assert json.loads(run(installed.harness, "grade", "answers.jsonl", "--json", cwd=folder))["rows"][0]["correct"]
    (folder / "prereg/next.yaml").write_text(TINY + "power: {models: [2], problems: [6], replicates: 20}\n")
    assert json.loads(run(installed.harness, "power", "next", "--json", cwd=folder))["rows"]


TRAIN_SENTENCEPIECE = """
import sentencepiece
lines = ["Step 1: a + b - c = 2 \\u043a\\u0438"] * 50
with open("tokenizer.model", "wb") as model:
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=model, model_type="bpe", vocab_size=400, hard_vocab_limit=False,
        byte_fallback=True, normalization_rule_name="identity",
    )
"""


@pytest.mark.slow
def test_the_server_extra_alone_uses_served_prms_and_reads_a_sentencepiece_model(clone, tmp_path):
    installed = Installed(tmp_path / "server", f"{clone}[server]", borrow=False)
    assert not list(installed.site.glob("torch*"))
    study = study_of_served_prms(tmp_path / "study")
    (study.root / "math_shepherd/tokenizer.json").unlink()
    run(installed.python, "-c", TRAIN_SENTENCEPIECE, cwd=study.root / "math_shepherd")
    with digest_server(study.root) as (url, inputs):
        run(installed.harness, "lock", "--server", url, cwd=study.root)
    assert {model for model, _ in inputs} == set(measured_f1(study))
    assert None not in measured_f1(study).values()
