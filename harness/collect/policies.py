"""A locked model made ready to sample: its prompts as token ids, its settings and its engine."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from harness.errors import UsageError
from harness.lock.lock import Lock
from harness.lock.pins.checkpoints import pinned_checkpoint
from harness.plan.options import RunOptions
from harness.plan.subjects import Model
from sampling.benchmarks.protocol import Problem
from sampling.chains import Chains
from sampling.checkpoints import Checkpoint
from sampling.engines.catalogue import LocalEngine, installed_engine
from sampling.engines.protocol import Decoder, Engine, SamplingParams, Tokens
from sampling.engines.served_identity import find_served

if TYPE_CHECKING:
    from sampling.engines.server.listing import ServedModel

ProblemsByDataset = Mapping[str, Mapping[str, Problem]]


class Prompt(NamedTuple):
    """One problem as it is put to one model."""

    tokens: Tokens
    opening: str  # the start of the response that the prompt already holds
    question: str  # as a scorer reads it


@dataclass(frozen=True, slots=True)
class Policy:
    """All that is needed to sample from one model. Its engine is opened only when its turn comes."""

    prompts: Mapping[tuple[str, str], Prompt]  # by dataset and problem
    params: Mapping[str, SamplingParams]  # by dataset
    decoder: Decoder
    max_tokens: int
    context: int
    open_engine: Callable[[], Engine] | None  # None if no server in reach has this model

    def chains(self, dataset: str, problem: str, *, seed: int, budget: int) -> Chains:
        prompt = self.prompts[dataset, problem]
        return Chains(
            prompt=prompt.tokens,
            seed=seed,
            limit=min(self.max_tokens, self.context - len(prompt.tokens)),
            params=self.params[dataset],
            decoder=self.decoder,
            opening=prompt.opening,
            question=prompt.question,
            budget=budget,
        )


def real_policies(
    root: Path, lock: Lock, models: Sequence[Model], problems: ProblemsByDataset, options: RunOptions
) -> dict[str, Policy]:
    """Make real models ready to sample.

    All that can be checked of every model is checked now, so that the last one does not fail days into a run.
    """
    asked = options.engine_for(lock.plan)
    if not models:
        return {}
    engine = installed_engine(asked)
    served = []
    if engine == "server":
        from sampling.engines.server.listing import served_models

        if not options.servers:
            raise UsageError("say where the server is: --server http://localhost:8000")
        served = [model for url in options.servers for model in served_models(url)]

    policies = {}
    for model in models:
        if model.sampling.top_k == 1:  # only a lock of an earlier release can have it
            raise UsageError(f"{model.name} has `top_k: 1`, so all its chains would be the same. Amend that first.")
        checkpoint = pinned_checkpoint(root, model.source, lock.pins.models[model.name])
        policy = _real_policy(lock, model, checkpoint, problems)
        if engine == "server":
            opener = _server_opener(served, model, checkpoint, policy.context, options)
        else:
            opener = LocalEngine(
                name=engine,
                checkpoint=checkpoint,
                decoder=policy.decoder,
                dtype=lock.plan.dtype,
                context=policy.context,
                tensor_parallel=model.tensor_parallel,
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
    prompts: dict[tuple[str, str], Prompt] = {}
    params = {}
    for dataset, known in problems.items():
        if dataset not in model.benchmarks:
            continue
        templates = lock.plan.prompts(model.name, dataset)
        style = lock.prompt_style(model.name, dataset)
        encode: Callable[[str], tuple[Tokens, str]] = tokenizer.plain_prompt
        template = templates.few_shot
        stop = tuple(templates.stop)
        if style != "few_shot":
            encode = partial(
                tokenizer.chat_prompt, system=model.system, template=model.chat_template, think=style == "thinking"
            )
            template = templates.chat
            stop = ()
        for problem in known.values():
            tokens, opening = encode(template.replace("{question}", problem.question))
            prompts[dataset, problem.id] = Prompt(tokens, opening=opening, question=problem.question)
        settings = model.sampling.model_dump(exclude={"max_tokens"})
        params[dataset] = SamplingParams(**settings, stop=stop, stop_token_ids=tokenizer.end_tokens)

    dataset, problem_id = max(prompts, key=lambda key: len(prompts[key].tokens))
    longest = prompts[dataset, problem_id].tokens
    wanted = len(longest) + model.sampling.max_tokens
    context = min(wanted, lock.pins.models[model.name].context or wanted)
    if len(longest) >= context:
        raise UsageError(
            f"the prompt of {dataset} problem {problem_id} has {len(longest)} tokens and fills the context of "
            f"{model.name} ({context}). Nothing was sampled. Use a shorter prompt, other problems or another model."
        )
    return Policy(
        prompts=prompts,
        params=params,
        decoder=tokenizer,
        max_tokens=model.sampling.max_tokens,
        context=context,
        open_engine=None,
    )


def _server_opener(
    served: Sequence["ServedModel"], model: Model, checkpoint: Checkpoint, context: int, options: RunOptions
) -> Callable[[], Engine] | None:
    from sampling.engines.server.engine import ServerEngine

    match = find_served(served, checkpoint, [model.name, model.source])
    if match is None:
        return None
    if match.context is not None and match.context < context:
        raise UsageError(
            f"the server at {match.url} stops {model.name} at {match.context} tokens and would cut chains short "
            f"without a word. Restart it with {match.dialect.context_options(context)} or more."
        )
    return partial(
        ServerEngine,
        match,
        concurrency=options.concurrency,
        patience=options.patience,
        vocabulary=checkpoint.vocabulary(),
    )
