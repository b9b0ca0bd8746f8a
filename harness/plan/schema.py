"""A plan's fields, their defaults, and the rules between them.

The defaults belong to `format: 1` and never change. A field added later must default to what plans did without it.
"""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, field_validator, model_validator

from harness.plan.fields import (
    Alpha,
    Count,
    Depths,
    FieldError,
    Name,
    OneDepth,
    ProblemCount,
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
from sampling.benchmarks.arithmetic import CHAT_PROMPT, FEW_SHOT_STOP, Arithmetic
from sampling.depths import Depth

PLAN_FORMAT = 1
QUARTER = Depth("percent", 25)
Test = Literal["bootstrap", "signflip", "steiger"]


class Sampling(Section):
    temperature: float = Field(0.7, gt=0, le=2)
    top_p: float = Field(1.0, gt=0, le=1)
    top_k: int = Field(0, ge=0, le=1_000_000)
    min_p: float = Field(0.0, ge=0, lt=1)
    repetition_penalty: float = Field(1.0, gt=0, le=2)
    max_tokens: int = Field(2048, ge=2, le=1_000_000)


class Model(Section):
    source: str = Field(min_length=1, max_length=1000)
    name: Name = ""
    revision: Name = "main"
    prompt: Literal["few_shot", "chat"] = "few_shot"
    tensor_parallel: Count = 1
    sampling: Sampling = Sampling()

    @model_validator(mode="after")
    def _named(self) -> Self:
        self.name = self.name or PurePath(self.source).name or self.source
        return self

    @field_serializer("source")
    def _without_absolute_path(self, source: str) -> str:
        """A lock is published, so it names no place on this machine. The folder's content is pinned instead."""
        return f".../{PurePath(source).name}" if PurePath(source).is_absolute() or source.startswith("~") else source


class Problems(Section):
    predictor: ProblemCount = 30
    tuning: ProblemCount = 0
    outcome: ProblemCount = 100
    oracle: ProblemCount = 100


class Prompts(Section):
    chat: str = CHAT_PROMPT
    few_shot: str = ""
    stop: SetOf[Annotated[str, Field(min_length=1, max_length=100)]] = list(FEW_SHOT_STOP)  # noqa: RUF012

    @field_validator("chat", "few_shot")
    @classmethod
    def _holds_the_question(cls, prompt: str) -> str:
        if prompt and "{question}" not in prompt:
            raise ValueError("must contain {question}")
        return prompt

    @field_validator("stop")
    @classmethod
    def _within_vllm_limit(cls, stop: list[str]) -> list[str]:
        if len(stop) > 4:
            raise ValueError("vLLM takes at most 4 stop strings")
        return stop


class Benchmark(Section):
    source: Literal["arithmetic"]
    name: Name = ""
    steps: int = Field(3, ge=1, le=50)
    problems: Problems = Problems()
    prompts: Prompts = Prompts()

    @model_validator(mode="after")
    def _resolved(self) -> Self:
        self.name = self.name or self.source
        self.prompts.chat = self.prompts.chat or CHAT_PROMPT
        self.prompts.few_shot = self.prompts.few_shot or Arithmetic(self.steps).few_shot_prompt()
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
    outcomes: SetOf[Name] = Field(default_factory=list)
    alpha: Alpha = 0.05
    min_error_reduction: Share = 0.10
    kill_tests: Annotated[SetOf[Test], Field(min_length=1)] = ["bootstrap", "steiger"]  # noqa: RUF012
    guard_tests: SetOf[Test] = ["signflip"]  # noqa: RUF012
    min_models: int = Field(6, ge=6, le=1000)
    consequence: Sentence = "Abandon the diagnostic-tool claim and reduce the paper to an atlas."


class CriterionC(Section):
    depth: OneDepth = QUARTER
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
    reference: Reference = Reference()
    predictor: PredictorTree = PredictorTree()
    oracle: OracleTree = OracleTree()
    guidance: list[Method] = Field(default_factory=list, max_length=50)
    criteria: Criteria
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

    def cells(self) -> list[tuple[str, str]]:
        return sorted((model.name, benchmark.name) for model in self.models for benchmark in self.benchmarks)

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
    def _resolved(self) -> Self:
        for section in ("models", "benchmarks", "guidance"):
            require_distinct(section, [entry.name for entry in getattr(self, section)])
        for model in self.models:
            model.sampling = inherit(model.sampling, self.sampling)
        for benchmark in self.benchmarks:
            benchmark.problems = inherit(benchmark.problems, self.problems)
        if not self.criteria.names:
            raise FieldError(("criteria",), "name at least one criterion, such as `a: {}`")
        self._check_guidance()
        self._check_problem_counts()
        self._check_depths()
        return self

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
                if not getattr(benchmark.problems, part):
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
