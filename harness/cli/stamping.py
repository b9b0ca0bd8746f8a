"""Timestamps as the commands ask for them."""

from typing import TYPE_CHECKING, Any

from harness.errors import HarnessError
from harness.plan.study import Study
from harness.text import note

if TYPE_CHECKING:
    from harness.lock.ledger.witness import Authority


def stamped(study: Study, authority: "Authority") -> dict[str, Any]:
    from harness.lock.ledger.witness import stamp
    from harness.report.publish import refresh_reports

    entry = stamp(study, authority)
    note("{authority} attests that entries 1 to {entry} of the ledger existed at {time}".format(**entry.body))
    refresh_reports(study)
    return entry.body


def try_stamp(study: Study, authority: "Authority | None") -> None:
    """Get a timestamp if an authority is named, and only warn if that fails.

    What was just recorded stands without a timestamp, and can be stamped later.
    """
    try:
        if authority:
            stamped(study, authority)
    except HarnessError as error:
        note(f"warning: {error}")
