"""When a Ray run says that it waits, and when it stops. The clock is the test's own."""

import pytest

from harness.collect.waiting import Waiting
from harness.errors import HarnessError

NEEDS = {"m1": "2 GPUs"}


def waited(limit, *stretches):
    """Each stretch is so many seconds, and whether an actor of the run works meanwhile."""
    seconds = [working for length, working in stretches for _ in range(length)]
    waiting = Waiting(limit, lambda: "None is free.", clock=iter(range(len(seconds))).__next__)
    for working in seconds:
        waiting.check(NEEDS, working=working)


def test_only_time_with_no_actor_at_work_counts(capsys):
    waited(100, (100, False), (1000, True), (100, False))
    first, *later = capsys.readouterr().err.splitlines()
    assert first == "waiting for Ray: m1 needs 2 GPUs. None is free. The run stops in 85 s (--wait)."
    assert later == ["waiting for Ray: m1 needs 2 GPUs. None is free. The other actors go on."] * 3
    with pytest.raises(HarnessError, match=r"for 100 s, .* m1 needs 2 GPUs"):
        waited(100, (1000, True), (101, False))


def test_an_actor_has_time_to_start_even_with_no_wait(capsys):
    waited(0, (10, False))
    assert not capsys.readouterr().err
    waited(0, (60, False))
    with pytest.raises(HarnessError):
        waited(0, (61, False))
