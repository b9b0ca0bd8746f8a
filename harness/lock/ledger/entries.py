"""What each kind of ledger entry holds."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, model_validator

from harness.plan.study import PLAN_NAME

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Criterion = Literal["a", "b", "c"]


class _Lock(BaseModel):
    hash: Digest
    locked: dict[str, Any]


class Amendment(BaseModel):
    """A change to a locked plan, and what it cost.

    The counts are of units. `stored` existed, and are now `kept` or `stale` or belong to a dropped cell.
    """

    reason: str
    changes: list[str]
    planned: int
    stored: int
    kept: int
    stale: int
    stale_tokens: int
    seen: list[Criterion]  # whose outcomes had been looked at
    checker: Digest | None = None  # of checker code that changes stored grades, where the amendment accepts it


class _Amended(_Lock, Amendment):
    pass


class Code(BaseModel):
    """One install of the product."""

    release: str
    digest: Digest


class Upgrade(BaseModel):
    """The record that other code has taken over a plan. The entry's own header gives its release and its revision."""

    code: dict[Literal["product", "checker"], Digest] = Field(min_length=2)
    corrections: list[int]  # those that are new to the plan
    seen: list[Criterion]  # whose outcomes had been looked at
    planned: int  # units
    stored: int
    # The cells that held rollouts, if sampling was corrected.
    cells: list[Annotated[list[str], Field(min_length=2, max_length=2)]]
    shards: list[Code]  # other installs that have collected units


class _Result(BaseModel):
    lock: Digest
    version: int
    code: dict[str, str]


class _Correction(_Result):
    """A recorded verdict or analysis, computed again."""

    corrects: int  # the entry that first recorded it
    corrections: list[int]


class _CorrectedEvidence(_Result):
    roles: list[str]
    corrections: list[int]


class _Verdict(_Result):
    criterion: Criterion
    verdict: str
    headline: bool
    complete: bool


class _Unblinding(BaseModel):
    by: str
    criteria: list[Criterion]


class _Decision(BaseModel):
    decision: str
    reason: str


class _Timestamp(BaseModel):
    entry: int
    head: Digest
    time: str
    authority: str
    token: Digest


_BODIES: dict[str, type[BaseModel]] = {
    "lock": _Lock,
    "amendment": _Amended,
    "unblinding": _Unblinding,
    "verdict": _Verdict,
    "analysis": _Result,
    "upgrade": Upgrade,
    "correction": _Correction,
    "evidence": _CorrectedEvidence,
    "decision": _Decision,
    "timestamp": _Timestamp,
}


class Header(BaseModel):
    """The fields that an entry has in every format, so that a release can tell one that is too new for it."""

    format: int
    harness: str  # the release that wrote it
    revision: int = 0  # that release's last correction


class Entry(Header):
    index: int
    previous: str
    time: str
    kind: str
    plan: str = Field(pattern=f"^{PLAN_NAME}$")
    body: dict[str, Any]
    files: dict[str, str]  # digests by path, from the plan's folder under reports/; empty for one that was removed

    @model_validator(mode="after")
    def _body_suits_its_kind(self) -> "Entry":
        if self.kind == "report":
            if not all(map(is_rendered, self.files)):
                raise ValueError("a report records only rendered files")
        elif self.kind in _BODIES:
            _BODIES[self.kind].model_validate(self.body, strict=True)
        else:
            raise ValueError("unknown kind")
        return self

    @property
    def moves_the_head(self) -> bool:
        """Whether this entry becomes the ledger's head.

        A report states the head, so its own entry cannot be part of it. In format 1 every entry was.
        """
        return self.kind != "report" or self.format == 1


def is_rendered(name: str) -> bool:
    """Tell whether a file under reports/PLAN only shows what the others hold, so that it may be rendered anew."""
    return name.startswith(("report.", "tables/", "figures/", "calibration."))
