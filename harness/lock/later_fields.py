"""What a stored plan meant by lacking a field that a later release added with another default."""

from copy import deepcopy
from typing import Any

from harness.plan.fields import AS_NEEDED


def with_later_fields(stored: dict[str, Any]) -> dict[str, Any]:
    """Spell out the design that a locked plan ran, so that it reads the same in this release."""
    plan = deepcopy(dict(stored))
    plan.setdefault("pool", AS_NEEDED)
    if "b" in plan["criteria"]:
        plan["criteria"]["b"] = {"depth_from": "reference", **plan["criteria"]["b"]}
    return plan
