"""Finding out whether a server is well, and waiting while it is not."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from math import inf
from typing import Any

from sampling.engines.server import timing
from sampling.engines.server.connection import Connection
from sampling.engines.server.faults import Busy, Fault, Hung, Unreachable
from sampling.engines.server.gate import Gate
from sampling.engines.server.listing import ServedModel, listed
from sampling.engines.server.notices import Notices
from sampling.engines.server.pace import Pace
from sampling.errors import EngineLostError, SetupError

Trial = Callable[[], Coroutine[Any, Any, object]]  # a small request that a sound server answers

_LEAST_CHECKS = 3  # that must fail, however short the wait


class Health:
    """Checks a server on behalf of all its requests, one check at a time. None is sent while the server is unwell."""

    def __init__(
        self, model: ServedModel, connection: Connection, gate: Gate, pace: Pace, notices: Notices, wait: float
    ) -> None:
        self._model = model
        self._connection = connection
        self._gate = gate
        self._pace = pace
        self._notices = notices
        self._wait = wait
        self._check: asyncio.Task[None] | None = None
        self._failure: Exception | None = None
        self.checked = 0.0  # when the last check ended
        self.outages = 0
        self.is_away = False

    def require_hope(self) -> None:
        if self._failure:
            raise self._failure.with_traceback(None)

    def start_check(self, trial: Trial | None) -> asyncio.Task[None]:
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(self._examine(trial))
        return self._check

    async def confirm(self, trial: Trial | None) -> None:
        """Return once the server has the model and passes the trial. Raises EngineLostError if that takes too long."""
        self.require_hope()
        await asyncio.shield(self.start_check(trial))
        self.require_hope()

    async def _examine(self, trial: Trial | None) -> None:
        try:
            with self._gate.shut():  # a server that has restarted may have another model, and answer all the same
                fault = await _fault_in(self._require_model())
            if not fault and trial:
                fault = await _fault_in(self._try(trial))
            if fault:
                with self._gate.shut():
                    await self._sit_out(fault, trial)
        except Exception as error:
            self._failure = error
        self.checked = time.monotonic()

    async def _sit_out(self, fault: Fault | None, trial: Trial | None) -> None:
        began = since = time.monotonic()
        self.outages += 1
        self.is_away = True
        failures = 0
        has_said = False
        while fault:
            failures += 1
            if isinstance(fault, Unreachable):
                self._pace.doubt_all()
            left = self._wait - (time.monotonic() - since)
            if isinstance(fault, Busy):
                has_said |= self._notices.say("busy", f"{fault} Waiting until it takes requests again.")
                left = inf
            elif left > 0:
                has_said |= self._notices.say("away", f"{fault} Waiting up to {left:,.0f} s more for it (--wait).")
            elif failures >= _LEAST_CHECKS:
                waited = time.monotonic() - began
                raise EngineLostError(self._notices.about(f"{fault} It was waited for {waited:,.0f} s (--wait)."))
            await asyncio.sleep(max(min(fault.retry_after, left), timing.pause(failures)))
            if isinstance(fault, Busy):
                since = time.monotonic()
            fault = await _fault_in(self._require_model())
            if not fault and trial:
                fault = await _fault_in(self._try(trial))
        self.is_away = False
        if has_said:
            self._notices.tell(f"answers again after {time.monotonic() - began:,.0f} s.")

    async def _require_model(self) -> None:
        model = self._model
        try:
            served = await listed(self._connection)
        except SetupError as error:  # what stands in for it while it is away may refuse the key
            raise Fault(f"cannot be used: {error}") from error
        same = [each for each in served if (each.id, each.root) == (model.id, model.root)]
        if not same:
            raise Fault(f"no longer has {model.root}. Serve it again.")
        if same[0].dialect is not model.dialect:
            raise Fault(f"is now {same[0].dialect.name}. Serve {model.root} with {model.dialect.name} again.")

    async def _try(self, trial: Trial) -> None:
        """Send the trial. One that gets no answer may just be queued, so it fails only if all else is silent too."""
        sent = time.monotonic()
        answer = asyncio.create_task(trial())
        try:
            while time.monotonic() - sent < timing.SILENCE:
                if (await asyncio.wait([answer], timeout=timing.TICK))[0]:
                    with suppress(Busy):  # it is there, and the gate deals with that
                        answer.result()
                    return
        finally:
            answer.cancel()
        if self._pace.heard < sent and not self._pace.is_silence_natural():
            raise Hung("takes requests but answers none. See its log.")


async def _fault_in(step: Coroutine[Any, Any, None]) -> Fault | None:
    try:
        await step
    except Fault as fault:
        return fault
    return None
