"""The kill criteria of a plan."""

from typing import Annotated, Literal

from pydantic import Field

from harness.plan.fields import Alpha, Name, OneDepth, Section, Sentence, SetOf, Share
from sampling.depths import Depth

QUARTER = Depth("percent", 25)
Test = Literal["bootstrap", "signflip", "steiger"]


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
