from harness.lock import corrections
from harness.lock.ledger.ledger import Ledger
from harness.lock.matching import require_lock
from harness.plan import guidance
from harness.plan.study import Study
from tests.studies import TINY, Folder


def test_a_plan_locked_before_a_name_was_known_keeps_its_format_context_and_aggregation(tmp_path, monkeypatch):
    study = Folder(tmp_path, TINY.replace("scorers: [simulated]", "scorers: [VGS-AI/DeepSeek-VM-1.5B]"))
    with monkeypatch.context() as earlier:
        earlier.setattr(guidance, "format_by_name", lambda source: None)
        earlier.setattr(corrections, "CORRECTIONS", corrections.CORRECTIONS[:13])
        study("lock")
    lock, source = require_lock(Ledger.read(Study(tmp_path)), "small")
    for [scorer] in (lock.plan.scorers, source.plan.scorers):
        assert (scorer.format, scorer.context, scorer.aggregation) == ("token_classification", 4096, "min")
