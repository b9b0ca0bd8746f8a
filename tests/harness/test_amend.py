import json
import shutil

from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import read_lock
from harness.plan.study import Study
from harness.verdict.publishing import settle
from tests.studies import TINY, Folder
from tests.tampering import findings, reseal

PLAN = "prereg/small.yaml"


def parts(study):
    return read_lock(Ledger.read(Study(study.root)), "small").pins.benchmarks["arithmetic"].parts


def test_what_cannot_be_amended(tmp_path):
    study = Folder(tmp_path, TINY)
    assert "Lock it first" in study("amend", "small", "--reason", "Early.", code=3).stderr
    study("lock")
    before = study.files()
    study.edit(PLAN, "0.10", "1e-1")
    assert "nothing to amend" in study("amend", "--reason", "None.", code=2).stderr
    study.edit(PLAN, "oracle: 6", "oracle: 7")
    assert "--reason needs" in study("amend", "--reason", " ", code=2).stderr
    assert "Nothing was recorded" in study("amend", "--reason", "More.", "--dry-run").stdout
    assert study.files()["LOCKFILE.md"] == before["LOCKFILE.md"]


def test_problems_keep_their_parts_and_never_change_sides(locked):
    first = parts(locked)
    for old, new in (("predictor: 6", "predictor: 2"), ("outcome: 5", "outcome: 20"), ("predictor: 2", "predictor: 9")):
        locked.edit(PLAN, old, new)
        locked("amend", "--reason", "Sizes.")
        now = parts(locked)
        assert all(now[part][: len(first[part])] == first[part][: len(now[part])] for part in first)
        assert not set(now["outcome"]) & {*first["predictor"], *first["tuning"], *now["predictor"]}


def test_a_new_scorer_setting_or_threshold_costs_no_generation(finished):
    before = finished.files("runs/*/rollouts/**/*")
    finished.edit(PLAN, "[simulated]", "[{source: simulated, quality: 0.3}]")
    amendment = finished.json("amend", "--reason", "Another PRM.")
    assert (amendment["stale_tokens"], amendment["to_collect"]["tokens"], amendment["stale"] > 0) == (0, 0, True)
    a = finished.json("run", "--criterion", "a", code=4)
    assert finished.files("runs/*/rollouts/**/*") == before
    assert a["statistics"]["gains"] != a["amended"]["statistics"]["gains"]


def test_a_criterion_added_after_its_outcomes_were_seen_has_no_blind_verdict(finished):
    finished.edit(PLAN, "  c: {}", "  b: {}\n  c: {}")
    finished.edit(PLAN, "chains: 2", "chains: 4")
    finished("amend", "--reason", "It looks promising.")
    verdict = finished.json("run", "--criterion", "b", code=4)
    assert "added after its outcomes were seen" in verdict["reasons"][0]
    assert verdict["amended"]["headline"] is False
    assert finished.json("audit")["clean"]


def test_a_fail_stays_the_headline_whatever_is_amended_later(tmp_path):
    plan = """{seed: 1, engine: simulated, simulation: {v: 0.5, v_spread: 0}, models: [m], benchmarks: [arithmetic],
        sampling: {max_tokens: 64}, problems: {oracle: 30}, problems_per_unit: 30, criteria: {c: {max_ratio: 1.01}}}"""
    study = Folder(tmp_path, plan)
    study("lock")
    study("run", code=1)
    study.edit(PLAN, "1.01", "5")
    study("amend", "--reason", "Too strict.")
    assert "Under amendment 1, after unblinding: PASS" in study("run", code=1).stdout
    assert json.loads((tmp_path / "reports/small/verdict-c.json").read_text())["verdict"] == "FAIL"
    [audited] = study.json("audit")["verdicts"]
    assert (audited["verdict"], audited["amended"]) == ("FAIL", [{"amendment": 1, "verdict": "PASS"}])

    reseal(study, lambda entry: entry.body | {"seen": [], "changes": []} if entry.kind == "amendment" else entry.body)
    assert all(
        part in findings(study)["LOCKFILE.md"] for part in ("misstates what had been seen", "does not list a change")
    )


def test_a_look_at_a_twin_plan_unblinds_this_one_too(tmp_path):
    study = Folder(tmp_path, TINY)
    (tmp_path / "prereg/scout.yaml").write_text(TINY)
    (tmp_path / "prereg/pilot.yaml").write_text(TINY + "pilot: {}\n")
    study("lock", "small")
    assert "drawn again as data" in study("lock", "pilot", code=2).stderr
    study("lock", "scout")
    study("run", "scout", "--criterion", "c", code=4)
    study.edit(PLAN, "c: {}", "c: {max_ratio: 50}")
    assert "AFTER UNBLINDING of c" in study("amend", "small", "--reason", "A typo.").stdout
    verdict = study.json("run", "small", "--criterion", "c", code=4)
    assert (verdict["statistics"]["max_ratio"], verdict["amended"]["statistics"]["max_ratio"]) == (5, 50)
    assert study.json("audit")["clean"]


def test_rollouts_that_are_moved_aside_cannot_void_the_blind_verdict(original, locked):
    runs, aside = locked.root / "runs/small", locked.root / "aside"
    shutil.copytree(original.root / "runs/small", runs)
    locked("profile", runs, "--unblind")
    locked.edit(PLAN, "  c: {}\n", "")
    runs.rename(aside)
    assert "needs the rollouts" in locked("amend", "--reason", "Not c.", code=3).stderr
    aside.rename(runs)
    locked("amend", "--reason", "Not c.")
    runs.rename(aside)
    assert "last blind plan's verdict needs" in locked("run", "--criterion", "c", code=3).stderr

    study = Study(locked.root)
    settle(study, read_lock(Ledger.read(study), "small").blind("c"), "c", None)
    assert "on record in full" in findings(locked)["LOCKFILE.md"]
