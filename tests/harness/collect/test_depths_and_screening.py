import pandas as pd
import pytest

from sampling.checkers.integer import IntegerChecker
from sampling.checkers.protocol import Grade
from tests.studies import SMALL, Folder


def run(folder, plan, *options, code=4):
    study = Folder(folder, plan)
    study("lock")
    result = study.json("run", *options, code=code)
    study("audit")
    return result


def evidence(folder, role):
    return pd.read_parquet(folder / f"reports/small/evidence/{role}.parquet")


def test_every_kind_of_depth_is_cut_where_it_says(tmp_path):
    run(
        tmp_path, SMALL.replace("[4, 50%]", "[5, 2 steps, 50%, 50% per problem]").replace("[4, 8]", "[1 step, 2 steps]")
    )
    tree, reference = (evidence(tmp_path, role).query("model == 'm1'") for role in ("predictor", "reference"))
    offsets = tree.groupby(["depth", "problem"]).offset.agg(set)
    assert (set.union(*offsets["5"]), set.union(*offsets["2 steps"])) == ({5}, {8})  # a simulated step has four tokens
    assert set.union(*offsets["50%"]) == {int(reference.query("arm == 'chains'").length.mean() / 2 + 0.5)}
    own = reference.groupby("problem").length.mean()
    assert offsets["50% per problem"].to_dict() == {problem: {int(length / 2 + 0.5)} for problem, length in own.items()}


def test_a_depth_that_the_chains_do_not_reach_is_disclosed(tmp_path):
    verdict = run(tmp_path, SMALL.replace("c: {}", "c: {depth: 60}"), "--criterion", "c")
    assert any("had ended before the deciding depth" in line and "2 of 2" in line for line in verdict["disclosures"])


SCREENING = "screening: {criteria: [a, c], chains: 8, min_pass_rate: 0.3, max_pass_rate: 0.7}\n"


def test_screening_keeps_moderate_problems_by_its_own_rollouts(tmp_path):
    verdicts = run(tmp_path, SMALL + SCREENING)["verdicts"]
    rates = evidence(tmp_path, "screening").groupby(["model", "problem"]).correct.mean()
    sampled = pd.concat(evidence(tmp_path, role) for role in ("predictor", "tuning", "outcome", "oracle"))
    kept = set(rates.index[rates.between(0.3, 0.7)])
    assert set(zip(sampled.model, sampled.problem, strict=True)) == kept
    assert 0 < len(kept) < len(rates) == 28
    assert any(f"kept {len(kept)} of 28" in line for line in verdicts[0]["disclosures"])


def test_screening_is_off_for_criterion_a_unless_asked(tmp_path):
    run(tmp_path, SMALL + SCREENING.replace("criteria: [a, c], ", ""), "--criterion", "a")
    assert not list(tmp_path.glob("runs/*/rollouts/screening"))


def test_screening_that_keeps_nothing_is_not_testable(tmp_path):
    verdicts = run(tmp_path, SMALL + SCREENING.replace("0.3", "0.26").replace("0.7", "0.27"))["verdicts"]
    assert [(verdict["verdict"], verdict["statistics"]["cells"]) for verdict in verdicts] == [("NOT_TESTABLE", 0)] * 2


@pytest.mark.parametrize("every", [1, 7])
def test_a_failure_of_the_checker_is_never_stored_as_wrong(tmp_path, monkeypatch, every):
    working = IntegerChecker.grade

    def failing(self, gold, responses):
        return [
            Grade(None, None, "crashed") if i % every == 0 else g for i, g in enumerate(working(self, gold, responses))
        ]

    monkeypatch.setattr(IntegerChecker, "grade", failing)
    study = Folder(tmp_path, SMALL)
    study("lock")
    if every == 1:
        assert "failed on every response" in study("run", code=5).stderr
        assert study.files("runs/*/rollouts/**/*.parquet") and not study.files("runs/*/grades/**/*.parquet")
        monkeypatch.undo()
        study("run", code=4)
    else:
        verdict = study.json("run", "--criterion", "a", code=4)
        tree = evidence(tmp_path, "predictor")
        assert 0.1 < tree.correct.isna().mean() < 0.2
        assert "the checker failed on" in verdict["reasons"][0]
    study("audit")
