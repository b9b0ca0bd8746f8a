"""`harness run --rehearse`: a plan's copy for the simulated engine, locked in a scratch study of its own."""

import json
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock

from harness.collect.claims import only_run
from harness.collect.cost.dry_run import provisional_lock
from harness.files import canonical_digest, write_atomically
from harness.lock.locking import lock_plan
from harness.lock.pins.code import code_digests
from harness.plan.guidance import OF_THE_BENCHMARK
from harness.plan.options import RunOptions
from harness.plan.schema import Plan
from harness.plan.source import PlanSource
from harness.plan.study import LEDGER_HEADER, Study, check_plan_name
from harness.plan.subjects import Benchmark, Model
from harness.text import note
from sampling.benchmarks.catalogue import SATURATION_CHECK
from sampling.depths import Depth
from sampling.seeds import derive_seed
from sampling.steps import SEGMENTATIONS

# A simulated chain has 4 to 12 steps of 4 tokens, and a few tokens after them.
_STEP_TOKENS = 4
_MEAN_TOKENS = 35
_MOST_TOKENS = 64
_LINE_RULES = [OF_THE_BENCHMARK, "newline"]  # the two that find its steps
_PROBLEMS_PER_UNIT = 50  # with smaller units, files cost more time than simulated chains do


def prepare_rehearsal(study: Study, name: str) -> Path:
    """Lock a simulated copy of a plan in a scratch study, and return the copy's path.

    An earlier rehearsal is carried on if it had the same copy and code, and replaced if not.
    """
    check_plan_name(name)
    source = PlanSource.read(study, name)
    pins = provisional_lock(source).pins  # it refuses a benchmark that has too few problems
    copy = _simulated_copy(source.plan)
    header = f"# A rehearsal's copy, made for code {canonical_digest(code_digests())[:12]}. Edit the original.\n"
    content = (header + yaml.safe_dump(copy, sort_keys=False, default_flow_style=None, width=120)).encode()

    # No plan's name starts with a dot, and pytest does not collect such a folder.
    scratch = Study(study.runs(f".rehearsal-{name}"))
    path = scratch.plan_path(name)
    scratch.root.parent.mkdir(exist_ok=True)
    with FileLock(f"{scratch.root}.lock"):  # the shards of one rehearsal start together
        resumed = path.is_file() and path.read_bytes() == content
        if not resumed:
            with only_run(scratch, name):
                path.unlink(missing_ok=True)
                shutil.rmtree(scratch.root)
            for index, benchmark in enumerate(source.plan.benchmarks):
                count = benchmark.kind.size or len(pins.benchmarks[benchmark.name].text_hashes)
                _write_stand_ins(scratch.root, index, count)
            write_atomically(scratch.ledger_path, LEDGER_HEADER.encode())
            write_atomically(path, content)
        lock_plan(scratch, name, RunOptions())
    note(
        f"SIMULATED: {'carrying on the' if resumed else 'a'} rehearsal of {source.document.shown_as}. Its copy is "
        f"locked in {study.relative(scratch.root)}, and this study's own lockfile and reports stay as they are."
    )
    return path


def _simulated_copy(plan: Plan) -> dict[str, Any]:
    """Copy a plan for the simulated engine.

    It has another seed, or rehearsing a simulated plan would show that plan's own outcomes.
    """
    copy = plan.model_dump(mode="json", exclude_none=True, exclude={"cost"})
    copy |= {"title": f"Rehearsal: {plan.title or 'untitled'}"[:300], "engine": "simulated"}
    copy["seed"] = str(derive_seed(plan.seed, "rehearsal"))
    copy["benchmarks"] = [_benchmark(each, index) for index, each in enumerate(plan.benchmarks)]
    for entry, model in zip(copy["models"], plan.models, strict=True):
        entry |= {"source": model.source, "tensor_parallel": 1, "prompts": {}, "cost": {}}
    if not plan.simulated:
        copy["problems_per_unit"] = max(plan.problems_per_unit, _PROBLEMS_PER_UNIT)
        _shorten(copy, plan)
    return copy


