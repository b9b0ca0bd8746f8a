"""The report as its readers meet it: files, figures and the page in a browser."""

import csv
import io
import json
import re
import shutil
import warnings
from urllib.parse import unquote
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest

from harness.plan.source import PlanSource
from harness.plan.study import Study
from harness.report import render
from harness.report.exports import sheet_as_csv, sheet_as_latex
from harness.report.figures.atlas import atlas_charts
from harness.report.figures.canvas import fitted, inches
from harness.report.figures.criteria import verdict_charts
from harness.report.figures.files import draw_figures
from harness.report.figures.guidance import gain_charts, headroom_charts
from harness.report.planning_sheets import VERDICTS
from harness.report.sheets import Sheet
from harness.verdict.criteria.document import VerdictDocument
from harness.verdict.power.designs import design_key
from tests.studies import HARNESS, Folder

SCRIPT, DOLLARS, LONG = "<script>alert(1)</script>'\"", r"_$\frac{$ 模型 #%&", "=W" + "w" * 97
PLAN = f"""\
title: 'A test of the <b>instrument</b>'
rationale: It shows nothing about <img src=x onerror=alert(1)> large models.
seed: 7
engine: simulated
simulation: {{v: 0.4, pass_rate_spread: 0.1}}
models:
  - {{source: m1, name: {json.dumps(SCRIPT)}, base: '$ash$', regime: sft}}
  - {{source: m2, name: '{DOLLARS}', base: '$ash$', regime: rl}}
  - {{source: m3, name: '{LONG}'}}
benchmarks: [{{source: arithmetic, name: '_sums $^$'}}]
sampling: {{max_tokens: 64}}
problems: {{predictor: 8, outcome: 6, oracle: 8, headroom: 3}}
reference: {{problems: 3, chains: 5}}
screening: {{criteria: [], chains: 8}}
predictor: {{depths: [25%, 50%, 75%]}}
oracle: {{roots: 4, continuations: 2}}
headroom: {{roots: 2, continuations: 2, keep: 1, depths: [4]}}
scorers: [{{source: simulated, name: _prm}}]
guidance: [{{method: best_of_n, n: 4}}]
bootstrap_draws: 200
criteria:
  a: {{outcomes: [best_of_n]}}
  b: {{min_matched: 2}}
  c: {{}}
"""
FIGURES = {"atlas", "a-prediction", "a-gain", "headroom", "capture", "b-pairs", "c-bound", "stability", "ablations"}
FIGURES |= {"power", "cost", "quality"}
ANY_VERDICT = (0, 1, 4)
pytestmark = pytest.mark.filterwarnings("ignore:Glyph")  # where a test draws a chart by itself


@pytest.fixture(scope="module", autouse=True)
def with_figures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(render, "draw_figures", draw_figures)
        yield


def verdict_of(study, criterion):
    return VerdictDocument.model_validate_json(text(study, f"verdict-{criterion}.json"))


def plan_of(study):
    return PlanSource.read(Study(study.root), "small").plan


@pytest.fixture(scope="module")
def study(tmp_path_factory, with_figures):
    """Its result of power is made up, as simulating one takes longer than all of these tests."""
    study = Folder(tmp_path_factory.mktemp("report"), PLAN)
    rates = {verdict: {"rate": 0.25, "error": 0.1, "interval": [0, 1]} for verdict in VERDICTS}
    row = {"criterion": "b", "models": 3, "problems": 8, "effect": -0.1, "planned": True, "verdicts": rates}
    power = {"design": design_key(plan_of(study), fitted=False), "replicates": 20, "target": 0.8, "pilot": None}
    power |= {"components": {"v": 0.2}, "rows": [row], "smallest": [], "warnings": []}
    (study.root / "prereg/small.power.json").write_text(json.dumps(power))
    study("lock")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        study("run", code=ANY_VERDICT)
    return study


def text(study, name):
    return (study.root / "reports/small" / name).read_text()


def drawn(axes):
    """Every point that has a marker."""
    lines = [line for line in axes.lines if line.get_marker() not in ("", "None", "_")]
    return np.array([point for line in lines for point in line.get_xydata() if np.isfinite(point).all()])


