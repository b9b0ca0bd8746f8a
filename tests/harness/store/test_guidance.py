"""Guidance on the simulated engine, where the truth is known."""

import json
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np
import pandas as pd
import pytest

from harness.collect.simulation import simulated_traits
from harness.lock.ledger.ledger import Ledger
from harness.lock.matching import require_lock
from harness.plan.study import Study
from harness.store.evidence.evidence import published_evidence
from harness.verdict.criteria.prediction import guided
from tests.studies import SMALL, Folder

KNOWN = """\
seed: 11
engine: simulated
simulation: {v: V, v_spread: 0}
models: [m]
benchmarks: [{source: arithmetic, steps: 4}]
sampling: {max_tokens: 64}
problems: {predictor: 2, outcome: 600, oracle: 600, headroom: 600}
problems_per_unit: 300
pool: 4
oracle: {roots: 4, continuations: 4}
headroom: {roots: 4, continuations: 4, depths: [8]}
scorers:
  - {source: simulated, name: perfect, quality: 1, aggregation: last}
  - {source: simulated, name: fair, quality: 0.5, aggregation: last}
  - {source: simulated, name: poor, quality: 0.2, aggregation: last}
  - {source: simulated, name: random, quality: 0, aggregation: last}
guidance:
  - {method: best_of_n, n: 4, scorer: perfect}
  - {method: best_of_n, n: 4, scorer: random}
  - {method: beam, roots: 2, keep: 1, steps_per_round: 4, scorer: random}
criteria:
  a: {depth: 8, outcomes: [best_of_n-perfect]}
"""
TWO_PRMS = SMALL.replace("[simulated]", "[{source: simulated, name: p, quality: 0.9}, {source: simulated, name: q}]")
TWO_PRMS = TWO_PRMS.replace("    outcomes: [best_of_n]\n", "").replace(
    "  - best_of_n\n",
    "  - {method: best_of_n, scorer: p, aggregation: [last, min, product]}\n"
    "  - {method: weighted, scorer: q, n: 4}\n"
    "  - {method: beam, scorer: q, roots: 3, keep: [1, 3], segmentation: [newline, blank_line]}\n",
)


def ran(folder, plan):
    study = Folder(folder, plan)
    study("lock")
    study("run", code=4)
    return study


def stored(study, name):
    path = study.root / "reports/small" / name
    return {".json": lambda p: json.loads(p.read_text()), ".csv": pd.read_csv, ".parquet": pd.read_parquet}[
        path.suffix
    ](path)


def near(row, key, truth):
    """Within 3.3 standard errors, read off the row's own 95% interval."""
    low, high = row[f"{key}_ci"]
    return abs(row[key] - truth) <= 3.3 * (high - low) / 3.92


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return ran(tmp_path_factory.mktemp("known"), KNOWN.replace("V", "0.3"))


def true_oracle_gain(study, steps, roots):
    """E[max of the roots' true values] - p, by listing every sequence of good and bad steps."""
    lock = require_lock(Ledger.read(Study(study.root)), None)[0]
    traits = simulated_traits(lock.plan, "m", "arithmetic")
    draws, weights = np.polynomial.hermite_e.hermegauss(40)
    gains = []
    for p in 1 / (1 + np.exp(-np.log(traits.pass_rate / (1 - traits.pass_rate)) - draws)):
        paths = []
        for marks in product((0, 1), repeat=steps or traits.steps):
            values = [p]
            for good in marks:
                values.append(values[-1] + traits.stride * (good - values[-1]))
            paths.append((values[-1], prod(v if good else 1 - v for v, good in zip(values, marks, strict=False))))
        values, chances = np.array(sorted(paths)).T
        gains.append(values @ np.diff(np.r_[0, np.cumsum(chances)] ** roots) - p)
    return weights @ gains / weights.sum()


def test_a_perfect_scorer_recovers_the_true_oracles_gain(known):
    searches = {row["scorer"]: row for row in stored(known, "analysis.json")["headroom"]}
    truth = true_oracle_gain(known, steps=2, roots=4)
    assert truth > 0.15
    assert near(searches["perfect"], "gain_over_pass_rate", truth)
    assert 0 < searches[None]["gain_over_pass_rate"] < truth  # two noisy probes choose worse than the truth does
    gains = {row["method"]: row for row in stored(known, "verdict-a.json")["statistics"]["gains"]}
    assert near(gains["best_of_n-perfect"], "gain_over_pass_rate", true_oracle_gain(known, steps=None, roots=4))


