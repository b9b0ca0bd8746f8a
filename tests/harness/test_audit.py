import re
import shutil
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.files import file_digest
from harness.plan.ledger import Ledger
from harness.study import LEDGER_HEADER, Study

VERDICT = "reports/small/verdict-a.json"


def named(study):
    before = study.files()
    findings = study.json("audit", code=3)["findings"]
    assert study.files() == before
    return {finding["file"] for finding in findings}


def first(study, pattern):
    return next(iter(study.files(pattern)))


def rewrite_column(path, name, change):
    table = pq.read_table(path)
    values = pa.array(change(table[name].to_pylist()), table.schema.field(name).type)
    pq.write_table(table.set_column(table.schema.get_field_index(name), table.schema.field(name), values), path)


def test_an_honest_study_audits_clean_with_no_torch_git_or_network(finished):
    result = finished.without(["torch", "transformers", "openai", "huggingface_hub"], "audit", env={"PATH": ""})
    assert (result.returncode, "audit: clean" in result.stdout) == (0, True), result.stderr


def test_absent_rollouts_are_listed_as_not_checked(finished):
    shutil.rmtree(finished.root / "runs")
    audit = finished.json("audit")
    assert "runs/small is absent" in audit["not_checked"][0]
    assert not any("rollouts" in line for line in audit["checked"])


def test_a_crlf_checkout_is_no_edit(finished):
    for name, content in finished.files().items():
        if not name.endswith(".parquet"):
            (finished.root / name).write_bytes(content.replace(b"\n", b"\r\n"))
    assert finished.json("audit")["clean"]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("prereg/small.yaml", "0.10", "0.01"),
        ("prereg/small.yaml", "0.10", "["),
        (VERDICT, '"verdict": "NOT_TESTABLE"', '"verdict": "PASS"'),
        (VERDICT, "the test needs", "we need"),
        (VERDICT, "{", ""),
        ("reports/small/report.md", "NOT_TESTABLE", "PASS"),
        ("LOCKFILE.md", "at least 10%", "at least 1%"),
        ("LOCKFILE.md", '"min_error_reduction":0.1', '"min_error_reduction":0.01'),
        ("LOCKFILE.md", "small: NOT_TESTABLE", "small: PASS"),
        ("LOCKFILE.md", "append-only", "editable"),
    ],
)
def test_an_edited_text_file_is_named(finished, name, old, new):
    finished.edit(name, old, new)
    assert named(finished) == {name}


@pytest.mark.parametrize(
    "pattern",
    ["runs/*/rollouts/outcome/*/*", "runs/*/grades/*/oracle/*/*", "runs/*/scores/**/*", "reports/*/evidence/*"],
)
def test_a_changed_byte_or_a_lost_table_is_named(finished, pattern):
    name = first(finished, pattern)
    content = bytearray((finished.root / name).read_bytes())
    content[len(content) // 2] ^= 1
    (finished.root / name).write_bytes(content)
    assert named(finished) == {name}
    assert name in finished("run", code=3).stderr
    (finished.root / name).unlink()
    assert named(finished) == {name}


def test_an_edit_before_any_verdict_is_caught_by_the_grades(original, locked):
    shutil.copytree(original.root / "runs/small", locked.root / "runs/small")
    locked("audit")
    name = first(locked, "runs/*/rollouts/predictor/*/*")
    rewrite_column(locked.root / name, "text", lambda texts: texts[::-1])
    assert named(locked) == {name}
    assert name in locked("run", code=3).stderr


def test_every_finding_is_reported_at_once(finished):
    unit = first(finished, "runs/*/rollouts/oracle/*/*")
    shutil.copy(finished.root / unit, finished.root / unit.replace("0000", "0009"))
    (finished.root / VERDICT).unlink()
    finished.edit("prereg/small.yaml", "seed: 7", "seed: 8")
    assert named(finished) == {unit.replace("0000", "0009"), VERDICT, "prereg/small.yaml"}


RENDERED = [
    "report.md",
    "report.html",
    *(f"tables/{name}-by-problem.csv" for name in ("gains", "pruning", "oracle-variance", "predictor-variance")),
]


@pytest.mark.parametrize(
    ("order", "files"),
    [
        ([0, 1, 3, 2, 4, 5], {"LOCKFILE.md"}),
        ([0, 1, 2, 3, 4], {f"reports/small/{name}" for name in RENDERED}),
        ([0], {"runs/small/rollouts", "reports/small/evidence"}),
    ],
)
def test_moved_or_lost_entries_are_found(finished, order, files):
    blocks = re.split(r"(?m)^(?=## )", (finished.root / "LOCKFILE.md").read_text())
    (finished.root / "LOCKFILE.md").write_text("\n".join(blocks[index] for index in order))
    assert named(finished) == files


def reseal(study):
    """Rebuild the ledger around the files as they are now, as a forger would."""
    entries = Ledger.read(Study(study.root)).entries
    (study.root / "LOCKFILE.md").write_text(LEDGER_HEADER)
    ledger = Ledger.read(Study(study.root))
    for entry in entries:
        files = {name: file_digest(study.root / "reports/small" / name) for name in entry.files}
        ledger.append(entry.kind, entry.plan, "Entry", "Prose", entry.body, files)


def test_verdicts_are_computed_again_and_not_just_hashed(finished):
    finished.edit(VERDICT, '"p_signflip": ', '"p_signflip": -')
    reseal(finished)
    [finding] = finished.json("audit", code=3)["findings"]
    assert (finding["file"], finding["found"]) == (VERDICT, -finding["expected"])
    shown = finished.process(sys.executable, "-m", "pytest", "prereg/").stdout
    assert "p_signflip is not what the evidence gives" in shown


def test_evidence_that_lacks_a_planned_problem_gives_no_verdict(finished):
    path = finished.root / "reports/small/evidence/predictor.parquet"
    pq.write_table(pq.read_table(path).slice(1), path)
    reseal(finished)
    assert "departs from the locked grid" in finished("audit", code=3).stdout


def test_report_renders_an_edited_report_again(finished):
    before = finished.files()
    finished.edit("reports/small/report.md", "NOT_TESTABLE", "PASS")
    finished("report")
    assert finished.files() == before
