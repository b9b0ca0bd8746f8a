"""A plan's fields, their defaults, and the rules between them.

The defaults belong to `format: 1` and never change. A field added later must default to what plans did without it.
"""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from harness.errors import suggestion
from harness.plan.fields import (
    Alpha,
    Count,
    Depths,
    FieldError,
    Name,
    OneDepth,
    Replicates,
    Section,
    Seed,
    Sentence,
    SetOf,
    Share,
    inherit,
    require_distinct,
    shorthand_for,
)
from harness.plan.guidance import BASELINE, BestOfN, Method
from harness.plan.subjects import Benchmark, Model, Problems, Prompts, Sampling
from sampling.benchmarks.catalogue import SATURATION_CHECK
from sampling.depths import Depth

PLAN_FORMAT = 1
CHECKUP = {"checkup": True}  # as a validation context, it allows a plan with no criterion
QUARTER = Depth("percent", 25)
Test = Literal["bootstrap", "signflip", "steiger"]


class Screening(Section):
    criteria: SetOf[Literal["a", "c"]] = ["c"]  # noqa: RUF012
    chains: Replicates = 32
    min_pass_rate: float = Field(0.1, ge=0, le=1)
    max_pass_rate: float = Field(0.9, ge=0, le=1)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_pass_rate >= self.max_pass_rate:
            raise FieldError(("min_pass_rate",), "must be below max_pass_rate")
        return self


class Reference(Section):
    problems: Count = 30
    chains: Count = 4


class PredictorTree(Section):
    roots: Replicates = 4
    continuations: Replicates = 4
    depths: Depths = Field(default_factory=list)


class OracleTree(PredictorTree):
    roots: Replicates = 8
    continuations: Replicates = 8


class CriterionA(Section):
    depth: OneDepth = QUARTER
    benchmarks: SetOf[Name] = Field(default_factory=list)
    outcomes: SetOf[Name] = Field(default_factory=list)
    alpha: Alpha = 0.05
    min_error_reduction: Share = 0.10
    kill_tests: Annotated[SetOf[Test], Field(min_length=1)] = ["bootstrap", "steiger"]  # noqa: RUF012
    guard_tests: SetOf[Test] = ["signflip"]  # noqa: RUF012
    min_models: int = Field(6, ge=6, le=1000)
    consequence: Sentence = "Abandon the diagnostic-tool claim and reduce the paper to an atlas."


class CriterionC(Section):
    depth: OneDepth = QUARTER
    benchmarks: SetOf[Name] = Field(default_factory=list)
    max_ratio: float = Field(5.0, gt=1, le=100)
    alpha: Alpha = 0.05
    consequence: Sentence = "Report the single-stage bound as uninformative."


class Criteria(Section):
    a: CriterionA | None = None
    c: CriterionC | None = None

    @property
    def names(self) -> list[str]:
        return [name for name, criterion in self if criterion is not None]


class Simulation(Section):
    pass_rate: float = Field(0.4, ge=0.01, le=0.99)
    v: float = Field(0.2, ge=0.0001, le=0.99)
    v_spread: float = Field(1.0, ge=0, le=3)
    scorer_quality: float = Field(0.8, ge=0, le=1)


