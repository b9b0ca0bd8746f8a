"""A lock: the resolved plan, what it pins, and the one hash that stands for both."""

from dataclasses import dataclass

from pydantic import BaseModel, ValidationError

from harness.errors import IntegrityError, UsageError
from harness.files import canonical_digest
from harness.plan.ledger import Entry, Ledger
from harness.plan.schema import Plan
from harness.plan.source import PlanSource
from harness.plan.subjects import Benchmark, Model
from harness.planning.result import PowerResult
from harness.study import LEDGER_NAME, Study

DISJOINT_PARTS = ("predictor", "outcome", "tuning")


class CheckpointPin(BaseModel):
    commit: str | None = None  # of a hub model
    sha256: str | None = None  # of a folder
    context: int | None = None
    billions: float | None = None  # of parameters


class ScorerPin(CheckpointPin):
    processbench_f1: float | None = None
    processbench_splits: dict[str, float] = {}  # where the lock measured it
    processbench_rows: int = 0


class ModelPin(CheckpointPin):
    chats: bool = False  # it has a chat template
    thinks: bool = False  # which knows of a reasoning block

    def prompt_style(self, model: Model, benchmark: Benchmark) -> str:
        if model.prompt != "auto":
            return model.prompt
        asked = model.system or model.chat_template
        return "chat" if asked or (self.chats and benchmark.source != "arithmetic") else "few_shot"


class BenchmarkPin(BaseModel):
    commits: list[str]  # of its hub repositories; none for a file
    sha256: str  # of the questions and right answers in use
    parts: dict[str, list[str]]  # problem ids by role
    text_hashes: dict[str, str]  # by problem id


class Pins(BaseModel):
    models: dict[str, ModelPin]
    benchmarks: dict[str, BenchmarkPin]
    scorers: dict[str, ScorerPin] = {}
    code: dict[str, str]
    power: PowerResult | None = None

    def shared_problems(self) -> list[str]:
        """Problems whose text occurs in two of the parts that must be disjoint, in any benchmark."""
        seen: dict[str, tuple[str, str]] = {}
        shared = []
        for name, pin in sorted(self.benchmarks.items()):
            for part in DISJOINT_PARTS:
                for problem in pin.parts.get(part, ()):
                    other = seen.setdefault(pin.text_hashes.get(problem, problem), (name, part))
                    if other[1] != part:
                        shared.append(
                            f"{problem} is among {name}'s {part} problems and {other[0]}'s {other[1]} problems"
                        )
        return shared


@dataclass(frozen=True, slots=True)
class Lock:
    name: str
    hash: str
    plan: Plan
    pins: Pins
    time: str = ""

    @classmethod
    def from_entry(cls, entry: Entry) -> "Lock":
        """The hash is checked on the record as stored, so fields that a later release adds cannot change it."""
        where = f"{LEDGER_NAME}: entry {entry.index}"
        try:
            locked = entry.body["locked"]
            lock = cls(entry.plan, entry.body["hash"], Plan(**locked["plan"]), Pins(**locked["pins"]), entry.time)
            intact = canonical_digest(locked) == lock.hash
        except (KeyError, TypeError, ValueError, ValidationError) as error:
            raise IntegrityError(
                f"{where} holds no lock that this release can read. It is damaged or newer."
            ) from error
        if not intact:
            raise IntegrityError(f"{where} holds a plan that does not have the hash {lock.hash}.")
        return lock

    def prompt_style(self, model: str, dataset: str) -> str:
        return self.pins.models[model].prompt_style(self.plan.model(model), self.plan.benchmark(dataset))

    def problems(self, model: str, dataset: str, role: str) -> list[str]:
        return self.pins.benchmarks[dataset].parts.get(role, [])[: self.plan.model(model).max_problems]

    def relative_size(self, scorer: str, model: str) -> float | None:
        """What a token of the scorer costs in tokens of the model, if both sizes are known."""
        above, below = self.pins.scorers[scorer].billions, self.pins.models[model].billions
        return above / below if above and below else None


def require_lock(ledger: Ledger, name: str | None) -> tuple[Lock, PlanSource]:
    """The lock of a plan (by default the one locked last) and the plan's file, which must still match it."""
    study, locked = ledger.study, ledger.locked_plans()
    if name is None and not locked:
        raise IntegrityError("no plan is locked, so nothing was sampled. Lock one first: harness lock")
    name = name or locked[-1]
    if name not in locked:
        shown = PlanSource.read(study, name).document.shown_as
        raise IntegrityError(f"{shown} is not locked, so nothing was sampled. Lock it first: harness lock {name}")
    lock = Lock.from_entry(ledger.of(name, "lock")[0])
    return lock, matching_source(study, lock)


def matching_source(study: Study, lock: Lock) -> PlanSource:
    shown = study.relative(study.plan_path(lock.name))
    try:
        source = PlanSource.read(study, lock.name)
    except UsageError as error:
        raise IntegrityError(
            f"{shown} no longer matches its lock: {error}\nNothing was sampled. Restore it."
        ) from error
    if differences := source.differences(lock.plan):
        remedy = "Nothing was sampled. Restore the values, or lock the changed plan openly, under a new name."
        raise IntegrityError(
            "\n".join([f"{shown} no longer matches its lock", *(f"  {d}" for d in differences), remedy])
        )
    return source
