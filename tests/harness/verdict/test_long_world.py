"""Worlds of long chains and lopsided pass rates, whose truth is known, from sampling to result."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.long_world import best_of_8, checkup, ignoring_seeds, own_problems
from harness.store.evidence.scores import without_filler
from sampling.checkers.integer import IntegerChecker
from sampling.checkers.protocol import Grade
from sampling.scorers.simulated import SimulatedPrm
from tests.studies import Folder

EVEN = {"pass_rate_sd": 0, "length_sd_problem": 0}  # every problem is alike
STUDY = {
    "seed": 1,
    "engine": "simulated",
    "models": ["m"],
    "benchmarks": ["arithmetic"],
    "bootstrap_draws": 200,
    "problems_per_unit": 100,
}


def ran(folder, criterion, code=(0, 1, 4), **plan):
    study = Folder(folder, json.dumps(STUDY | plan))
    study("lock")
    return study.json("run", "--criterion", criterion, code=code)


def evidence(folder, name):
    return pd.read_parquet(folder / f"reports/small/evidence/{name}.parquet")


def holds(interval, truth):
    """Within 3.3 standard errors, read off a 95% interval."""
    low, high = interval
    return abs((low + high) / 2 - truth) <= 3.3 * (high - low) / 3.92


@pytest.mark.parametrize("aggregation", ["min", "product"])
def test_a_blind_prm_lifts_nothing_on_chains_past_its_context(aggregation):
    scorer = {"behaviour": "blind", "aggregation": aggregation, "context": 512}
    row = best_of_8(1, 150, {"tokens": 2000, **EVEN}, scorer)
    assert row.overflow_rate > 0.99 and row.lift_shortest > 0.2
    assert holds(row.gain_over_pass_rate_ci, 0) and holds(row.beyond_length_ci, 0)


def test_all_that_a_blind_prm_lifts_within_its_context_is_length():
    row = best_of_8(1, 200, {"tokens": 1000, **EVEN}, {"behaviour": "blind", "aggregation": "product"})
    assert row.lift > 0.2
    assert row.beyond_length == pytest.approx(0, abs=0.03)


def test_a_prm_that_prefers_short_chains_lifts_nothing_beyond_length_and_an_informed_one_does():
    short = best_of_8(1, 60, {"tokens": 600, "step_tokens": 4, **EVEN}, {"behaviour": "short"})
    assert short.lift > 0.2
    assert short.beyond_length == pytest.approx(0, abs=0.01)
    informed = best_of_8(1, 60, {"tokens": 600, **EVEN}, {"quality": 1, "aggregation": "last"})
    assert informed.beyond_length_ci[0] > 0.1


def test_a_constant_prm_gains_nothing_on_code_of_which_much_is_truncated():
    row = best_of_8(
        1, 40, {"tokens": 1000, **EVEN}, {"behaviour": "constant"}, code=True, sampling={"max_tokens": 1020}
    )
    assert row.gain_over_pass_rate > 0.1  # for skipping the chains that have no program
    assert (row.gain, row.gain_ci, row.beyond_length) == (0, (0, 0), 0)


@pytest.mark.parametrize(
    ("rule", "stored", "read"),
    [
        ("carry", [0.9, 0.2, 0.6, 0.6, 0.6], [0.9, 0.2, 0.6]),
        ("zero", [0.9, 0.2, 0.2, 0, 0], [0.9, 0.2, 0.2]),
        ("window", [0.9, 0.6, 0.6], [0.9, 0.6, 0.6]),
    ],
)
def test_scores_that_an_earlier_release_made_up_are_taken_off(rule, stored, read):
    assert without_filler(stored, rule) == read


def test_a_stored_study_loses_the_gain_that_made_up_scores_gave_it(monkeypatch):
    def lift():
        scorer = {"behaviour": "blind", "aggregation": "product", "context": 512, "overflow": "carry"}
        return best_of_8(1, 40, {"tokens": 2000, **EVEN}, scorer).lift

    def carrying(prm, solution):
        read = score(prm, solution)
        return replace(read, scores=read.scores + read.scores[-1:] * (len(solution.steps) - len(read.scores)))

    true_lift = lift()
    score = SimulatedPrm._score
    monkeypatch.setattr(SimulatedPrm, "_score", carrying)
    assert lift() > true_lift + 0.05  # as the fault was
    monkeypatch.setattr("harness.collect.unit_jobs.UNREAD_LEFT_OUT", "unmarked")  # as earlier releases stored them
    assert lift() == true_lift


def test_problems_that_are_always_or_never_solved_leave_c_as_it_was(tmp_path):
    world = {"v": 0.3, "v_spread": 0, "long_chains": {"tokens": 200, "pass_rate_sd": 10}}
    verdict = ran(tmp_path, "c", code=0, simulation=world, problems={"oracle": 250}, criteria={"c": {}})
    [row] = verdict["statistics"]["tightness"]
    assert (row["informative"] < 250 / 3, row["chosen_by"]) == (True, "tree")
    tree = evidence(tmp_path, "oracle").astype({"correct": float})
    tree = tree[tree.groupby("problem").correct.transform("nunique") > 1]
    roots = tree.groupby(["problem", "root"]).correct
    between = roots.mean().groupby("problem").var() - roots.var().groupby("problem").mean() / 8
    assert row["bound"] == pytest.approx(7 / 15**0.5 * between.mean() ** 0.5)
    assert row["ratio"] < 3


def test_trunks_that_ended_before_the_cut_give_no_v():
    world = {"v": 0.0001, "long_chains": {"tokens": 500, **EVEN, "length_sd_chain": 0.8}}
    found = checkup(1, world, problems=150)
    [row] = [row for row in found.profile if row["share"] == "25%"]
    assert 0.05 < row["ended"] < 0.2 < row["left_out"]
    assert (found.recommendation, holds(row["v_ci"], 0)) == ("NO_GO", True)
    assert row["p"] == pytest.approx(0.4, abs=0.05)


def test_a_checkup_whose_only_wrong_chains_are_truncated_measures_nothing():
    found = checkup(1, {"pass_rate": 0.99, "long_chains": {"tokens": 1000, **EVEN}}, max_tokens=1350)
    assert (found.recommendation, found.bound) == ("NOT_TESTABLE", None)
    assert {(row["v"], row["reason"]) for row in found.profile} == {(None, "mostly_unfinished")}
    assert "Raise --max-tokens" in found.reasons[1]


def test_one_continuation_for_each_prefix_measures_nothing(tmp_path):
    world = {"v": 0.0001, "long_chains": {"tokens": 500, **EVEN}}
    with ignoring_seeds():
        found = checkup(1, world)
        verdict = ran(tmp_path, "c", code=4, simulation=world, problems={"oracle": 12}, criteria={"c": {}})
    assert found.recommendation == verdict["verdict"] == "NOT_TESTABLE"
    assert {(row["v"], row["reason"]) for row in found.profile} == {(None, "identical_siblings")}
    assert "ignores the seed" in found.reasons[1]
    assert any("(identical_siblings)" in line and "m on arithmetic" in line for line in verdict["disclosures"])
    assert checkup(1, world).profile[0]["collapsed"] == 0


def test_a_budget_cuts_no_answer_on_problems_three_times_the_mean_length(tmp_path):
    plan = {"simulation": {"long_chains": {"tokens": 500, "length_sd_problem": 1}}, "token_budget": "16 chains"}
    ran(tmp_path, "a", **plan, problems={"outcome": 60}, guidance=["agreement"], criteria={"a": {}})
    chains = evidence(tmp_path, "outcome")
    lengths = chains.query("arm == 'pool'").groupby("problem").length.mean()
    assert (lengths > 3 * evidence(tmp_path, "reference").length.mean()).sum() >= 2
    assert chains.query("arm == 'agreement'").answered.tolist() == [True] * 60


@pytest.mark.parametrize("pool", [16, "as_needed"])
def test_the_baseline_is_unbiased_where_wrong_chains_run_longer(tmp_path, pool):
    world = {"pass_rate": 0.5, "pass_rate_spread": 0, "long_chains": {"tokens": 60, "wrong_length": 4, **EVEN}}
    method = {"method": "agreement", "roots": 2, "probes": 2, "depths": [2]}
    problems = {"predictor": 2, "outcome": 1500 if pool == "as_needed" else 400, "oracle": 1}
    plan = {"simulation": world, "pool": pool, "problems": problems, "guidance": [method]}
    [row] = ran(tmp_path, "a", **plan, criteria={"a": {}, "c": {}})["statistics"]["gains"]
    assert row["pass_rate"] == pytest.approx(0.5, abs=0.018)


def test_b_keeps_a_fair_share_of_lopsided_problems_and_loses_none_to_truncation(tmp_path):
    world = {"pass_rate": 0.75, "long_chains": {"tokens": 200, "length_sd_problem": 0.2, "pass_rate_sd": 3}}
    models = [{"source": regime, "base": "b", "regime": regime} for regime in ("sft", "rl")]
    plan = {
        "simulation": world,
        "models": models,
        "sampling": {"max_tokens": 380},
        "screening": {"criteria": [], "chains": 16},
    }
    statistics = ran(tmp_path, "b", **plan, problems={"oracle": 150}, criteria={"b": {}})["statistics"]
    rates = evidence(tmp_path, "screening").pivot_table("correct", "problem", "model")
    moderate = rates.stack().between(0.1, 0.9).groupby("problem").all().sum()
    [matched], [before] = statistics["pairs"], statistics["before_dropping"]["pairs"]
    assert before["matched"] == moderate
    assert matched["matched"] > 0.3 * 150
    assert matched["pass_rate_rl"] == pytest.approx(matched["pass_rate_sft"], abs=0.01)
    assert min(statistics["truncated"].values()) > 0.02
    assert not (tmp_path / "runs/small/rollouts/reference").exists()


def test_the_limit_on_checker_failures_counts_the_problems_that_they_drop(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    grade = IntegerChecker.grade

    def failing_now_and_then(checker, gold, responses):
        return [
            Grade(None, None, "timed out") if random.random() < 0.03 else each
            for each in grade(checker, gold, responses)
        ]

    monkeypatch.setattr(IntegerChecker, "grade", failing_now_and_then)
    plan = {"models": list("uvwxyz"), "scorers": ["simulated"], "guidance": ["best_of_n"], "problems": {"outcome": 20}}
    verdict = ran(tmp_path, "a", code=4, **plan, criteria={"a": {}, "c": {}})
    dropped = len(evidence(tmp_path, "outcome").query("correct.isna()").drop_duplicates(["model", "problem"]))
    assert (verdict["verdict"], verdict["statistics"]["ungraded_problems"]) == ("NOT_TESTABLE", dropped)
    assert f"drop {dropped} of 120 outcome problems" in verdict["reasons"][0]


def test_a_short_copy_of_a_benchmark_is_named_as_a_subset(tmp_path):
    copy = {"source": "math500", "path": own_problems(tmp_path, 40)["source"]}
    (tmp_path / copy["path"]).write_text((tmp_path / copy["path"]).read_text().replace("question", "problem"))
    verdict = ran(tmp_path, "c", benchmarks=[copy], problems={"oracle": 4}, criteria={"c": {}})
    subset = "a subset of math500: 40 problems, where the benchmark has 500"
    assert verdict["subsets"] == {"math500": subset}
    assert subset in (tmp_path / "reports/small/report.md").read_text().split("\n## ")[0]
    assert subset in (tmp_path / "LOCKFILE.md").read_text()
