"""The audit beyond the threat model's rows, which are in test_threats.py."""

import shutil

import pytest

from tests.tampering import findings, first, keep_entries, reseal, rewrite

VERDICT = "reports/small/verdict-a.json"


def test_an_honest_study_audits_clean_with_no_torch_git_or_network(finished):
    result = finished.without(["torch", "transformers", "openai", "huggingface_hub"], "audit", env={"PATH": ""})
    assert (result.returncode, "they all match" in result.stdout) == (0, True), result.stderr


def test_every_finding_is_reported_at_once(finished):
    unit, evidence = first(finished, "runs/*/rollouts/oracle/*/*"), "reports/small/evidence/outcome.parquet"
    shutil.copy(finished.root / unit, finished.root / unit.replace("0000", "0009"))
    for name in (VERDICT, evidence, unit):
        (finished.root / name).unlink()
    finished.edit("prereg/small.yaml", "0.10", "[")
    finished.edit("LOCKFILE.md", "append-only", "editable")
    assert set(findings(finished)) == {
        unit,
        unit.replace("0000", "0009"),
        VERDICT,
        evidence,
        "prereg/small.yaml",
        "LOCKFILE.md",
    }


@pytest.mark.parametrize("pattern", ["runs/*/grades/oracle/*/*", "reports/*/evidence/*"])
def test_run_refuses_a_changed_file(finished, pattern):
    name = first(finished, pattern)
    (finished.root / name).write_bytes(b"x")
    assert name in finished("run", code=3).stderr


def test_an_edit_before_any_verdict_is_caught_by_the_grades(original, locked):
    shutil.copytree(original.root / "runs/small", locked.root / "runs/small")
    locked("audit")
    name = first(locked, "runs/*/rollouts/predictor/*/*")
    rewrite(locked.root / name, "text", lambda texts: texts[::-1])
    assert set(findings(locked)) == {name}
    assert name in locked("run", code=3).stderr


def test_a_ledger_without_its_entries_leaves_data_unlocked(finished):
    keep_entries(finished, [0])
    assert set(findings(finished)) == {"runs/small/rollouts", "reports/small/evidence"}


def test_every_number_is_computed_again_and_evidence_made_again_from_its_units(finished):
    finished.edit(VERDICT, '"p_signflip": ', '"p_signflip": -')
    rewrite(finished.root / "reports/small/evidence/reference.parquet", "correct", lambda grades: [True] * len(grades))
    reseal(finished)
    assert findings(finished) == {
        VERDICT: "statistics.p_signflip is not what the evidence gives 1.0 -1.0\n",
        "reports/small/evidence/reference.parquet": "is not what the stored units give None None\n",
    }


def test_report_renders_an_edited_report_again(finished):
    before = finished.files()
    finished.edit("reports/small/report.md", "NOT_TESTABLE", "PASS")
    finished("report")
    assert finished.files() == before