def test_a_random_scorer_gains_nothing_over_the_pass_rate(known):
    rows = stored(known, "analysis.json")["headroom"] + stored(known, "verdict-a.json")["statistics"]["gains"]
    assert [near(row, "gain_over_pass_rate", 0) for row in rows if row["scorer"] == "random"] == [True] * 3


def test_capture_rises_with_the_scorers_quality(known):
    rows = {row["scorer"]: row for row in stored(known, "analysis.json")["capture"]}
    for measure, chance in (("tau", 0), ("auroc", 0.5)):
        values = [rows[name][measure] for name in ("random", "poor", "fair", "perfect")]
        assert values == sorted(set(values))
        assert near(rows["random"], measure, chance)
    problems = stored(known, "tables/capture-by-problem.csv").query("scorer == 'fair'")
    assert (problems.tau.mean(), problems.tau.count()) == pytest.approx(
        (rows["fair"]["tau"], rows["fair"]["tau_problems"]), 1e-4
    )


def test_with_no_variance_only_the_same_half_seems_to_gain(tmp_path):
    plan = KNOWN.replace("V", "0.0001").replace("outcome: 600", "outcome: 2")
    analysis = stored(ran(tmp_path, plan), "analysis.json")
    oracle = next(row for row in analysis["headroom"] if not row["scorer"])
    assert near(oracle, "gain_over_pass_rate", 0)
    assert oracle["winners_curse_ci"][0] > 0.2
    assert near(analysis["bounds"][0], "gain_held_out", 0)
    assert analysis["bounds"][0]["gain_same_half"] > 0.2
    assert {row["share"] for row in analysis["share_captured"]} == {None}


def test_the_share_of_h_is_paired_by_problem(known):
    h = stored(known, "tables/headroom-by-problem.csv").query("method == 'beam'").set_index("problem").gain
    gains = (
        stored(known, "tables/gains-by-problem.csv").query("method == 'best_of_n-perfect'").set_index("problem").gain
    )
    row = next(row for row in stored(known, "analysis.json")["share_captured"] if row["method"] == "best_of_n-perfect")
    assert row["share"] == pytest.approx(gains.mean() / h[gains.index].mean(), rel=1e-4)
    assert row["share_ci"][0] < row["share"] < row["share_ci"][1]


def test_the_curve_at_the_pools_size_is_the_methods_accuracy(known):
    curve = [row for row in stored(known, "analysis.json")["reranking"] if row["scorer"] == "perfect"]
    gains = {row["method"]: row for row in stored(known, "verdict-a.json")["statistics"]["gains"]}
    assert [row["n"] for row in curve] == [1, 2, 4]
    assert curve[-1]["best_of_n"] == pytest.approx(gains["best_of_n-perfect"]["accuracy"])


@pytest.fixture(scope="module")
def two_prms(tmp_path_factory):
    return ran(tmp_path_factory.mktemp("two-prms"), TWO_PRMS.replace("[m1, m2]", "[m1, m2, m3]"))


def test_pooled_prms_bring_their_f1_into_the_baseline(two_prms):
    verdict = stored(two_prms, "verdict-a.json")
    pooled = verdict["statistics"]["outcomes"]["pooled"]
    f1 = sorted((row["scorer"], row["processbench_f1"]) for row in pooled["predictions"])
    assert f1 == [("p", 90)] * 3 + [("q", 80)] * 3
    assert not any("left out of the baseline" in line for line in verdict["disclosures"])
    rivals = {row["predictor"]: row["mse"] for row in pooled["rivals"]}
    assert {"processbench_f1", "pass_rate", "entropy", "length", "difficulty", "v_naive", "rivals"} < set(rivals)
    assert None not in rivals.values()
    assert two_prms.json("audit")["clean"]

    spending = stored(two_prms, "evidence/outcome-spending.parquet").query("arm == 'beam-q'")
    assert spending.groupby("model").setting.nunique().tolist() == [1, 1, 1]
    assert stored(two_prms, "evidence/tuning-spending.parquet").arm.str.startswith("beam-q@").sum() == 3 * 3 * 4


def test_outcome_problems_have_no_say_in_tuning(two_prms):
    study = Study(two_prms.root)
    lock = require_lock(Ledger.read(study), None)[0]
    evidence = dict(published_evidence(study, lock))

    def chosen(role):
        outcomes = evidence[role].outcomes
        flipped = replace(evidence[role], outcomes=outcomes.assign(correct=~outcomes.correct.astype(bool)))
        return guided(lock, evidence | {role: flipped})[["model", "method", "setting", "best", "best_of_scorer"]]

    as_run = guided(lock, evidence)[chosen("outcome").columns]
    assert chosen("outcome").equals(as_run)
    assert not chosen("tuning").equals(as_run)


