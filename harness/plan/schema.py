"""A whole plan, and what follows from its fields."""

from itertools import combinations
from typing import Any, Self

from pydantic import ValidationInfo, model_validator

from harness.plan.budget import Budget
from harness.plan.criteria import QUARTER
from harness.plan.fields import (
    FieldError,
)
from harness.plan.guidance import OF_THE_BENCHMARK
from harness.plan.resolution import resolve
from harness.plan.sections import PLAN_FORMAT, PlanFields, PredictorTree
from harness.plan.subjects import REGIMES, STEP_RULES, Benchmark, Model, Prompts
from sampling.depths import Depth
from sampling.steps import SEGMENTATIONS

CHECKUP = {"checkup": True}  # as a validation context, it allows a plan with no criterion


class Plan(PlanFields):
    """A valid plan, with every value that one field takes from another filled in."""

    def cells(self, criterion: str | None = None) -> list[tuple[str, str]]:
        """All of them, or those on which a criterion is decided."""
        datasets = getattr(self.criteria, criterion).benchmarks if criterion else [b.name for b in self.benchmarks]
        return sorted((model.name, each) for model in self.models for each in datasets if each in model.benchmarks)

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
