"""The digest that names a checkup's folder. It is frozen, so that every later release finds the same rollouts."""

from collections.abc import Sequence
from typing import Any

from harness.files import canonical_digest, content_digest
from harness.lock.keys import key_fields
from harness.lock.lock import ModelPin
from harness.plan.schema import Plan
from sampling.benchmarks.protocol import Problem

_USED = ("seed", "engine", "dtype", "sampling", "reference", "predictor", "problems_per_unit", "simulation")

# The digest also covers the sections that a checkup never reads. They stand here, so that their defaults may change.
_UNUSED: dict[str, Any] = {
    "format": 1,
    "title": "",
    "rationale": "",
    "screening": {"criteria": [], "chains": 32, "min_pass_rate": 0.1, "max_pass_rate": 0.9},
    "oracle": {"roots": 8, "continuations": 8, "depths": []},
    "scorers": [],
    "guidance": [],
    "token_budget": "none",
    "baseline_limit": 8,
    "headroom": None,
    "criteria": {"a": None, "b": None, "c": None},
    "max_checker_failures": 0.05,
    "bootstrap_draws": 2000,
    "pilot": None,
    "power": {
        "components": {
            "v": 0.2,
            "v_sd_model": 0.5,
            "v_sd_benchmark": 0.3,
            "v_sd_cell": 0.3,
            "pass_rate": 0.5,
            "pass_rate_sd_cell": 0.7,
            "pass_rate_sd_problem": 1.3,
            "gain_sd_problem": 0.35,
        },
        "slopes": [0.15, 0.3],
        "gain_sd_model": 0.01,
        "gain_sd_cell": 0.01,
        "deltas": [-0.1],
        "delta_sd": 0.04,
        "rl_pass_rate_shift": 0,
        "models": [],
        "problems": [],
        "target": 0.8,
        "replicates": 1000,
    },
    "cost": {
        "chain_tokens": None,
        "tokens_per_second": None,
        "gpu_hours": None,
        "gpus": 1,
        "scorer_tokens_per_second": None,
        "step_tokens": 40,
        "length_spread": 0.5,
    },
}


def checkup_digest(plan: Plan, model_pin: ModelPin, problems: Sequence[Problem], loaded: str | None) -> str:
    """Hash what is measured. The number of problems is left out, so that a larger checkup adds to a smaller one.

    `loaded` is what a server says that it loaded, if that is not simply the model as named.
    """
    settings = _UNUSED | key_fields(plan, only=_USED)
    settings["models"] = [key_fields(plan.models[0])]
    settings["benchmarks"] = [key_fields(plan.benchmarks[0], without=["problems"])]
    if loaded:
        settings["loaded"] = loaded
    return canonical_digest([settings, key_fields(model_pin), sorted(map(_text_digests, problems))])


def _text_digests(problem: Problem) -> list[str]:
    """One for each of a problem's texts, since a benchmark's tests can fill gigabytes."""
    texts = (problem.id, problem.question, problem.gold, problem.public)
    return [content_digest(text.encode(errors="surrogatepass")) for text in texts]
