"""A pilot's review in words."""

from collections.abc import Mapping
from typing import Any


def review_lines(review: Mapping[str, Any]) -> list[str]:
    checks = [f"{'Met' if check['met'] else 'Not met'}: {check['reason']}." for check in review["checks"].values()]
    return [*checks, review["note"]]
