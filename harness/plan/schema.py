"""A plan's fields and their defaults, and what follows from them.

The defaults belong to `format: 1` and never change. A field added later must default to what plans did without it.
"""

from itertools import combinations
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from harness.plan.budget import Budget
from harness.plan.criteria import QUARTER, Criteria
from harness.plan.fields import (
    Count,
    Depths,
    FieldError,
    Replicates,
    Section,
    Seed,
    SetOf,
    TokenBudget,
    shorthand_for,
)
from harness.plan.guidance import OF_THE_BENCHMARK, AnyMethod, Headroom, Method, Scorer
from harness.plan.planning import Cost, Pilot, Power
from harness.plan.resolution import resolve
from harness.plan.subjects import REGIMES, STEP_RULES, Benchmark, Model, Problems, Prompts, Sampling
from sampling.benchmarks.catalogue import SATURATION_CHECK
from sampling.depths import Depth
from sampling.steps import SEGMENTATIONS

PLAN_FORMAT = 1
CHECKUP = {"checkup": True}  # as a validation context, it allows a plan with no criterion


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


class Simulation(Section):
    pass_rate: float = Field(0.4, ge=0.01, le=0.99)
    v: float = Field(0.2, ge=0.0001, le=0.99)
    v_spread: float = Field(1.0, ge=0, le=3)
    pass_rate_spread: float = Field(0.3, ge=0, le=3)
    rl_delay: float = Field(0.0, ge=-5, le=5)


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
    scorers: list[Annotated[Scorer, BeforeValidator(shorthand_for("source"))]] = Field(
        default_factory=list, max_length=10
    )
    guidance: list[Method] = Field(default_factory=list, max_length=50)
    token_budget: TokenBudget = Budget()
    baseline_limit: float = Field(8, ge=1, le=100)
    headroom: Headroom | None = None
    criteria: Criteria
    max_checker_failures: float = Field(0.05, ge=0, lt=1)
    bootstrap_draws: int = Field(2000, ge=200, le=100_000)
    problems_per_unit: Count = 8
    simulation: Simulation = Simulation()
    pilot: Pilot | None = None
    power: Power = Power()
    cost: Cost = Cost()

    @property
    def simulated(self) -> bool:
        return self.engine == "simulated"

    def model(self, name: str) -> Model:
        return next(model for model in self.models if model.name == name)

    def benchmark(self, name: str) -> Benchmark:
        return next(benchmark for benchmark in self.benchmarks if benchmark.name == name)

    def scorer(self, name: str) -> Scorer:
        return next(scorer for scorer in self.scorers if scorer.name == name)

    @property
    def methods(self) -> list[AnyMethod]:
        """In an order that does not depend on how the plan lists them."""
        return sorted(self.guidance, key=lambda method: method.name)

    def cells(self, criterion: str | None = None) -> list[tuple[str, str]]:
        """All of them, or those on which a criterion is decided."""
        datasets = getattr(self.criteria, criterion).benchmarks if criterion else [b.name for b in self.benchmarks]
        return sorted((model.name, each) for model in self.models for each in datasets if each in model.benchmarks)

    @property
    def deciding_benchmarks(self) -> list[str]:
        """All but the saturation check, unless that is the only one."""
        names = sorted(benchmark.name for benchmark in self.benchmarks)
        return [name for name in names if self.benchmark(name).source != SATURATION_CHECK] or names

    @property
    def families(self) -> set[str]:
        return {model.family for model in self.models}

    def by_family(self) -> list[Model]:
        return sorted(self.models, key=lambda model: (model.family, REGIMES.index(model.regime), model.name))

    def pairs(self) -> list[tuple[Model, Model]]:
        """Each SFT variant with each RL variant of its base."""
        variants = combinations(self.by_family(), 2)
        return [(a, b) for a, b in variants if a.base == b.base and (a.regime, b.regime) == ("sft", "rl")]

    def matches(self, model: str, dataset: str) -> bool:
        """Whether the cell's oracle problems get screening chains on which to match it with a relative."""
        base, b = self.model(model).base, self.criteria.b
        relatives = sum(each.base == base and dataset in each.benchmarks for each in self.models)
        return bool(b and base) and relatives > 1 and (model, dataset) in self.cells("b")

    def budget(self, model: str, dataset: str) -> Budget:
        return self.model(model).token_budgets.get(dataset, self.token_budget)

    def segmentation(self, dataset: str) -> str:
        """A simulated chain has lines, whatever the benchmark."""
        own = self.benchmark(dataset).segmentation
        return "newline" if self.simulated and own in SEGMENTATIONS else own

    def scorer_steps(self, dataset: str, rule: str = OF_THE_BENCHMARK) -> str:
        """The rule that splits a text for a PRM, which cannot read windows of the policy's tokens."""
        rule = self.segmentation(dataset) if rule == OF_THE_BENCHMARK else rule
        return rule if rule in SEGMENTATIONS else STEP_RULES[self.checker(dataset)]

    @property
    def tunes(self) -> bool:
        """Whether there is a setting or a best method to choose, and problems to choose it on."""
        choice = sum(len(method.candidates()) for method in self.guidance) > 1
        used = [self.benchmark(name) for name in self.criteria.a.benchmarks] if self.criteria.a else []
        return choice and bool(used) and all(self.benchmark(each.tune_on).problems.tuning for each in used)

    def prompts(self, model: str, dataset: str) -> Prompts:
        return self.model(model).prompts.get(dataset, self.benchmark(dataset).prompts)

    def checker(self, dataset: str) -> str:
        return "integer" if self.simulated else self.benchmark(dataset).checker

    def votes(self, dataset: str) -> bool:
        """Programs cannot be pooled, so for code the pass rate stands in for majority vote."""
        return self.checker(dataset) != "code"

    def screens(self, role: str) -> bool:
        criterion = {"predictor": "a", "tuning": "a", "outcome": "a", "oracle": "c", "headroom": "c"}.get(role)
        return criterion in self.screening.criteria

    def problem_counts(self, benchmark: Benchmark) -> dict[str, int]:
        """By part, with 0 for those that the plan does not use."""
        a, counts = self.criteria.a, benchmark.problems
        guided = a is not None and benchmark.name in a.benchmarks
        return {
            "predictor": counts.predictor * bool(a or self.pilot or not self.criteria.names),
            "outcome": counts.outcome * guided,
            "tuning": counts.tuning * (guided and self.tunes and benchmark.tune_on == benchmark.name),
            "oracle": counts.oracle * bool(self.criteria.b or self.criteria.c or self.headroom or self.pilot),
            "headroom": min(counts.headroom, counts.oracle) * (self.headroom is not None),
        }

    def deciding_depth(self, role: str) -> Depth:
        """Where a tree is read when one depth must stand for it."""
        deciders = [self.criteria.a] if role == "predictor" else [self.criteria.b, self.criteria.c]
        return next((criterion.depth for criterion in deciders if criterion), QUARTER)

    def tree(self, role: str) -> PredictorTree:
        """A tree's settings, with the depths at which it is read."""
        tree, depths = self.predictor if role == "predictor" else self.oracle, {self.deciding_depth(role)}
        if role == "oracle":
            depths |= {self.criteria.c.depth} if self.criteria.c else set()
            depths |= {self.deciding_depth("predictor")} if self.pilot else set()
        return tree.model_copy(update={"depths": sorted({*tree.depths, *depths})})

    def canonical(self) -> dict[str, Any]:
        """Every value spelled out, with the lists whose order means nothing sorted by name."""
        content = self.model_dump(mode="json", exclude_none=True)
        for section in ("models", "benchmarks", "scorers", "guidance"):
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
        if not self.criteria.names and info.context != CHECKUP:
            raise FieldError(("criteria",), "name at least one criterion, such as `a: {}`")
        resolve(self)
        return self
