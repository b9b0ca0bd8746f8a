"""Timestamps as the commands ask for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import typer

from harness.errors import Exit, HarnessError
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


@contextmanager
def stamping(study: Study, authority: "Authority | None") -> Iterator[None]:
    """Get a timestamp if an authority is named, and then let the block show what was recorded.

    That stands without a timestamp. But a script must not take it for stamped, so a failure ends the command with 5.
    """
    try:
        if authority:
            stamped(study, authority)
    except HarnessError as error:
        yield
        note(f"error: recorded, but NOT TIMESTAMPED: {error}")
        raise typer.Exit(Exit.UNFINISHED) from error
    yield
