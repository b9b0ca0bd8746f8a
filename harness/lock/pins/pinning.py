"""Turning a plan's names into fixed things, and finding those same things again for a run."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path

from harness.errors import IntegrityError, UsageError
from harness.files import canonical_digest, content_digest
from harness.lock.lock import DISJOINT_PARTS, BenchmarkPin, Lock, ModelPin, Pins, gold_hash
from harness.lock.pins.checkpoints import SIMULATED_BILLIONS, pin_checkpoint
from harness.lock.pins.code import code_digests
from harness.lock.pins.scorers import pin_scorer
from harness.plan.fields import FieldError, Section
from harness.plan.guidance import Scorer
from harness.plan.inputs.benchmarks import copy_warnings, hub_commits, load_problems
from harness.plan.options import RunOptions
from harness.plan.schema import Plan
from harness.plan.subjects import Benchmark, Model
from harness.text import note
from sampling.benchmarks.catalogue import is_gsm8k
from sampling.benchmarks.protocol import Problem
from sampling.checkers.catalogue import open_checker
from sampling.errors import SetupError
from sampling.seeds import derive_seed


def pin(root: Path, plan: Plan, options: RunOptions, locked: Lock | None = None) -> Pins:
    """Relative paths start at `root`. Raises FieldError for the entry that cannot be pinned.

    In an amendment of `locked`, a branch keeps its commit and a problem its part.
    """
    before, pinned = (locked.plan, locked.pins) if locked else (plan, Pins(models={}, benchmarks={}, code={}))
    benchmarks, models = {}, {}
    for index, benchmark in enumerate(plan.benchmarks):
        with _blaming("benchmarks", index):
            own = pinned.benchmarks.get(benchmark.name)
            kept = own and _alike(benchmark, before.benchmark(benchmark.name), "source", "revision", "path")
            commits = own.commits if own and kept else hub_commits(benchmark)
            problems = load_problems(root, benchmark, commits)
            if plan.criteria.a and benchmark.name in plan.criteria.a.benchmarks and is_gsm8k(problems):
                raise SetupError(
                    "holds GSM8K, which is a saturation check and cannot be used in criterion a. "
                    "Give it as `{source: gsm8k, path: FILE}`"
                )
            for warning in copy_warnings(benchmark, problems):
                note(f"warning: {warning}")
            history = [
                each for v in (locked.versions if locked else ()) if (each := v.pins.benchmarks.get(benchmark.name))
            ]
            benchmarks[benchmark.name] = pin_benchmark(plan, benchmark, problems, commits, history)
    owners: dict[object, str] = {}
    for index, model in enumerate(plan.models):
        with _blaming("models", index, "source"):
            commit = model.name in pinned.models and pinned.models[model.name].commit
            if commit and _alike(model, before.model(model.name), "source", "revision"):
                model = model.model_copy(update={"revision": commit})
            found = models[model.name] = simulated_pin(model) if plan.simulated else pin_model(root, model)
        owner = owners.setdefault(found.sha256 or found.commit or model.source, model.name)
        if owner != model.name:
            message = f"is the same checkpoint as {owner}, so leaving one out would not hold it out. Remove one"
            raise FieldError(("models", index), message)
    scorers = {}
    for index, scorer in enumerate(plan.scorers):
        with _blaming("scorers", index):
            earlier = pinned.scorers.get(scorer.name)
            if earlier and earlier.commit and _alike(scorer, before.scorer(scorer.name), "source", "revision"):
                scorer = scorer.model_copy(update={"revision": earlier.commit})
            same = earlier and _alike(plan.scorer(scorer.name), before.scorer(scorer.name), *Scorer.model_fields)
            scorers[scorer.name] = pin_scorer(root, plan, scorer, options, earlier if same else None)
    code = locked.pins.code if locked else code_digests()
    pins = Pins(models=models, benchmarks=benchmarks, scorers=scorers, code=code)
    if shared := pins.shared_problems():
        raise FieldError(("benchmarks",), f"{shared[0]}. Use benchmarks that have no problem in common")
    return pins


def _alike(one: Section, other: Section, *fields: str) -> bool:
    return one.model_dump(mode="json", include=set(fields)) == other.model_dump(mode="json", include=set(fields))


def simulated_pin(model: Model) -> ModelPin:
    return ModelPin(billions=model.billions or SIMULATED_BILLIONS)


def pin_model(root: Path, model: Model) -> ModelPin:
    checkpoint, pinned = pin_checkpoint(root, model)
    template = model.chat_template or checkpoint.chat_template()
    if not template and (model.prompt in ("chat", "thinking") or model.system):
        raise SetupError(f"{model.source} has no chat template. Give it a `chat_template`, or `prompt: few_shot`.")
    return ModelPin(**pinned.model_dump(), chats=bool(template), thinks="<think>" in template)


def split_problems(
    plan: Plan, benchmark: Benchmark, order: list[str], history: Sequence[Mapping[str, list[str]]] = ()
) -> dict[str, list[str]]:
    """Problem ids by part. `history` has the parts of earlier versions, and no problem ever changes sides."""
    counts, known = plan.problem_counts(benchmark), set(order)
    had = {
        part: [each for parts in history for each in parts.get(part, ()) if each in known]
        for part in (*counts, "reference")
    }
    taken = {problem for part in DISJOINT_PARTS for problem in had[part]}
    free, parts = (problem for problem in order if problem not in taken), dict[str, list[str]]()

    def first(part: str, count: int, others: Iterable[str]) -> list[str]:
        return list(dict.fromkeys([*had[part], *others]))[:count]

    for part in DISJOINT_PARTS:
        parts[part] = first(part, counts[part], islice(free, max(0, counts[part] - len(set(had[part])))))
    # Criteria b and c may use any problem: outcome problems first, so that H and the realised gains can be paired.
    last = set(parts["predictor"])
    parts["oracle"] = first("oracle", counts["oracle"], [*parts["outcome"], *sorted(order, key=last.__contains__)])
    parts["headroom"] = parts["oracle"][: counts["headroom"]]
    sources = parts["predictor"] or parts["oracle"]
    parts["reference"] = first(
        "reference", min(plan.reference.problems, max(len(sources), len(set(had["reference"])))), sources
    )
    if short := [part for part in counts if len(parts[part]) < counts[part]]:
        asked = " + ".join(f"{counts[part]} {part}" for part in DISJOINT_PARTS) + ", all different"
        asked = asked if short[0] in DISJOINT_PARTS else f"{counts['oracle']} for the oracle"
        asked += " and none moved from another part" * bool(history and short[0] in DISJOINT_PARTS)
        raise SetupError(f"has {len(order)} distinct problems, but the plan asks for {asked}. Lower `problems`")
    return parts


def pin_benchmark(
    plan: Plan,
    benchmark: Benchmark,
    problems: Sequence[Problem],
    commits: list[str],
    history: Sequence[BenchmarkPin] = (),
) -> BenchmarkPin:
    """Split once, by the seed alone and so alike for all models."""
    order = sorted(problems, key=lambda problem: (derive_seed(plan.seed, "split", problem.text_hash), problem.id))
    by_id, by_text = {problem.id: problem for problem in order}, {problem.text_hash: problem.id for problem in order}
    earlier = [  # a problem is known by its text, or by its id if its text was mended
        {part: [by_text.get(each.text_hashes[name], name) for name in names] for part, names in each.parts.items()}
        for each in history
    ]
    parts = split_problems(plan, benchmark, list(by_id), earlier)
    used = [by_id[name] for name in dict.fromkeys(name for part in parts.values() for name in part)]
    _check_golds(benchmark, used)
    return BenchmarkPin(
        commits=commits,
        sha256=_content_digest(used),
        parts=parts,
        text_hashes={problem.id: problem.text_hash for problem in used},
        contents={
            p.id: (
                content_digest((p.question + p.public).encode(errors="replace"))[:12],
                gold_hash(p.id, as_posed(plan, p).gold),
            )
            for p in used
        },
    )


def as_posed(plan: Plan, problem: Problem) -> Problem:
    """The simulated policy answers with a number, whatever the question."""
    if not plan.simulated:
        return problem
    is_number = problem.gold.isdecimal() and len(problem.gold) < 9
    return Problem(
        problem.id, problem.question, str(int(problem.gold) if is_number else derive_seed(problem.id) % 1000)
    )


def pinned_problems(root: Path, benchmark: Benchmark, pinned: BenchmarkPin) -> dict[str, Problem]:
    problems = {p.id: p for p in load_problems(root, benchmark, pinned.commits) if p.id in pinned.text_hashes}
    if _content_digest(problems.values()) != pinned.sha256:
        raise IntegrityError(
            f"the problems of {benchmark.name} have changed since the lock. Nothing was sampled. Restore "
            f"{', '.join(benchmark.path) or benchmark.source}. If you mended it, or a correction changed how it is "
            'read, record that: harness amend --reason "..."'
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
