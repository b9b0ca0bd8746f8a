"""The manual's commands, links and examples.

Every command of every ```sh block is checked: `harness` against the real parser, and make targets, modules, scripts
and extras against the checkout. A block is then run, on small simulated plans, up to its first command that needs
something from outside (see `runs_here`).
"""

import json
import re
import shlex
import shutil
import subprocess
import tomllib
import zipfile
from contextlib import closing
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import dropwhile, groupby, takewhile
from pathlib import Path

import pytest
import typer
from markdown_it import MarkdownIt

from harness.cli import app
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import read_lock
from harness.plan.study import Study
from sampling.benchmarks.catalogue import NAMED
from tests.studies import TINY, Folder

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
STUDY_COMMANDS = {"init", "power", "lock", "run", "status", "amend", "decide", "report", "audit"}
OUTSIDE_OPTIONS = {"--server", "--ray", "--engine", "--prm-engine", "--tsa", "--tsa-root"}
LAUNCHERS = {"srun", "nice", "time", "exec"}
STAND_IN = TINY + "power: {models: [2], problems: [6], replicates: 20}\n"


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def fences(page, language):
    return [token for token in tokens(page) if token.type == "fence" and token.info == language]


def commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.shlex(line, posix=True, punctuation_chars="&|;>")
        words.whitespace_split = True
        for joint, group in groupby(words, key=lambda word: set(word) <= set("&|;>")):
            command = list(dropwhile(lambda word: re.match(r"\w+=", word), group))
            if command and command[0] in LAUNCHERS and "harness" in command:
                command = command[command.index("harness") :]
            if command and not joint:
                yield command


def parsed(command):
    """The values of a `harness` command's parameters. A shell variable's value is unknown, and so is not judged."""
    group = typer.main.get_command(app)
    if command[1].startswith("-"):
        assert command[1:] in (["--help"], ["--version"])
        return {}
    assert command[1] in group.commands, f"there is no command {command[1]}"
    arguments = [word for word in command[2:] if word != "--help"]
    try:
        return group.commands[command[1]].make_context(command[1], arguments).params
    except typer.BadParameter:
        if "$" in "".join(command) or "--help" in command:
            return {}
        raise


def check(command):
    program = command[0]
    words = [word for word in command[1:] if not word.startswith("-") and "=" not in word]
    if program == "harness":
        parsed(command)
    elif program == "make":
        assert set(words) <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE))
    elif program == "pip":
        extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
        assert {name for each in re.findall(r"\[(.*?)]", " ".join(words)) for name in each.split(",")} <= set(extras)
    elif command[:2] == ["python", "-m"]:
        assert find_spec(command[2].partition(".")[0] if command[2].startswith("vllm") else command[2])
    elif program in ("python", "pytest"):
        assert all((ROOT / word).exists() for word in words if word.startswith(("tests", "examples", "benchmarks")))


def runs_here(command):
    """Not what needs a model, a server, a cluster, a timestamp authority, the reader's own files, or minutes."""
    outside = OUTSIDE_OPTIONS & {word.partition("=")[0] for word in command} or "$" in "".join(command)
    return command[0] == "cd" or (command[0] == "harness" and command[1] in STUDY_COMMANDS and not outside)


@dataclass
class Block:
    place: str
    script: str

    def runnable(self, *, power):
        """An install is taken as done. `power` takes long, and no later command depends on it."""
        wanted = (c for c in commands(self.script) if c[0] != "pip" and (power or c[:2] != ["harness", "power"]))
        return list(takewhile(runs_here, wanted))


BLOCKS = [Block(f"{page.name}:{each.map[0] + 1}", each.content) for page in PAGES for each in fences(page, "sh")]


def runs():
    for block in BLOCKS:
        quick = block.runnable(power=False)
        whole = block.runnable(power=True)
        if quick:
            yield pytest.param(quick, id=block.place)
        if whole != quick:
            yield pytest.param(whole, id=f"{block.place}-with-power", marks=pytest.mark.slow)


