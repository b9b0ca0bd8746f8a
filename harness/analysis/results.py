"""analysis.json, and the tables with one row per problem that lie behind it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from harness.analysis.capture import capture, capture_by_problem
from harness.analysis.headroom import headroom, oracle_gains, share_captured
from harness.analysis.pruning import pruning_by_problem, top_k_bounds
from harness.analysis.reranking import reranking_curves
from harness.criteria.gains import realised
from harness.criteria.prediction import guided
from harness.criteria.verdict import require_planned_grid
from harness.evidence import Evidence
from harness.files import as_stored
from harness.plan.lock import Lock
from harness.units import roles_of

ANALYSIS_FILE = "analysis.json"
ANALYSIS_FORMAT = 1
_OF_THE_ORACLE = ["probe_tokens", "same_half", "winners_curse"]


@dataclass(frozen=True)
class Analysis:
    """Each table is None where the evidence lacks its role."""

    lock: Lock
    evidence: Evidence

    @cached_property
    def gains(self) -> pd.DataFrame | None:
        return guided(self.lock, self.evidence) if "outcome" in self.evidence else None

    @cached_property
    def searches(self) -> pd.DataFrame | None:
        return realised(self.lock, "headroom", self.evidence["headroom"]) if "headroom" in self.evidence else None

    @cached_property
    def capture(self) -> pd.DataFrame | None:
        if "headroom" not in self.evidence or not self.lock.plan.scorers:
            return None
        return capture_by_problem(self.lock.plan, self.evidence["oracle"].outcomes, self.evidence["headroom"].scores)

    def by_problem(self) -> dict[str, pd.DataFrame]:
        oracle = self.evidence.get("oracle")
        tables = {
            "gains": self.gains if self.gains is None else self.gains.drop(columns=_OF_THE_ORACLE),
            "headroom": self.searches if self.searches is None else self.searches.drop(columns="setting"),
            "capture": self.capture,
            "pruning": pruning_by_problem(self.lock.plan, oracle.outcomes) if oracle else None,
        }
        return {name: table for name, table in tables.items() if table is not None}

    def document(self) -> dict[str, Any]:
        """As its file holds it. It needs the evidence of every role of the plan."""
        plan, found = self.lock.plan, dict[str, Any]()
        require_planned_grid(self.lock, self.evidence, roles_of(plan))
        if self.gains is not None:
            found["reranking"] = reranking_curves(plan, self.evidence["outcome"], self.gains)
        if "oracle" in self.evidence:
            found["bounds"] = top_k_bounds(plan, self.evidence["oracle"].outcomes)
        if self.searches is not None:
            found["headroom"] = headroom(plan, self.searches)
        if self.searches is not None and self.gains is not None:
            found["share_captured"] = share_captured(plan, oracle_gains(plan, self.searches), self.gains)
        if self.capture is not None:
            found["capture"] = capture(plan, self.capture)
        about = {"format": ANALYSIS_FORMAT, "plan": self.lock.name, "lock": self.lock.hash, "simulated": plan.simulated}
        return as_stored(about | found)
