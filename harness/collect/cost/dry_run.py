"""The cost of what is left of a plan. An unlocked plan needs no network: made-up ids stand in for its problems."""

from typing import Any

from harness.collect.cost.estimate import estimate_cost
from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import BenchmarkPin, Lock, Pins, ScorerPin
from harness.lock.matching import require_lock
from harness.lock.pins.checkpoints import SIMULATED_BILLIONS
from harness.lock.pins.pinning import simulated_pin, split_problems
from harness.lock.power_result import Measurements, read_power
from harness.lock.units import planned_units, roles_of
from harness.plan.source import PlanSource
from harness.plan.study import Study
from harness.store.layout import Layout
from sampling.errors import SetupError


def dry_run(
    study: Study,
    name: str,
    criterion: str | None = None,
    measured: Measurements | None = None,
    *,
    changed: bool = False,
) -> dict[str, Any]:
    """By default, lengths and speeds are those of the pilot in the plan's power result, if it has one.

    A locked plan that has `changed`, and so awaits an amendment, is taken as it stands in its file.
    """
    ledger = Ledger.read(study)
    locked = name in ledger.locked_plans() and not changed
    lock = require_lock(ledger, name)[0] if locked else provisional_lock(PlanSource.read(study, name))
    if measured is None:
        power = lock.pins.power if locked else read_power(study, name)
        measured = power.measured if power else Measurements()
    roles, store = roles_of(lock.plan, criterion), Layout(study, lock)
    units = [unit for unit in planned_units(lock) if unit.role in roles]
    left = [unit for unit in units if not locked or not store.has(unit)]
    cost = estimate_cost(lock, units, measured)
    remaining = cost if len(left) == len(units) else estimate_cost(lock, left, measured)
    about = {"plan": name, "locked": locked, "simulated": lock.plan.simulated}
    return about | cost | {"left": {key: remaining[key] for key in ("units", "tokens", "gpu_hours")}}


def provisional_lock(source: PlanSource) -> Lock:
    """Where a size is not stated, a PRM is taken to be as large as the model that it scores."""
    plan, benchmarks = source.plan, {}
    for index, benchmark in enumerate(plan.benchmarks):
        size = benchmark.kind.size or sum(plan.problem_counts(benchmark).values())
        try:
            parts = split_problems(plan, benchmark, [f"{benchmark.name} {number}" for number in range(size)])
        except SetupError as error:
            raise source.refusal(("benchmarks", index), str(error)) from error
        names = {name: name for part in parts.values() for name in part}
        benchmarks[benchmark.name] = BenchmarkPin(
            commits=[], sha256="", parts=parts, text_hashes=names, contents={name: (name, "") for name in names}
        )
    pins = Pins(
        models={model.name: simulated_pin(model) for model in plan.models},
        scorers={scorer.name: ScorerPin(billions=scorer.billions or SIMULATED_BILLIONS) for scorer in plan.scorers},
        benchmarks=benchmarks,
        code={"checker": ""},
    )
    return Lock(source.name, "", plan, pins)
