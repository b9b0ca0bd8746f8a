"""The PRMs that a worker has open, which change from one stage to the next."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from harness.collect.placement import Stage
from harness.lock.pins.scorers import PrmOpener
from harness.store.throughput import Meter
from sampling.errors import EngineError, SetupError
from sampling.scorers.protocol import Prm, Solution, StepScores


class OpenPrms:
    """Keeps the served PRMs open throughout, and of the others those that the stage asks for."""

    def __init__(self, names: Iterable[str], find: Callable[[str], PrmOpener]) -> None:
        self._openers = {}
        for name in names:
            try:
                self._openers[name] = find(name)
            except (SetupError, EngineError) as error:
                raise _refusal(name, error) from error
        self._devices: dict[str, int | None] = {}
        self.served = frozenset(name for name, opener in self._openers.items() if opener.is_served)
        self.by_name: dict[str, Prm] = {}
        self.meter: Meter | None = None  # is told how long scoring takes

    def try_all(self, stages: Iterable[Stage]) -> None:
        """Open each PRM as its first stage will, so that one that cannot work fails before anything is sampled."""
        self._hold({}, _refusal)
        tried: set[tuple[str, int | None]] = set()
        for stage in stages:
            if not tried.issuperset(stage.prms.items()):
                self._hold(stage.prms, _refusal)
                tried.update(stage.prms.items())

    def arrange(self, stage: Stage) -> None:
        """Have the stage's PRMs loaded and no others. One that fails now has worked before, so it costs one model."""
        self._hold(stage.prms, lambda name, error: EngineError(f"the PRM {name} did not load again: {error}"))

    def close(self) -> None:
        for name in list(self.by_name):
            self._close(name)

    def _hold(self, local: Mapping[str, int | None], failure: Callable[[str, Exception], Exception]) -> None:
        wanted = {**dict.fromkeys(sorted(self.served)), **local}
        for name, _ in self._devices.items() - wanted.items():
            self._close(name)
        for name, device in wanted.items():
            if name not in self.by_name:
                try:
                    prm = self._openers[name].open(device)
                except (SetupError, EngineError) as error:
                    raise failure(name, error) from error
                self.by_name[name] = _TimedPrm(prm, self, is_served=name in self.served)
                self._devices[name] = device

    def _close(self, name: str) -> None:
        del self._devices[name]
        self.by_name.pop(name).close()


def _refusal(name: str, error: Exception) -> Exception:
    return type(error)(f"the PRM {name} cannot be used, so nothing was sampled: {error}")


@dataclass(frozen=True, slots=True)
class _TimedPrm:
    prm: Prm
    owner: OpenPrms
    is_served: bool

    @property
    def provenance(self) -> Mapping[str, str]:
        return self.prm.provenance

    @property
    def computed_tokens(self) -> int:
        return self.prm.computed_tokens

    def score(self, solutions: Sequence[Solution]) -> list[StepScores]:
        started = time.monotonic()
        try:
            return self.prm.score(solutions)
        finally:
            if self.owner.meter:
                self.owner.meter.scored(time.monotonic() - started, on_server=self.is_served)

    def close(self) -> None:
        self.prm.close()
