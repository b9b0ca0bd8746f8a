"""The typed rows that summarise evidence: V at one depth of a cell, and one guided arm in a cell."""

from typing import Any

from pydantic import BaseModel

from estimators.flaws import Flaw
from harness.files import as_stored

Number = float | int  # not plain `float`, which would write a stored 1 back as 1.0
Interval = tuple[Number, Number]


class Record(BaseModel, frozen=True):
    """A result that is stored as JSON, with its keys in the order of its fields.

    A field with a default is written only if it was given. So a key can be absent where it does not apply, and a
    file from before a field existed is read and written back unchanged. Every new field needs a default.
    """

    def to_json(self) -> dict[str, Any]:
        return as_stored(self.model_dump(exclude_unset=True))


class CellRow(Record, frozen=True):
    """A row about one model on one benchmark."""

    model: str
    dataset: str


class DepthEstimate(CellRow, frozen=True):
    """V at one depth of one cell. The fields from `p` on are those of `estimators.profile.Resolution`."""

    depth: int | float | str
    offset: int | None = None  # the depth in tokens, which a user's own table does not give
    p: Number | None
    sigma2: Number | None
    v: Number | None
    v_naive: Number | None
    v_ci: Interval | None
    problems: int
    informative: int
    dropped: int
    note: str | None


class ProfileRow(DepthEstimate, frozen=True):
    """V at one depth of a tree that this program sampled, with what it therefore knows of the chains."""

    depth: str
    offset: int
    length: Number  # the mean tokens of a chain
    ended: Number  # the share of roots that were complete chains
    left_out: Number | None = None  # the share of problems that a checkup leaves out of V, as one of theirs was
    collapsed: Number | None = None  # the share of the cell's roots whose continuations are copies of each other
    reason: Flaw | None = None  # why the cell has no V at any depth


class ArmSummary(CellRow, frozen=True):
    """One guided arm in one cell, as means over its problems. A mean is None if a problem lacks the value."""

    method: str
    scorer: str | None
    problems: int
    accuracy: Number | None
    majority: Number | None  # the accuracy of a vote of unguided chains that spends the same tokens
    pass_rate: Number | None
    pass_at_n: Number | None
    tokens: Number | None
    chains: Number | None  # how many unguided chains those tokens would buy
    scorer_tokens: Number | None
    charged_tokens: Number | None  # with the PRM's, weighted by its size
    scorer_inputs: Number | None
    starved: Number  # the share of problems on which the budget stopped it
    past_pool: Number | None = None  # the share on which its tokens would buy more chains than the pool has
    probe_tokens: Number | None = None  # only for the oracle's searches
    overflow_rate: Number | None
    gain: Number | None
    gain_ci: Interval | None
    gain_over_pass_rate: Number | None
    gain_over_pass_rate_ci: Interval | None
    charged_gain: Number | None
    charged_gain_ci: Interval | None
    verifier_headroom: Number | None
    verifier_headroom_ci: Interval | None
    winners_curse: Number | None = None  # only for the oracle's searches
    winners_curse_ci: Interval | None = None
    # Only for best-of-n: the fields of `estimators.picking.Lifts`.
    lift: Number | None = None
    lift_shortest: Number | None = None
    beyond_length: Number | None = None
    beyond_length_ci: Interval | None = None
