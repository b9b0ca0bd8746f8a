"""Turning a plan's names into fixed things, and finding those same things again for a run."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from harness.benchmarks import copy_warnings, hub_commits, load_problems
from harness.errors import IntegrityError, UsageError
from harness.files import canonical_digest, content_digest
from harness.options import RunOptions
from harness.plan.checkpoints import SIMULATED_BILLIONS, pin_checkpoint
from harness.plan.code import code_digests
from harness.plan.fields import FieldError, T
from harness.plan.lock import DISJOINT_PARTS, BenchmarkPin, ModelPin, Pins
from harness.plan.schema import Plan
from harness.plan.subjects import Benchmark, Model
from harness.scorers import pin_scorer
from harness.text import note
from sampling.benchmarks.catalogue import is_gsm8k
from sampling.benchmarks.protocol import Problem
from sampling.checkers.catalogue import open_checker
from sampling.errors import SetupError
from sampling.seeds import derive_seed


def pin(root: Path, plan: Plan, options: RunOptions) -> Pins:
    """Relative paths start at `root`. Raises FieldError for the entry that cannot be pinned."""
    benchmarks, models = {}, {}
    for index, benchmark in enumerate(plan.benchmarks):
        with _blaming("benchmarks", index):
            commits = hub_commits(benchmark)
            problems = load_problems(root, benchmark, commits)
            if plan.criteria.a and benchmark.name in plan.criteria.a.benchmarks and is_gsm8k(problems):
                raise SetupError(
                    "holds GSM8K, which is a saturation check and cannot be used in criterion a. "
                    "Give it as `{source: gsm8k, path: FILE}`"
                )
            for warning in copy_warnings(benchmark, problems):
                note(f"warning: {warning}")
            benchmarks[benchmark.name] = pin_benchmark(plan, benchmark, problems, commits)
    owners: dict[object, str] = {}
    for index, model in enumerate(plan.models):
        with _blaming("models", index, "source"):
            found = models[model.name] = simulated_pin(model) if plan.simulated else pin_model(root, model)
        owner = owners.setdefault(found.sha256 or found.commit or model.source, model.name)
        if owner != model.name:
            message = f"is the same checkpoint as {owner}, so leaving one out would not hold it out. Remove one"
            raise FieldError(("models", index), message)
    scorers = {}
    for index, scorer in enumerate(plan.scorers):
        with _blaming("scorers", index):
            scorers[scorer.name] = pin_scorer(root, plan, scorer, options)
    pins = Pins(models=models, benchmarks=benchmarks, scorers=scorers, code=code_digests())
    if shared := pins.shared_problems():
        raise FieldError(("benchmarks",), f"{shared[0]}. Use benchmarks that have no problem in common")
    return pins


def simulated_pin(model: Model) -> ModelPin:
    return ModelPin(billions=model.billions or SIMULATED_BILLIONS)


def pin_model(root: Path, model: Model) -> ModelPin:
    checkpoint, pinned = pin_checkpoint(root, model)
    template = model.chat_template or checkpoint.chat_template()
    if not template and (model.prompt in ("chat", "thinking") or model.system):
        raise SetupError(f"{model.source} has no chat template. Give it a `chat_template`, or `prompt: few_shot`.")
    return ModelPin(**pinned.model_dump(), chats=bool(template), thinks="<think>" in template)


def split_problems(plan: Plan, benchmark: Benchmark, order: list[T]) -> dict[str, list[T]]:
    """Criteria b and c may use any problem."""
    counts = plan.problem_counts(benchmark)
    disjoint = sum(counts[part] for part in DISJOINT_PARTS)
    if max(disjoint, counts["oracle"]) > len(order):
        asked = " + ".join(f"{counts[part]} {part}" for part in DISJOINT_PARTS)
        asked = f"{asked}, all different" if disjoint > len(order) else f"{counts['oracle']} for the oracle"
        raise SetupError(f"has {len(order)} distinct problems, but the plan asks for {asked}. Lower `problems`")

    parts, start = {}, 0
    for part in DISJOINT_PARTS:
        parts[part] = order[start : start + counts[part]]
        start += counts[part]
    # Outcome problems first, so that H and the realised gains can be paired.
    parts["oracle"] = (order[counts["predictor"] :] + order[: counts["predictor"]])[: counts["oracle"]]
    parts["headroom"] = parts["oracle"][: counts["headroom"]]
    parts["reference"] = (parts["predictor"] or parts["oracle"])[: plan.reference.problems]
    return parts


def pin_benchmark(plan: Plan, benchmark: Benchmark, problems: Sequence[Problem], commits: list[str]) -> BenchmarkPin:
    """Split once, by the seed alone and so alike for all models."""
    order = sorted(problems, key=lambda problem: (derive_seed(plan.seed, "split", problem.text_hash), problem.id))
    parts = split_problems(plan, benchmark, order)
    used = list({problem.id: problem for part in parts.values() for problem in part}.values())
    _check_golds(benchmark, used)
    return BenchmarkPin(
        commits=commits,
        sha256=_content_digest(used),
        parts={part: [problem.id for problem in problems] for part, problems in parts.items()},
        text_hashes={problem.id: problem.text_hash for problem in used},
    )


def pinned_problems(root: Path, benchmark: Benchmark, pinned: BenchmarkPin) -> dict[str, Problem]:
    problems = {p.id: p for p in load_problems(root, benchmark, pinned.commits) if p.id in pinned.text_hashes}
    if _content_digest(problems.values()) != pinned.sha256:
        raise IntegrityError(
            f"the problems of {benchmark.name} have changed since the lock. Nothing was sampled. Restore "
            f"{', '.join(benchmark.path) or benchmark.source}."
        )
    return problems


@contextmanager
def _blaming(*place: str | int) -> Iterator[None]:
    try:
        yield
    except (SetupError, UsageError) as error:
        raise FieldError(place, str(error)) from error


def _check_golds(benchmark: Benchmark, problems: Sequence[Problem]) -> None:
    if benchmark.checker == "math" and problems and all(re.fullmatch(r"\(?[A-J]\)?", p.gold) for p in problems):
        raise SetupError("every answer is a letter, which the math checker would misread. Set the checker to choice")
    with closing(open_checker(benchmark.checker, unsafe_no_sandbox=True)) as checker:  # it runs nothing here
        for problem in problems:
            try:
                checker.validate_gold(problem.full_gold())
            except ValueError as error:
                raise SetupError(
                    f"problem {problem.id} does not suit the {benchmark.checker} checker: {error}"
                ) from error


def _content_digest(problems: Iterable[Problem]) -> str:
    return canonical_digest(
        {
            p.id: [content_digest(text.encode(errors="replace")) for text in (p.question, p.gold, p.public)]
            for p in problems
        }
    )
