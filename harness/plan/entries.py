"""What each kind of ledger entry holds."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, model_validator

from harness.study import PLAN_NAME

Digest = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Criterion = Literal["a", "b", "c"]


class _Lock(BaseModel):
    hash: Digest
    locked: dict[str, Any]


class Amendment(BaseModel):
    """The counts are of units. `stored` existed, and are now `kept` or `stale` or belong to a dropped cell."""

    reason: str
    changes: list[str]
    planned: int
    stored: int
    kept: int
    stale: int
    stale_tokens: int
    seen: list[Criterion]  # whose outcomes had been looked at


class _Amended(_Lock, Amendment):
    pass


class _Result(BaseModel):
    lock: Digest
    version: int
    code: dict[Literal["analysis", "checker"], str] = Field(min_length=2)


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
    "decision": _Decision,
    "timestamp": _Timestamp,
}


class Header(BaseModel):
    """What every format keeps, so that a release can tell an entry that is too new for it."""

    format: int
    harness: str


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
        if self.kind != "report":
            if self.kind not in _BODIES:
                raise ValueError("unknown kind")
            _BODIES[self.kind].model_validate(self.body, strict=True)
        return self
