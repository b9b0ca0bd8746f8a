"""A locked model made ready to sample: its prompts as token ids, its settings and its engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from harness.errors import UsageError
from harness.lock.lock import Lock
from harness.lock.pins.checkpoints import pinned_checkpoint
from harness.plan.options import RunOptions
from harness.plan.schema import Plan
from harness.plan.subjects import Model
from sampling.benchmarks.protocol import Problem
from sampling.chains import Chains
from sampling.checkpoints import Checkpoint
from sampling.engines.catalogue import LocalEngine, installed_engine
from sampling.engines.protocol import Decoder, Engine, SamplingParams, Tokens
from sampling.engines.simulated import (
    END,
    PROMPT_TOKENS,
    CellTraits,
    SimulatedDecoder,
    SimulatedEngine,
    draw_traits,
    question_of,
)
from sampling.seeds import derive_seed

if TYPE_CHECKING:
    from sampling.engines.vllm_server import ServedModel

ProblemsByDataset = Mapping[str, Mapping[str, Problem]]


@dataclass(frozen=True, slots=True)
class Policy:
    prompts: Mapping[tuple[str, str], tuple[Tokens, str]]  # by dataset and problem, with the response's opening
    params: Mapping[str, SamplingParams]  # by dataset
    decoder: Decoder
    max_tokens: int
    context: int
    open_engine: Callable[[], Engine] | None  # None if no server in reach has this model

    def chains(self, dataset: str, problem: Problem, seed: int, budget: int) -> Chains:
        prompt, opening = self.prompts[dataset, problem.id]
        limit = min(self.max_tokens, self.context - len(prompt))
        question = question_of(prompt) if isinstance(self.decoder, SimulatedDecoder) else problem.question
        return Chains(prompt, seed, limit, self.params[dataset], self.decoder, opening, question, budget)


def simulated_traits(plan: Plan, model: str, dataset: str) -> CellTraits:
    spec, settings = plan.model(model), plan.simulation.model_dump()
    delay = settings.pop("rl_delay") * (spec.regime == "rl")
    return draw_traits(plan.seed, spec.family, model, dataset, delay=delay, **settings)


def simulated_policy(plan: Plan, model: str, problems: ProblemsByDataset) -> Policy:
    prompts = {}
    for dataset, known in problems.items():
        traits = simulated_traits(plan, model, dataset)
        for problem in known.values():
            seed = derive_seed(plan.seed, "simulation", "problem", dataset, problem.id)
            prompts[dataset, problem.id] = traits.prompt(int(problem.gold), seed), ""
    limit, params = (
        plan.model(model).sampling.max_tokens,
        dict.fromkeys(problems, SamplingParams(stop_token_ids=(END,))),
    )
    return Policy(prompts, params, SimulatedDecoder(), limit, limit + PROMPT_TOKENS, SimulatedEngine)


def prepare_policies(
    root: Path, lock: Lock, models: Sequence[Model], problems: ProblemsByDataset, options: RunOptions, prms: int
) -> dict[str, Policy]:
    """Check all that can be checked of every model, so that the last one does not fail days into a run.

    `prms` is how many PRMs are loaded on this machine.
    """
    plan, engine = lock.plan, options.engine_for(lock.plan)
    if plan.simulated or not models:
        return {model.name: simulated_policy(plan, model.name, problems) for model in models}
    engine, served = installed_engine(engine), []
    if engine == "server":
        from sampling.engines.vllm_server import served_models

        if not options.servers:
            raise UsageError("say where the server is: --server http://localhost:8000")
        served = [model for url in options.servers for model in served_models(url)]

    policies = {}
    for model in models:
        checkpoint = pinned_checkpoint(root, model.source, lock.pins.models[model.name])
        policy = _real_policy(lock, model, checkpoint, problems)
        if engine == "server":
            opener = _server_opener(served, model, checkpoint, policy.context, options)
        else:
            opener = LocalEngine(
                engine,
                checkpoint,
                policy.decoder,
                plan.dtype,
                policy.context,
                model.tensor_parallel,
                options.policy_memory(prms),
            )
        policies[model.name] = replace(policy, open_engine=opener)
    if not (options.ray or any(policy.open_engine for policy in policies.values())):  # an actor sees one model
        raise UsageError(
            f"the server has {', '.join(model.root for model in served) or 'no model'}, but the models left to sample "
            f"are {', '.join(model.source for model in models)}. Serve one of those and run again."
        )
    return policies


def _real_policy(lock: Lock, model: Model, checkpoint: Checkpoint, problems: ProblemsByDataset) -> Policy:
    from sampling.tokenizer import Tokenizer

    tokenizer = Tokenizer(checkpoint)
    prompts: dict[tuple[str, str], tuple[Tokens, str]] = {}
    params = {}
    for dataset, known in problems.items():
        if dataset not in model.benchmarks:
            continue
        templates, style = lock.plan.prompts(model.name, dataset), lock.prompt_style(model.name, dataset)
        encode: Callable[[str], tuple[Tokens, str]] = tokenizer.plain_prompt
        template, stop = templates.few_shot, tuple(templates.stop)
        if style != "few_shot":
            encode = partial(
                tokenizer.chat_prompt, system=model.system, template=model.chat_template, think=style == "thinking"
            )
            template, stop = templates.chat, ()
        prompts |= {(dataset, p.id): encode(template.replace("{question}", p.question)) for p in known.values()}
        settings = model.sampling.model_dump(exclude={"max_tokens"})
        params[dataset] = SamplingParams(**settings, stop=stop, stop_token_ids=tokenizer.end_tokens)

    (dataset, problem), (longest, _) = max(prompts.items(), key=lambda item: len(item[1][0]))
    wanted = len(longest) + model.sampling.max_tokens
    context = min(wanted, lock.pins.models[model.name].context or wanted)
    if len(longest) >= context:
        raise UsageError(
            f"the prompt of {dataset} problem {problem} has {len(longest)} tokens and fills the context of "
            f"{model.name} ({context}). Nothing was sampled. Use a shorter prompt, other problems or another model."
        )
    return Policy(prompts, params, tokenizer, model.sampling.max_tokens, context, None)


def _server_opener(
    served: Sequence["ServedModel"], model: Model, checkpoint: Checkpoint, context: int, options: RunOptions
) -> Callable[[], Engine] | None:
    from sampling.engines.vllm_server import ServerEngine

    match = next((each for each in served if each.is_one_of({model.name, model.source, checkpoint.location})), None)
    if match is None:
        return None
    if match.context is not None and match.context < context:
        raise UsageError(
            f"the server at {match.url} stops {model.name} at {match.context} tokens and would cut chains short "
            f"without a word. Restart it with --max-model-len {context} or more."
        )
    return partial(ServerEngine, match, concurrency=options.concurrency, wait=options.wait, timeout=options.timeout)
