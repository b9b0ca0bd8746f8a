"""`harness power`: the chance of each verdict over a grid of designs."""

import os
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import asdict
from multiprocessing import get_context

import numpy as np
from rich.console import Console
from rich.progress import track
from scipy.special import expit

from estimators.components import LARGEST_R_HAT
from estimators.population import VarianceComponents
from harness.errors import UsageError
from harness.lock.power_result import PilotRecord, PowerResult, PowerRow, Rate, Smallest
from harness.plan.planning import Components
from harness.plan.schema import Plan
from harness.text import note
from harness.verdict.power.designs import GridPoint, design_key, grid, stated_components
from harness.verdict.power.pilots import FinishedPilot
from sampling.seeds import derive_seed


def compute_power(plan: Plan, pilot: FinishedPilot | None, replicates: int) -> PowerResult:
    """Simulate every design of the plan's grid, with the components of `pilot` or else those that the plan states."""
    if pilot is None:
        components = stated_components(plan.power.components)
        record = None
        warnings: list[str] = []
    else:
        components, record, warnings = _fitted(plan, pilot)
    rows = _simulate(plan, grid(plan), components, replicates)
    if plan.criteria.b and not plan.pairs():
        warnings.append("criterion b has no pair of an SFT and an RL variant, so it is certain to be NOT_TESTABLE")
    smallest = []
    for criterion, effect in dict.fromkeys((row.criterion, row.effect) for row in rows if row.effect):
        own = [row for row in rows if (row.criterion, row.effect) == (criterion, effect)]
        enough = [(row.models, row.problems) for row in own if row.verdicts["PASS"].rate >= plan.power.target]
        models, problems = min(enough, key=lambda size: (size[0] * size[1], size)) if enough else (None, None)
        smallest.append(Smallest(criterion=criterion, effect=effect, models=models, problems=problems))
    return PowerResult(
        design=design_key(plan, fitted=pilot is not None),
        replicates=replicates,
        target=plan.power.target,
        pilot=record,
        components=_in_a_plans_terms(components),
        rows=rows,
        smallest=smallest,
        warnings=warnings,
    )


def power_of_amended(plan: Plan, earlier: PowerResult) -> PowerResult:
    """Simulate an amended plan again, at its own size alone. A pilot's components enter by their medians."""
    stated = Components.model_construct(None, **earlier.components) if earlier.pilot else plan.power.components
    planned = [point for point in grid(plan) if point.planned]
    rows = _simulate(plan, planned, stated_components(stated), earlier.replicates)
    changed = {"rows": rows, "smallest": [], "components": stated.model_dump(), "target": plan.power.target}
    return earlier.model_copy(update=changed | {"design": design_key(plan, fitted=earlier.pilot is not None)})


def _fitted(plan: Plan, pilot: FinishedPilot) -> tuple[VarianceComponents, PilotRecord, list[str]]:
    simulated = pilot.lock.plan.simulated
    if simulated and not plan.simulated:
        raise UsageError(
            f"--from: {pilot.lock.name} is simulated, so it says nothing about real models. Use a real pilot."
        )
    note(f"fitting the variance components of {pilot.lock.name}; this takes a few minutes")
    fit, notes = pilot.fit(plan)
    if fit.components is None:
        raise UsageError(
            f"--from: {fit.warnings[0]}. Use other problems, or leave --from out to use `power.components`."
        )
    record = PilotRecord(
        plan=pilot.lock.name,
        lock=pilot.lock.hash,
        simulated=simulated,
        r_hat=fit.r_hat,
        divergences=fit.divergences,
        converged=not fit.divergences and fit.r_hat is not None and fit.r_hat <= LARGEST_R_HAT,
        measured=pilot.measurements(),
    )
    return fit.components, record, [*fit.warnings, *notes]


def _simulate(plan: Plan, points: list[GridPoint], components: VarianceComponents, replicates: int) -> list[PowerRow]:
    seed = derive_seed(plan.seed, "power")
    pool = ProcessPoolExecutor(mp_context=get_context("spawn"))
    before = os.environ.copy()
    try:
        os.environ["OMP_NUM_THREADS"] = "1"  # the matrices are tiny, and each core already has a process
        futures = [pool.submit(point.simulate, components, seed=seed, replicates=replicates) for point in points]
        finished = as_completed(futures)
        for future in track(finished, "simulating", len(futures), console=Console(stderr=True), transient=True):
            future.result()
    finally:
        os.environ.pop("OMP_NUM_THREADS")
        os.environ.update(before)
        pool.shutdown(wait=False, cancel_futures=True)
    return [
        PowerRow(
            criterion=point.criterion,
            models=point.models,
            problems=point.problems,
            effect=power.effect,
            planned=point.planned,
            verdicts={verdict.value: Rate(**asdict(rate)) for verdict, rate in power.verdicts.items()},
        )
        for point, future in zip(points, futures, strict=True)
        for power in future.result()
    ]


def _in_a_plans_terms(components: VarianceComponents) -> dict[str, float]:
    median = {name: float(np.median(value)) for name, value in asdict(components).items()}
    return {
        "v": float(expit(median["nu"])),
        "v_sd_model": median["sd_model"],
        "v_sd_benchmark": median["sd_dataset"],
        "v_sd_cell": median["sd_cell"],
        "pass_rate": float(expit(median["mu_mean"])),
        "pass_rate_sd_cell": median["mu_sd"],
        "pass_rate_sd_problem": median["tau"],
        "gain_sd_problem": median["sd_problem"],
    }
