"""The guidance methods of a plan. A setting that lists several values is tuned on tuning problems."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from harness.errors import suggestion
from harness.plan.fields import Count, Depths, FieldError, Name, Replicates, Section, SetOf, shorthand_for
from sampling.depths import Depth

BASELINE = "baseline"


@dataclass(frozen=True, slots=True)
class Candidate:
    """One setting of a method."""

    arm: str
    keep: int = 1


class AgreementSearch(Section):
    method: Literal["agreement"]
    name: Name = ""
    roots: Replicates = 4
    probes: Replicates = 4
    keep: Annotated[SetOf[Count], Field(min_length=1)] = [2]  # noqa: RUF012
    depths: Annotated[Depths, Field(min_length=1)] = [Depth("percent", 25)]  # noqa: RUF012

    @model_validator(mode="after")
    def _resolved(self) -> Self:
        self.name = self.name or self.method
        if len({depth.unit for depth in self.depths}) > 1:
            raise FieldError(("depths",), "a search needs its depths in order, so give them all in one unit")
        if max(self.keep) > self.roots:
            raise FieldError(("keep",), f"cannot keep {max(self.keep)} of {self.roots} roots")
        if len(self.keep) > 1 and len(self.depths) == 1:
            raise FieldError(("keep",), "the last depth always keeps one, so tuning `keep` needs two depths or more")
        return self

    def candidates(self) -> list[Candidate]:
        return [Candidate(f"{self.name}@keep={keep}", keep) for keep in self.keep]


class BestOfN(Section):
    method: Literal["best_of_n"]
    name: Name = ""
    scorer: Literal["simulated"] = "simulated"
    n: Replicates = 8

    @model_validator(mode="after")
    def _resolved(self) -> Self:
        self.name = self.name or self.method
        return self

    def candidates(self) -> list[Candidate]:
        return [Candidate(self.name)]


METHODS = ("agreement", "best_of_n")


def _known_method(value: Any) -> Any:
    value = shorthand_for("method")(value)
    if isinstance(value, dict) and value.get("method") not in METHODS:
        raise FieldError(("method",), f"not a known method; {suggestion(str(value.get('method')), METHODS)}")
    return value


Method = Annotated[AgreementSearch | BestOfN, Field(discriminator="method"), BeforeValidator(_known_method)]