def _benchmark(benchmark: Benchmark, index: int) -> dict[str, Any]:
    kept = benchmark.model_dump(mode="json", include={"name", "problems", "tune_on", "segmentation"})
    if benchmark.source == SATURATION_CHECK:  # which the analyses know by its source
        return kept | {"source": SATURATION_CHECK, "path": _stand_in_file(index)}
    return kept | {"source": _stand_in_file(index), "checker": "integer"}


def _stand_in_file(index: int) -> str:
    return f"problems/{index}.jsonl"


def _write_stand_ins(root: Path, index: int, count: int) -> None:
    """Write made-up problems. The simulated policy never reads a question, so they only have to differ."""
    rows = ({"question": f"Problem {each} of benchmark {index}", "answer": str(each)} for each in range(max(count, 1)))
    write_atomically(root / _stand_in_file(index), "".join(f"{json.dumps(row)}\n" for row in rows).encode())


def _shorten(copy: dict[str, Any], plan: Plan) -> None:
    """Restate for a simulated chain all that the plan gives in tokens or steps. Shares and budgets in chains hold."""
    sections = [copy["predictor"], copy["oracle"], copy.get("headroom", {}), *copy["guidance"]]
    lists = [section for section in sections if "depths" in section]
    criteria = copy["criteria"].values()
    written = [depth for section in lists for depth in section["depths"]]
    written += [criterion["depth"] for criterion in criteria]
    short = _short_depths(written)
    for section in lists:
        section["depths"] = [str(depth) for depth in sorted({short[each] for each in section["depths"]})]
    for criterion in criteria:
        criterion["depth"] = str(short[criterion["depth"]])
    for method in copy["guidance"]:
        if "segmentation" in method:
            method["segmentation"] = _LINE_RULES[: len(method["segmentation"])]
        if "steps_per_round" in method:
            method["steps_per_round"] = 1
    for benchmark in copy["benchmarks"]:
        benchmark["segmentation"] = _short_rule(benchmark["segmentation"])
    limit = max([_MOST_TOKENS, *(int(depth.amount) + 1 for depth in short.values() if depth.unit == "tokens")])
    for entry, model in zip(copy["models"], plan.models, strict=True):
        entry["sampling"]["max_tokens"] = limit
        entry["token_budgets"] = {name: _short_budget(plan, model, name) for name in model.benchmarks}


def _short_depths(written: Iterable[str]) -> dict[str, Depth]:
    """Map each depth to one that a simulated chain reaches.

    The smallest depth in tokens falls after the first step, the next after the second, and so on; steps likewise.
    """
    depths = {text: Depth.parse(text) for text in written}

    def short(depth: Depth) -> Depth:
        rank = len({each.amount for each in depths.values() if each.unit == depth.unit and each.amount <= depth.amount})
        if depth.unit == "tokens":
            return Depth("tokens", rank * _STEP_TOKENS)
        if depth.relative:
            return depth
        return Depth("steps", rank, _short_rule(depth.rule) if depth.rule else depth.rule)

    return {text: short(depth) for text, depth in depths.items()}


def _short_rule(rule: str) -> str:
    return "newline" if rule in SEGMENTATIONS else f"{_STEP_TOKENS} tokens"


def _short_budget(plan: Plan, model: Model, dataset: str) -> str:
    """Restate a budget in tokens so that it buys as many simulated chains as real ones, and always one."""
    budget = plan.budget(model.name, dataset)
    if budget.unit != "tokens":
        return str(budget)
    stated = model.cost.chain_tokens or plan.cost.chain_tokens
    limit = model.sampling.max_tokens
    length = min(limit, stated * plan.benchmark(dataset).relative_length) if stated else limit
    return f"{max(_MOST_TOKENS, round(budget.amount * min(1, _MEAN_TOKENS / length)))} tokens"
