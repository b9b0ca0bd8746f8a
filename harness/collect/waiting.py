"""How long a Ray run waits for GPUs that it does not hold itself."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from harness.errors import HarnessError
from harness.text import note

# An actor that has its GPUs takes a while to start, and looks meanwhile like one that waits for them.
_SECONDS_UNTIL_SAID = 15
_LEAST_SECONDS = 60
_SECONDS_BETWEEN_NOTES = 300


@dataclass(slots=True)
class Waiting:
    """Says what a run waits for, and stops it after `limit` seconds in which none of its actors has worked."""

    limit: float
    supply: Callable[[], str]  # describes what the cluster has free
    clock: Callable[[], float] = time.monotonic
    _idle_since: float | None = None
    _due: dict[str, float] = field(default_factory=dict)  # by model: when its wait is next told

    def check(self, needs: Mapping[str, str], *, working: bool) -> None:
        """`needs` says, for each model that has no actor at work and could have one, what it waits for."""
        now = self.clock()
        limit = max(self.limit, _LEAST_SECONDS)
        if working or not needs:
            self._idle_since = None
        elif self._idle_since is None:
            self._idle_since = now
        elif now - self._idle_since >= limit:
            raise HarnessError(
                f"for {limit:,.0f} s, Ray has started no actor: {_listed(needs)}. {self.supply()}\n"
                "See who holds them with `ray status`. Start again when they are free, or give a longer --wait."
            )
        self._due = {model: self._due.get(model, now + _SECONDS_UNTIL_SAID) for model in needs}
        if due := {model: need for model, need in needs.items() if self._due[model] <= now}:
            self._due |= dict.fromkeys(due, now + _SECONDS_BETWEEN_NOTES)
            then = "The other actors go on."
            if self._idle_since is not None:
                then = f"The run stops in {self._idle_since + limit - now:,.0f} s (--wait)."
            note(f"waiting for Ray: {_listed(due)}. {self.supply()} {then}")


def _listed(needs: Mapping[str, str]) -> str:
    return "; ".join(f"{model} needs {need}" for model, need in needs.items())