@pytest.mark.parametrize("block", BLOCKS, ids=lambda block: block.place)
def test_commands_exist(block):
    assert subprocess.run(["bash", "-n"], input=block.script, text=True).returncode == 0
    for command in commands(block.script):
        check(command)


@pytest.mark.parametrize(
    "script",
    [
        "cd study && X=1 harness run \\\n  --rehears  # a comment",
        "srun --gpus 1 harness run --criterion $C --no-such-flag",
        "harness run --criterion d",
        "harness amend",
        "harness unlock",
        "make no-such-target",
        'pip install ".[vllm,no-such-extra]"',
        "python -m benchmarks.no_such_module",
        "pytest tests/no_such_file.py",
    ],
)
def test_a_wrong_command_is_noticed(script):
    with pytest.raises(Exception, match=r"(?i)no.such|no command|not one of|missing|assert"):
        test_commands_exist(Block("", script))


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = Folder(tmp_path_factory.mktemp("finished"), STAND_IN)
    study("lock")
    study("run", code=4)
    study("report", "--bundle", "BUNDLE.zip")
    return study.root


def cut_down(path):
    """Each plan needs a seed of its own, and a pilot enough problems for `power --from` to fit."""
    pilot = STAND_IN.replace("seed: 7", "seed: 8\npilot: {}").replace("oracle: 6", "oracle: 20")
    path.write_text(pilot if "pilot" in path.stem else STAND_IN.replace("seed: 7", "seed: 9"))


def right_code(arguments):
    """A stand-in plan has too few models and problems for a PASS or a FAIL, so its verdicts give exit code 4."""
    options = {word.partition("=")[0] for word in arguments}
    if arguments[0] == "run" and options.isdisjoint({"--dry-run", "--shard", "--grade-only", "--help"}):
        return 4
    return 0


def assert_did_its_work(here, arguments, before):
    """`before` holds the files as the command found them."""
    name = arguments[0]
    values = parsed(["harness", *arguments])
    written = {path: content for path, content in here.files().items() if content != before.get(path)}
    if name in ("status", "audit") or "--dry-run" in arguments:
        assert not written
        assert_found(name, here.json(*arguments))
    elif name == "init":
        [plan] = (path for path in written if path.endswith(".yaml"))
        assert written[plan] == (ROOT / "prereg" / f"{values['template']}.yaml").read_bytes()
    elif name == "power":
        [result] = (path for path in written if path.endswith(".power.json"))
        assert json.loads(written[result])["rows"]
    elif name == "lock":
        again = here.json(*arguments)
        assert not again["new"]
        assert again["lock"] in (here.root / "LOCKFILE.md").read_text()
    elif name in ("amend", "decide"):
        assert values["reason"].encode() in written["LOCKFILE.md"]
    elif name == "report":
        assert "SIMULATED" in (here.root / here.json("report", *filter(None, [values["plan"]]))["report"]).read_text()
        if values["bundle"]:
            with zipfile.ZipFile(here.root / values["bundle"]) as bundle:
                assert any(member.endswith("LOCKFILE.md") for member in bundle.namelist())
    elif values["grade_only"]:
        assert here.json(*arguments)["missing"] == 0
    elif values["shard"]:
        assert "LOCKFILE.md" not in written
        assert here.json("status", *filter(None, [values["plan"]]))["done"] > 0
    else:
        found = here.json(*arguments, code=4)
        files = map(json.loads, here.files("**/reports/*/verdict-*.json").values())
        stored = {(verdict["lock"], verdict["criterion"], verdict["verdict"]) for verdict in files}
        verdicts = found.get("verdicts", [found])
        assert verdicts
        assert all((verdict["lock"], verdict["criterion"], verdict["verdict"]) in stored for verdict in verdicts)
        if values["rehearse"]:
            assert written
            assert all(path.startswith("runs/.rehearsal-") for path in written)


