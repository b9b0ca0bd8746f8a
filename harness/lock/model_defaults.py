"""The prompt and the sampling that suit a model where none is stated. Plans and the checkup both use these."""

from collections.abc import Mapping
from typing import Any

from harness.lock.lock import Lock, ModelPin
from harness.plan.resolution import check_depths
from harness.plan.schema import Plan
from harness.plan.subjects import CHAT_TOKENS, Benchmark, Model, Sampling

_THINKING = {"temperature": 0.6, "top_p": 0.95, "max_tokens": 32_768}
_TOKENS_PER_SUM = 16
_FEWEST_SUMS = 3
_CHOSEN_SINCE = 11  # the correction; a plan that was locked before it keeps the defaults in its lock


def usual_sampling(plan: Plan, model: Model, pinned: ModelPin) -> dict[str, Any]:
    """Choose the sampling settings that suit the model's kind of prompt."""
    styles = {name: pinned.prompt_style(model, plan.benchmark(name)) for name in model.benchmarks}
    thinks = "thinking" in styles.values() or ("chat" in styles.values() and pinned.thinks)
    if thinks or (plan.simulated and plan.simulation.long_chains):
        return dict(_THINKING)
    limit = max(_token_limit(plan.benchmark(name), style) for name, style in styles.items())
    return Sampling(max_tokens=limit).model_dump(include=set(_THINKING))


def with_model_defaults(plan: Plan, pins: Mapping[str, ModelPin], locked: Lock | None = None) -> Plan:
    """Return a plan in which each model has the prompt and the sampling that the file leaves to be chosen.

    A model with no pin is left as it is. Raises FieldError if a depth does not lie below a chosen token limit.
    """
    earlier = locked.plan if locked and locked.versions[0].revision < _CHOSEN_SINCE else None
    plan = plan.model_copy(deep=True)
    chosen = []
    for model in (model for model in plan.models if model.name in pins):
        if as_locked := _unchanged(model, earlier):
            usual = as_locked.sampling.model_dump()
        else:
            if model.prompt == "auto" and model.regime == "base" and not (model.system or model.chat_template):
                model.prompt = "few_shot"  # many a base model ships a chat template that it was never trained on
            usual = usual_sampling(plan, model, pins[model.name])
        model.sampling = _filled(model.sampling, usual)
        chosen.append(usual)
    if earlier:
        plan.sampling = _filled(plan.sampling, earlier.sampling.model_dump())
    elif chosen:
        shared = {name: value for name, value in chosen[0].items() if all(each[name] == value for each in chosen)}
        plan.sampling = _filled(plan.sampling, shared)
    check_depths(plan)
    return plan


def _token_limit(benchmark: Benchmark, style: str) -> int:
    if benchmark.source == "arithmetic" and style == "few_shot":
        return _TOKENS_PER_SUM * (max(benchmark.steps, _FEWEST_SUMS) + 1)
    return CHAT_TOKENS


def _unchanged(model: Model, earlier: Plan | None) -> Model | None:
    """Return the same model as an earlier plan has it, unless it is prompted otherwise or its name is another's now."""
    telling = {"name", "source", "prompt"}
    own = model.model_dump(mode="json", include=telling)
    models = earlier.models if earlier else []
    return next((other for other in models if other.model_dump(mode="json", include=telling) == own), None)


def _filled(stated: Sampling, usual: Mapping[str, Any]) -> Sampling:
    unstated = (_THINKING.keys() & usual.keys()) - stated.model_fields_set
    return stated.model_copy(update={name: usual[name] for name in unstated})
