"""reports/PLAN/evidence: the tables from which anyone can compute the verdicts again."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, TypeAlias

import pandas as pd
import pyarrow as pa

from harness.plan.lock import Lock
from harness.study import Study
from harness.tables import CHAIN_EVIDENCE, SCORE_EVIDENCE, SPENDING_EVIDENCE, TREE_EVIDENCE, UNIT_EVIDENCE, Table
from harness.units import GUIDED_ROLES, ROLES, TREE_ROLES


class Tables(NamedTuple):
    """The evidence of one role. Only a guided role has spending and scores."""

    outcomes: pd.DataFrame
    units: pd.DataFrame
    spending: pd.DataFrame = pd.DataFrame()
    scores: pd.DataFrame = pd.DataFrame()

    @classmethod
    def of(cls, tables: Mapping[str, pa.Table]) -> "Tables":
        return cls(**{kind: table.to_pandas() for kind, table in tables.items()})


Evidence: TypeAlias = Mapping[str, Tables]  # by role


def tables_of(role: str) -> dict[str, Table]:
    guided = {"spending": SPENDING_EVIDENCE, "scores": SCORE_EVIDENCE} if role in GUIDED_ROLES else {}
    return {"outcomes": TREE_EVIDENCE if role in TREE_ROLES else CHAIN_EVIDENCE, "units": UNIT_EVIDENCE, **guided}


def evidence_files(lock: Lock, role: str) -> dict[str, str]:
    """The file of each of a role's tables, from reports/PLAN. A version that follows a look has a folder of its own."""
    folder = "evidence" + f"/amendment-{lock.version}" * bool(lock.seen)
    return {kind: f"{folder}/{role}{f'-{kind}' * (kind != 'outcomes')}.parquet" for kind in tables_of(role)}


def files_of(lock: Lock, roles: Iterable[str]) -> list[str]:
    return [name for role in roles for name in evidence_files(lock, role).values()]


def published_roles(lock: Lock, recorded: Mapping[str, str]) -> list[str]:
    return [role for role in ROLES if evidence_files(lock, role)["outcomes"] in recorded]


def read_evidence(study: Study, lock: Lock, roles: Iterable[str]) -> Evidence:
    def read(role: str, kind: str) -> pd.DataFrame:
        path = study.reports(lock.name) / evidence_files(lock, role)[kind]
        return tables_of(role)[kind].read(path, study.relative(path))

    return {role: Tables(**{kind: read(role, kind) for kind in tables_of(role)}) for role in roles}