def assert_found(name, found):
    """What a command that only reads gives with --json."""
    if name == "status":
        assert found["units"] > 0
        assert found["done"] == sum(cell["done"] for cell in found["cells"])
        assert found["errors"] == []
    elif name == "audit":
        assert found["clean"]
        assert found["verdicts"]
    elif name == "amend":
        assert found["changes"]
        assert not found["recorded"]
    else:
        assert found["units"] > 0
        assert found["tokens"] > 0


@pytest.mark.parametrize("script", list(runs()))
def test_commands_run(script, tmp_path, request):
    """A block without `init` starts in a finished study, with the plans that it names, locked unless it locks them."""
    here = Folder(tmp_path / "start")
    if any(command[:2] == ["harness", "init"] for command in script):
        here.root.mkdir()
    else:
        shutil.copytree(request.getfixturevalue("finished"), here.root)
        named = [(c[1], parsed(c)) for c in script if c[0] == "harness"]
        for plan in {values.get(key) for _, values in named for key in ("plan", "pilot")} - {None}:
            cut_down(here.root / "prereg" / f"{Path(plan).stem}.yaml")
            uses = [name for name, values in named if values.get("plan") == plan]
            if not {"lock", "power"} & set(uses):
                here("lock", plan)
            if not uses or uses[0] in ("decide", "report"):
                here("run", plan, code=4)
    for program, *arguments in script:
        if program == "cd":
            here = Folder(here.root / arguments[0])
            continue
        values = parsed([program, *arguments])
        if arguments[0] == "amend":
            for path in here.root.glob("prereg/*.yaml"):
                if path.stem == (values["plan"] or path.stem):
                    path.write_text(path.read_text().replace("title: ", "title: Amended. "))
        before = here.files()
        shown = here(*arguments, code=right_code(arguments)).stdout
        assert shown.strip()
        if "--help" in arguments:
            assert f" {arguments[0]} " in shown
            continue
        assert_did_its_work(here, arguments, before)
        if arguments[0] == "init":
            cut_down(here.root / values["folder"] / "prereg" / f"{values['template']}.yaml")


def anchors(page):
    """As GitHub makes them."""
    found = tokens(page)
    titles = [found[index + 1].content for index, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    for link in filter(None, (token.attrs.get("href") or token.attrs.get("src") for token in inline)):
        if not re.match(r"[a-z]+:", link):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


@pytest.fixture
def example():
    """The names that the Python blocks of docs/contributing.md define."""
    names = {}
    for block in fences(ROOT / "docs/contributing.md", "python"):
        exec(block.content, names)
    return names


def test_the_example_benchmark_can_be_locked(example, tmp_path, monkeypatch):
    monkeypatch.setitem(NAMED, "products", example["PRODUCTS"])
    plan = TINY.replace("[arithmetic]", "[{source: products, path: rows.csv}]").replace("  c: {}\n", "")
    study = Folder(tmp_path, plan.replace("headroom: {roots: 2, continuations: 2, keep: 1, depths: [4]}\n", ""))
    (tmp_path / "rows.csv").write_text("left,right\n" + "".join(f"{left},7\n" for left in range(11)))
    study("lock")
    pinned = read_lock(Ledger.read(Study(tmp_path)), "small").pins.benchmarks["products"]
    assert pinned.problems == {f"{left}x7" for left in range(11)}
    assert example["PRODUCTS"].layout.problem({"left": "6", "right": "7"}).gold == "42"


def test_the_example_checker_grades_and_pools(example):
    responses = ["Answer: Yes", "<think>Answer: yes</think>Answer: no", "Perhaps.", "Answer: YES"]
    with closing(example["YesNoChecker"]()) as checker:
        assert [grade.correct for grade in checker.grade("yes", responses)] == [True, False, False, True]
        assert checker.pool(checker.answers(responses)) == [0, 1, None, 0]
        assert checker.grade("maybe", responses)[0].correct is None


def test_the_files_that_the_contributing_page_names_exist():
    named = re.findall(r"`((?:harness|sampling|tests)/[\w/.]+)`", (ROOT / "docs/contributing.md").read_text())
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []
