"""Turning a plan's names into fixed things, and finding those same things again for a run."""

from collections.abc import Iterable
from pathlib import Path

from harness.errors import IntegrityError
from harness.files import canonical_digest
from harness.plan.code import code_digests
from harness.plan.lock import DISJOINT_PARTS, BenchmarkPin, Lock, ModelPin, Pins
from harness.plan.schema import Benchmark, Model, Plan
from harness.plan.source import PlanSource
from harness.study import Study
from sampling.benchmarks.arithmetic import Arithmetic
from sampling.benchmarks.protocol import Problem
from sampling.checkpoints import Checkpoint, folder_digest, hub_commit
from sampling.errors import SetupError
from sampling.seeds import derive_seed


def pin(study: Study, source: PlanSource) -> Pins:
    plan = source.plan
    benchmarks: dict[str, BenchmarkPin] = {}
    for index, benchmark in enumerate(plan.benchmarks):
        try:
            benchmarks[benchmark.name] = _pin_benchmark(plan, benchmark)
        except SetupError as error:
            raise source.refusal(("benchmarks", index), str(error)) from error
    models: dict[str, ModelPin] = {}
    owners: dict[object, str] = {}
    for index, model in enumerate(plan.models):
        try:
            found = models[model.name] = ModelPin() if plan.simulated else _pin_model(study, model)
        except SetupError as error:
            raise source.refusal(("models", index, "source"), str(error)) from error
        owner = owners.setdefault(found.sha256 or found.commit or model.source, model.name)
        if owner != model.name:
            message = f"is the same checkpoint as {owner}, so leaving one out would not hold it out. Remove one"
            raise source.refusal(("models", index), message)
    pins = Pins(models=models, benchmarks=benchmarks, code=code_digests())
    if shared := pins.shared_problems():
        raise source.refusal(("benchmarks",), f"{shared[0]}. Use benchmarks that have no problem in common")
    return pins


def pinned_checkpoint(study: Study, model: Model, pinned: ModelPin) -> Checkpoint:
    """`model` comes from the plan's file, since a lock holds no absolute path."""
    if pinned.commit:
        return Checkpoint(model.source, pinned.commit)
    folder = _folder(study, model)
    if (found := folder_digest(folder)) != pinned.sha256:
        raise IntegrityError(
            f"the files of {model.name} in {folder} have changed since the lock "
            f"(locked {pinned.sha256}, now {found}).\nNothing was sampled. Restore them."
        )
    return Checkpoint(str(folder))


def pinned_problems(lock: Lock, dataset: str) -> dict[str, Problem]:
    pinned = lock.pins.benchmarks[dataset]
    problems = {p.id: p for p in _all_problems(lock.plan.benchmark(dataset)) if p.id in pinned.text_hashes}
    if _content_digest(problems.values()) != pinned.sha256:
        raise IntegrityError(
            f"the problems of {dataset} have changed since the lock. Nothing was sampled. Restore them."
        )
    return problems


def _folder(study: Study, model: Model) -> Path:
    return (study.root / Path(model.source).expanduser()).resolve()


def _pin_model(study: Study, model: Model) -> ModelPin:
    folder = _folder(study, model)
    if folder.is_dir():
        return ModelPin(sha256=folder_digest(folder), context=Checkpoint(str(folder)).context())
    commit = hub_commit(model.source, model.revision)
    return ModelPin(commit=commit, context=Checkpoint(model.source, commit).context())


def _all_problems(benchmark: Benchmark) -> list[Problem]:
    return Arithmetic(benchmark.steps).problems()


def _pin_benchmark(plan: Plan, benchmark: Benchmark) -> BenchmarkPin:
    """Split once, by the seed alone and so alike for all models. Criterion c may use any problem."""
    distinct = {problem.text_hash: problem for problem in reversed(_all_problems(benchmark))}
    order = sorted(distinct.values(), key=lambda p: (derive_seed(plan.seed, "split", benchmark.name, p.id), p.id))
    counts = benchmark.problems.model_dump()
    counts |= ({} if plan.criteria.a else dict.fromkeys(DISJOINT_PARTS, 0)) | ({} if plan.criteria.c else {"oracle": 0})
    disjoint = sum(counts[part] for part in DISJOINT_PARTS)
    if max(disjoint, counts["oracle"]) > len(order):
        asked = " + ".join(f"{counts[part]} {part}" for part in DISJOINT_PARTS)
        asked = f"{asked}, all different" if disjoint > len(order) else f"{counts['oracle']} for the oracle"
        raise SetupError(f"has {len(order)} distinct problems, but the plan asks for {asked}. Lower `problems`")

    parts, start = {"oracle": order[: counts["oracle"]]}, 0
    for part in DISJOINT_PARTS:
        parts[part] = order[start : start + counts[part]]
        start += counts[part]
    parts["reference"] = (parts["predictor"] or parts["oracle"])[: plan.reference.problems]
    used = order[: max(disjoint, counts["oracle"])]
    return BenchmarkPin(
        sha256=_content_digest(used),
        parts={part: [problem.id for problem in problems] for part, problems in parts.items()},
        text_hashes={problem.id: problem.text_hash for problem in used},
    )


def _content_digest(problems: Iterable[Problem]) -> str:
    return canonical_digest({problem.id: [problem.question, problem.gold] for problem in problems})