def test_every_figure_and_table_is_a_file_that_the_report_links_and_the_audit_covers(study):
    files = {name.removeprefix("reports/small/"): content for name, content in study.files("reports/**/*").items()}
    linked = set(re.findall(r"(?<!\\)\]\(([^)]+)\)", text(study, "report.md")))
    assert linked == {name for name in files if name.startswith(("figures/", "tables/")) and "by-problem" not in name}
    assert {name for name in linked if name.startswith("figures/")} == {
        f"figures/{name}.{kind}" for name in FIGURES for kind in ("svg", "pdf")
    }
    embedded = re.findall(r"src='data:image/svg\+xml,([^']*)'", text(study, "report.html"))
    assert sorted(unquote(each).encode() for each in embedded) == sorted(files[f"figures/{n}.svg"] for n in FIGURES)
    for name in FIGURES:
        assert b"SIMULATED" in files[f"figures/{name}.svg"]
        assert b"\n" not in files[f"figures/{name}.svg"]  # or a checkout with CRLF would change its digest
        assert b"/Type3" not in files[f"figures/{name}.pdf"]
    assert study.json("audit")["clean"]


def test_a_figure_has_the_same_bytes_whatever_the_clock_and_matplotlibrc(study, monkeypatch):
    charts = gain_charts(verdict_of(study, "a").statistics.gains)
    first = draw_figures(charts)
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "red"}):
        assert draw_figures(charts) == first


@pytest.mark.slow
def test_another_process_renders_the_same_bytes_and_adds_nothing_to_the_ledger(study, tmp_path):
    copy = Folder(shutil.copytree(study.root, tmp_path / "copy"))
    shutil.rmtree(copy.root / "reports/small/figures")
    assert copy.process(HARNESS, "report").returncode == 0
    assert copy.files() == study.files()


def test_names_stay_text_in_figures_and_tables(study):
    labels = set(ElementTree.fromstring(text(study, "figures/atlas.svg")).itertext())
    assert {SCRIPT, DOLLARS, "$ash$", "No family"} <= labels
    assert "_sums $^$" in ElementTree.fromstring(text(study, "figures/a-gain.svg")).itertext()
    rows = list(csv.DictReader(io.StringIO(text(study, "tables/a-gains.csv"))))
    assert {row["model"] for row in rows} == {SCRIPT, DOLLARS, f"'{LONG}"}
    gains = json.loads(text(study, "verdict-a.json"))["statistics"]["gains"]
    assert [float(row["gain low"]) for row in rows] == pytest.approx([g["gain_ci"][0] for g in gains], abs=0.00501)
    assert r"\_\$\textbackslash{}frac\{\$ 模型 \#\%\& & \_sums" in text(study, "tables/a-gains.tex")


