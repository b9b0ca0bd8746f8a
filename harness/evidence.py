"""reports/PLAN/evidence: the tables from which anyone can compute the verdicts again."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from harness.study import Study
from harness.tables import CHAIN_EVIDENCE, TREE_EVIDENCE, UNIT_EVIDENCE, Table
from harness.units import ROLES, TREE_ROLES


def table_of(role: str) -> Table:
    return TREE_EVIDENCE if role in TREE_ROLES else CHAIN_EVIDENCE


def evidence_files(role: str) -> tuple[str, str]:
    """A role's outcomes and its list of units, from reports/PLAN."""
    return f"evidence/{role}.parquet", f"evidence/{role}-units.parquet"


def published_roles(recorded: Mapping[str, str]) -> list[str]:
    return [role for role in ROLES if evidence_files(role)[0] in recorded]


@dataclass(frozen=True, slots=True)
class Evidence:
    outcomes: Mapping[str, pd.DataFrame]  # by role
    units: Mapping[str, pd.DataFrame]

    @classmethod
    def read(cls, study: Study, plan: str, roles: Iterable[str]) -> "Evidence":
        outcomes, units = {}, {}
        for role in roles:
            rows, listing = (study.reports(plan) / name for name in evidence_files(role))
            outcomes[role] = table_of(role).read(rows, study.relative(rows))
            units[role] = UNIT_EVIDENCE.read(listing, study.relative(listing))
        return cls(outcomes, units)

    def unit_digests(self) -> dict[str, str]:
        """The digest of each file under runs/PLAN that the evidence came from."""
        return {
            name: digest
            for units in self.units.values()
            for files, digests in zip(units["files"], units["digests"], strict=True)
            for name, digest in zip(files, digests, strict=False)
        }