class Plan(Section):
    format: int = PLAN_FORMAT
    title: str = Field("", max_length=300)
    rationale: str = ""
    seed: Seed
    engine: Literal["auto", "vllm", "server", "transformers", "simulated"] = "auto"
    dtype: Literal["auto", "bfloat16", "float16", "float32"] = "auto"
    models: list[Annotated[Model, BeforeValidator(shorthand_for("source"))]] = Field(min_length=1, max_length=200)
    benchmarks: list[Annotated[Benchmark, BeforeValidator(shorthand_for("source"))]] = Field(
        min_length=1, max_length=50
    )
    sampling: Sampling = Sampling()
    problems: Problems = Problems()
    screening: Screening = Screening(criteria=[])
    reference: Reference = Reference()
    predictor: PredictorTree = PredictorTree()
    oracle: OracleTree = OracleTree()
    guidance: list[Method] = Field(default_factory=list, max_length=50)
    criteria: Criteria
    max_checker_failures: float = Field(0.05, ge=0, lt=1)
    bootstrap_draws: int = Field(2000, ge=200, le=100_000)
    problems_per_unit: Count = 8
    simulation: Simulation = Simulation()

    @property
    def simulated(self) -> bool:
        return self.engine == "simulated"

    def model(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)

    def benchmark(self, name: str) -> Benchmark:
        return next(benchmark for benchmark in self.benchmarks if benchmark.name == name)

    def cells(self, criterion: str | None = None) -> list[tuple[str, str]]:
        """All of them, or those on which a criterion is decided."""
        datasets = getattr(self.criteria, criterion).benchmarks if criterion else [b.name for b in self.benchmarks]
        return sorted((model.name, dataset) for model in self.models for dataset in datasets)

    def prompts(self, model: str, dataset: str) -> Prompts:
        return self.model(model).prompts.get(dataset, self.benchmark(dataset).prompts)

    def checker(self, dataset: str) -> str:
        return "integer" if self.simulated else self.benchmark(dataset).checker

    def votes(self, dataset: str) -> bool:
        """Programs cannot be pooled, so for code the pass rate stands in for majority vote."""
        return self.checker(dataset) != "code"

    def screens(self, role: str) -> bool:
        criterion = {"predictor": "a", "tuning": "a", "outcome": "a", "oracle": "c"}.get(role)
        return criterion in self.screening.criteria

    def problem_counts(self, benchmark: Benchmark) -> dict[str, int]:
        """By part, with 0 for those that the plan does not use."""
        a, counts = self.criteria.a, benchmark.problems
        guided = a is not None and benchmark.name in a.benchmarks
        return {
            "predictor": counts.predictor * (a is not None or not self.criteria.names),
            "outcome": counts.outcome * guided,
            "tuning": counts.tuning * guided,
            "oracle": counts.oracle * (self.criteria.c is not None),
        }

    def tree(self, role: str) -> PredictorTree:
        """A tree's settings, with the depth at which its criterion decides."""
        tree, criterion = (self.predictor, self.criteria.a) if role == "predictor" else (self.oracle, self.criteria.c)
        return tree.model_copy(update={"depths": sorted({*tree.depths, *([criterion.depth] if criterion else [])})})

    def canonical(self) -> dict[str, Any]:
        """Every value spelled out, with the lists whose order means nothing sorted by name."""
        content = self.model_dump(mode="json")
        for section in ("models", "benchmarks", "guidance"):
            content[section].sort(key=lambda entry: entry["name"])
        return content

    @model_validator(mode="before")
    @classmethod
    def _known_format(cls, value: Any) -> Any:
        if isinstance(value, dict) and str(value.get("format", PLAN_FORMAT)) != str(PLAN_FORMAT):
            raise FieldError(("format",), f"this release reads format {PLAN_FORMAT}. Upgrade guidance-headroom")
        return value

    @model_validator(mode="after")
    def _resolved(self, info: ValidationInfo) -> Self:
        for section in ("models", "benchmarks", "guidance"):
            require_distinct(section, [entry.name for entry in getattr(self, section)])
        for index, model in enumerate(self.models):
            model.sampling = inherit(model.sampling, self.sampling)
            self._require_benchmarks(("models", index, "prompts"), model.prompts)
            model.prompts = {name: inherit(own, self.benchmark(name).prompts) for name, own in model.prompts.items()}
        for benchmark in self.benchmarks:
            benchmark.problems = inherit(benchmark.problems, self.problems)
        if not self.criteria.names and info.context != CHECKUP:
            raise FieldError(("criteria",), "name at least one criterion, such as `a: {}`")
        self._choose_benchmarks()
        self._check_guidance()
        self._check_problem_counts()
        self._check_depths()
        return self

    def _require_benchmarks(self, place: tuple[str | int, ...], names: Iterable[str]) -> None:
        known = [benchmark.name for benchmark in self.benchmarks]
        for name in names:
            if name not in known:
                raise FieldError(
                    place, f"{name!r} is not the name of a benchmark of this plan; {suggestion(name, known)}"
                )

    def _choose_benchmarks(self) -> None:
        deciding = sorted(benchmark.name for benchmark in self.benchmarks if benchmark.source != SATURATION_CHECK)
        for name in self.criteria.names:
            criterion, place = getattr(self.criteria, name), ("criteria", name, "benchmarks")
            criterion.benchmarks = criterion.benchmarks or deciding or sorted(b.name for b in self.benchmarks)
            self._require_benchmarks(place, criterion.benchmarks)
            if name == "a" and not set(criterion.benchmarks) <= set(deciding):
                raise FieldError(place, "GSM8K is a saturation check and cannot be used in criterion a. Use others")
        if self.criteria.a and self.criteria.a.depth.unit == "percent per problem":
            raise FieldError(("criteria", "a", "depth"), "must be one depth for the whole cell, such as 25%")

    def _check_guidance(self) -> None:
        names = [method.name for method in self.guidance]
        for index, method in enumerate(self.guidance):
            if method.name == BASELINE or "@" in method.name:
                raise FieldError(("guidance", index, "name"), f"a method's name may not be {BASELINE!r} or contain @")
            if isinstance(method, BestOfN) and not self.simulated:
                raise FieldError(("guidance", index), "the simulated scorer needs `engine: simulated`. Use agreement")
        if (a := self.criteria.a) is None:
            return
        if not names:
            raise FieldError(("guidance",), "criterion a predicts a method's gain. List one, such as `- agreement`")
        if not a.outcomes and len(names) > 1:
            raise FieldError(("criteria", "a", "outcomes"), f"name the primary outcome, one of: {', '.join(names)}")
        a.outcomes = a.outcomes or names
        for outcome in a.outcomes:
            if outcome not in names:
                raise FieldError(("criteria", "a", "outcomes"), f"{outcome!r} is not in guidance: {', '.join(names)}")

    def _check_problem_counts(self) -> None:
        needed = {"oracle": "criterion c"} if self.criteria.c else {}
        if self.criteria.a:
            needed |= {"predictor": "criterion a", "outcome": "criterion a"}
            if tuned := [method.name for method in self.guidance if len(method.candidates()) > 1]:
                needed["tuning"] = f"choosing among the settings of {tuned[0]}"
        for index, benchmark in enumerate(self.benchmarks):
            for part, user in needed.items():
                criterion = getattr(self.criteria, "c" if part == "oracle" else "a")
                if benchmark.name in criterion.benchmarks and not getattr(benchmark.problems, part):
                    owner = ("benchmarks", index) if getattr(self.problems, part) else ()
                    raise FieldError((*owner, "problems", part), f"is 0, but {user} needs {part} problems")

    def _check_depths(self) -> None:
        limit = min(model.sampling.max_tokens for model in self.models)
        lists: dict[tuple[str | int, ...], list[Depth]] = {
            ("predictor", "depths"): self.predictor.depths,
            ("oracle", "depths"): self.oracle.depths,
            **{("criteria", name, "depth"): [getattr(self.criteria, name).depth] for name in self.criteria.names},
            **{("guidance", index, "depths"): getattr(m, "depths", []) for index, m in enumerate(self.guidance)},
        }
        for place, depths in lists.items():
            for depth in depths:
                if depth.unit == "tokens" and depth.amount >= limit:
                    raise FieldError(place, f"{depth} is not below max_tokens ({limit}), so nothing could follow it")