def test_a_small_benchmark_borrows_its_tuning_problems(tmp_path):
    plan = SMALL.replace(
        "    steps: 3\n", "    steps: 3\n  - {source: arithmetic, name: few, steps: 5, tune_on: arithmetic}\n"
    )
    study = ran(tmp_path, plan)
    assert set(stored(study, "evidence/tuning.parquet").dataset) == {"arithmetic"}
    tuned = pd.DataFrame(stored(study, "verdict-a.json")["statistics"]["gains"]).query("method == 'agreement'")
    assert tuned.groupby("model").tuned.agg(["size", "nunique"]).to_numpy().tolist() == [[2, 1], [2, 1]]


def test_budgets_are_set_by_model_and_benchmark_and_a_prms_tokens_are_charged_apart(tmp_path):
    models = "[{source: m1, billions: 14, token_budgets: {arithmetic: 50}}, m2]\ntoken_budget: 6 chains"
    study = ran(tmp_path, TWO_PRMS.replace("[m1, m2]", models))
    rows = stored(study, "tables/gains-by-problem.csv")
    beam = rows.query("method == 'beam-q'").groupby("model").tokens
    assert beam.min()["m1"] >= 50 and beam.mean()["m1"] < beam.mean()["m2"]
    assert not rows.query("method not in ('beam-q', 'agreement')").starved.any()
    assert any("token budget stopped" in line for line in stored(study, "verdict-a.json")["disclosures"])
    scored = rows.dropna(subset="scorer")
    share = scored.model.map({"m1": 0.5, "m2": 1})
    assert scored.scorer_tokens.sum() > 0
    assert scored.charged_tokens.tolist() == pytest.approx((scored.tokens + share * scored.scorer_tokens).tolist())
    assert scored.charged_gain.notna().equals(scored.charged_tokens / scored.tokens * scored.chains <= 16 + 1e-9)
    assert (scored.scorer_inputs > scored.scorer_tokens).groupby(scored.method).any().tolist() == [True, False, False]


def test_a_budget_leaves_the_pool_whole(tmp_path):
    pool = stored(ran(tmp_path, SMALL + "token_budget: 3.5 chains\n"), "evidence/outcome.parquet").query(
        "arm == 'pool'"
    )
    assert set(pool.groupby(["model", "problem"]).size()) == {16}
    assert pool.answered.all()


def test_a_choice_made_on_no_tuning_problem_is_disclosed(tmp_path):
    screening = "screening: {criteria: [a], chains: 3, min_pass_rate: 0.4, max_pass_rate: 0.6}\n"
    study = ran(tmp_path, SMALL + screening)
    assert any(
        "No tuning problem was left in 2 of 2" in line for line in stored(study, "verdict-a.json")["disclosures"]
    )


def test_an_edited_analysis_or_table_is_found(finished):
    finished.edit("reports/small/analysis.json", '"k": 1', '"k": 3')
    finished.edit("reports/small/tables/gains-by-problem.csv", "m1", "m9")
    found = "\n".join(f"{each['file']} {each['problem']}" for each in finished.json("audit", code=3)["findings"])
    assert "analysis.json bounds[0].k is not what the evidence gives" in found
    assert "gains-by-problem.csv differs" in found


def test_a_name_is_no_formula_in_a_table(tmp_path):
    study = ran(tmp_path, SMALL.replace("m1", '{source: m1, name: "=1+1"}'))
    assert set(stored(study, "tables/gains-by-problem.csv").model) == {"'=1+1", "m2"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("scorers: [simulated]\n", "", "needs a PRM"),
        ("- best_of_n", "- {method: best_of_n, scorer: other}", "not the name of a scorer"),
        ("tuning: 3", "tuning: 0", "needs tuning problems"),
        ("    outcomes: [best_of_n]\n", "", "name the primary outcome"),
        ("[best_of_n]", "[pooled]", "two PRMs"),
        ("seed: 7", "seed: 7\ntoken_budget: 4k", "write a budget in tokens"),
        ("[simulated]", "[{source: simulated, processbench_f1: 0.7}]", "Write 73.5"),
    ],
)
def test_guidance_that_cannot_be_run_is_refused(tmp_path, old, new, message):
    assert old in SMALL
    assert message in Folder(tmp_path, SMALL.replace(old, new))("lock", code=2).stderr
