"""A study's fitted predictor, and the gain that it forecasts from a checkup."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from estimators.forecast import COVERAGE_PERCENT, Predictor, forecast_gain
from harness.errors import UsageError
from harness.plan.fields import OneDepth
from harness.plan.schema import Plan
from harness.store.evidence.rows import ProfileRow

MOST_BYTES = 1_000_000


class Calibration(BaseModel):
    """The content of calibration.json, which a study writes when its criterion a passes."""

    model_config = ConfigDict(allow_inf_nan=False)

    format: Literal[1]
    plan: str
    lock: str
    simulated: bool
    outcome: str
    depth: OneDepth
    roots: int
    continuations: int
    problems: list[int]
    temperatures: list[float]
    benchmarks: dict[str, str]  # what each of the study's names stands for
    scorers: dict[str, float]  # ProcessBench F1, where PRMs were pooled
    predictor: Predictor

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        remedy = "Give reports/PLAN/calibration.json of a study in which criterion a passed."
        if not path.is_file() or path.stat().st_size > MOST_BYTES:
            raise UsageError(f"{path} is not a file of at most {MOST_BYTES:,} bytes. {remedy}")
        try:
            return cls.model_validate_json(path.read_text("utf-8-sig", "replace"))
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "the file"
            raise UsageError(
                f"{path} is no calibration that this release reads ({place}: {first['msg']}). {remedy}"
            ) from error

    def require_fit_for(self, plan: Plan) -> None:
        tree = plan.predictor
        if self.simulated != plan.simulated:
            study = "simulated" if self.simulated else "real"
            model = "real" if self.simulated else "simulated"
            raise UsageError(f"this calibration comes from a {study} study, so it cannot forecast a {model} model.")
        if (self.roots, self.continuations) != (tree.roots, tree.continuations):
            raise UsageError(
                f"this calibration was fitted on trees of R = {self.roots}, m = {self.continuations}, and a checkup "
                f"has R = {tree.roots}, m = {tree.continuations}. Use a study whose predictor is the checkup."
            )

    def forecast(self, plan: Plan, row: ProfileRow) -> list[dict[str, Any]]:
        """Forecast the gain from the checkup's row at the study's depth, once for each PRM that the study pooled."""
        benchmark = plan.benchmarks[0]
        temperature = plan.models[0].sampling.temperature
        same = [name for name, identity in self.benchmarks.items() if identity == benchmark.identity]
        dataset = same[0] if same else benchmark.identity
        cautions = []
        if row.problems not in self.problems:
            cautions.append(f"the study's checkups had {max(self.problems)} problems")
        if temperature not in self.temperatures:
            cautions.append(f"no model of the study ran at temperature {temperature:g}")
        difficulty = None if row.p is None else row.p * (1 - row.p)
        forecasts = []
        for scorer, f1 in self.scorers.items() or [(None, None)]:
            found = forecast_gain(
                self.predictor, dataset, v=row.v, difficulty=difficulty, length=row.length, processbench_f1=f1
            )
            forecasts.append(
                {
                    "study": self.plan,
                    "lock": self.lock,
                    "outcome": self.outcome,
                    "scorer": scorer,
                    "gain": found.gain,
                    "interval": list(found.interval) if found.interval else None,
                    "warnings": [*found.warnings, *cautions],
                    "level": COVERAGE_PERCENT / 100,
                }
            )
        return forecasts