def test_exports_keep_numbers_as_numbers_and_text_harmless():
    rows = [["-1+1", "-0.05 [-0.10, 0.02]", "1,234"], ["[a]*--", "n/a", "@x"]]
    sheet = Sheet("Two\nlines ^^M", ["name", "gain [95%]", "n"], rows, labels=1)
    assert sheet_as_csv(sheet) == "name,gain,gain low,gain high,n\n'-1+1,-0.05,-0.10,0.02,1234\n[a]*--,,,,'@x\n"
    assert sheet_as_latex(sheet).splitlines() == [
        r"% Two\nlines ^ ^ M",
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"name & gain {[}95\%{]} & n \\",
        r"\midrule",
        r"-1+1 & $-$0.05 [$-$0.10, 0.02] & 1,234 \\",
        r"{[}a{]}{*}-{}- & n/a & @x \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_long_names_are_cut_to_fit_and_stay_distinct():
    labels = fitted([f"{'a' * 40}{middle}{'z' * 40}" for middle in "12"] + ["short"], 1.0)
    assert len(set(labels.values())) == 3
    assert labels["short"] == "short"
    assert all(0.6 < inches(label) <= 1.0 for label in list(labels.values())[:2])


def test_the_figures_show_the_stored_numbers(study):
    plan, found = plan_of(study), json.loads(text(study, "analysis.json"))
    a, c = (json.loads(text(study, f"verdict-{name}.json")) for name in "ac")
    v = {(row["model"], row["depth"]): row["v"] for row in found["atlas"] if row["tree"] == "predictor"}
    family, alone = atlas_charts(plan, found["atlas"])[0].draw().axes
    for axes, models in ((family, [SCRIPT, DOLLARS]), (alone, [LONG])):
        assert list(drawn(axes)[:, 1]) == [v[model, f"{depth}%"] for model in models for depth in (25, 50, 75)]
        assert drawn(axes)[:, 0] == pytest.approx([25, 50, 75] * len(models), abs=1)

    predictions = a["statistics"]["outcomes"]["best_of_n"]["predictions"]
    for axes, key in zip(
        verdict_charts(plan, verdict_of(study, "a"))[0].draw().axes,
        ("prediction_baseline", "prediction_full"),
        strict=False,
    ):
        assert drawn(axes).tolist() == [[row[key], row["gain"]] for row in predictions]
    gains = verdict_of(study, "a").statistics.gains
    assert drawn(gain_charts(gains)[0].draw().axes[0]).tolist() == [[row.tokens, row.gain] for row in gains]
    bounds = sorted([cell["gain_held_out"], cell["bound"]] for cell in c["statistics"]["tightness"])
    assert sorted(drawn(verdict_charts(plan, verdict_of(study, "c"))[0].draw().axes[0]).tolist()) == bounds

    [axes] = headroom_charts(plan, found["headroom"], [])[0].draw().axes
    rows = [model.name for model in plan.by_family()]
    assert sorted((round(y), x) for x, y in drawn(axes)) == sorted(
        (rows.index(row["model"]), row["gain"]) for row in found["headroom"]
    )


def test_a_missing_value_is_left_out_and_never_drawn_as_zero(study):
    rows = [row for row in json.loads(text(study, "analysis.json"))["atlas"] if row["tree"] == "predictor"]
    rows = [row | {"v": None, "v_ci": None} if row["model"] == LONG or row["depth"] == "50%" else row for row in rows]
    family, alone = atlas_charts(plan_of(study), rows)[0].draw().axes
    assert (len(drawn(family)), len(drawn(alone))) == (4, 0)
    assert "undefined" in alone.texts[0].get_text()


def test_a_partial_run_in_which_nothing_varies_says_why_each_figure_is_absent(tmp_path):
    study = Folder(tmp_path, re.sub(r"headroom: \{.*\n", "", PLAN).replace("max_tokens: 64", "max_tokens: 8"))
    study("lock")
    study("run", "--criterion", "a", code=4)
    sections = dict(part.split("\n", 1) for part in text(study, "report.md").split("\n## ")[1:])
    reasons = {
        "The atlas": "no problem's outcomes vary",
        "Criterion a: NOT_TESTABLE": "no estimate to draw",
        "Headroom and capture": "The plan has no",
        "Criterion c: pending": "--criterion c",
        "Stability and fidelity": "Pending",
        "Ablations": "Pending",
        "Power": "not run before the lock",
    }
    for title, reason in reasons.items():
        assert reason in sections[title]
        assert "![" not in sections[title]
    assert "figures/quality.svg" in sections["Data quality"]


def test_the_report_ends_with_the_methods_of_its_lock_and_the_limits(study):
    sections = dict(part.split("\n", 1) for part in text(study, "report.md").split("\n## ")[1:])
    assert list(sections)[-3:] == ["Methods", "Limits", "Beyond any audit"]
    lock = json.loads(text(study, "verdict-a.json"))["lock"]
    for fact in (lock, "seed 7", "3 simulated policy models", "up to 64 tokens", "best-of-4", "R = 4 and m = 2"):
        assert fact in sections["Methods"]
    assert "simulated" in sections["Limits"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    flags = ["--no-sandbox", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=flags)


@pytest.mark.parametrize(("width", "height"), [(1280, 800), (360, 640)])
def test_the_page_in_a_browser(study, browser, tmp_path, width, height):
    address = (tmp_path / "alone.html").as_uri()
    shutil.copy(study.root / "reports/small/report.html", tmp_path / "alone.html")
    page, complaints, requests = browser.new_page(viewport={"width": width, "height": height}, offline=True), [], []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)

    def on_the_first_screen(selector):
        return page.locator(selector).evaluate_all(
            "all => all.filter(e => e.offsetHeight && e.getBoundingClientRect().bottom <= innerHeight)"
            ".map(e => e.innerText).join(' | ')"
        )

    top = on_the_first_screen("h1, p, h2, dd")
    assert "SIMULATED: A test of the <b>instrument</b>" in top
    assert "nothing about <img src=x onerror=alert(1)> large models" in top
    for name in "abc":
        verdict = json.loads(text(study, f"verdict-{name}.json"))
        assert f"{name}: {verdict['verdict']}" in top
        assert width < 1280 or all(
            fact in top for fact in (verdict["consequence"], verdict["lock"], "none, so nothing")
        )
    page.evaluate("document.querySelectorAll('details').forEach(e => e.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.evaluate("[...document.images].map(e => e.naturalWidth > 0)") == [True] * len(FIGURES)
    assert SCRIPT in page.locator("td").all_text_contents()
    assert (complaints, [url for url in requests if not url.startswith("data:")]) == ([], [address])
