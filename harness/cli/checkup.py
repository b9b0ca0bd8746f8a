"""The command that answers go or no-go."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from harness.cli.options import Concurrency, EngineName, Timeout, UnsafeNoSandbox
from harness.cli.output import AsJson, expected_failures, print_json, stdout_to_stderr
from harness.errors import UsageError
from sampling.engines.server.patience import WAIT_SECONDS


def checkup(
    model: Annotated[str, typer.Option(help="A hub id or a folder.")],
    benchmark: Annotated[
        str, typer.Option(help="arithmetic, math500, olympiadbench, aime, gpqa, livecodebench, gsm8k, or a file.")
    ],
    engine: EngineName = None,
    server: Annotated[str | None, typer.Option(metavar="URL", help="A vLLM, SGLang or llama.cpp server.")] = None,
    problems: Annotated[int, typer.Option(help="A larger number keeps what a smaller one sampled.")] = 30,
    seed: int = 0,
    revision: Annotated[str, typer.Option(help="Of a hub model.")] = "main",
    prompt: Annotated[
        Literal["auto", "few_shot", "chat", "thinking"], typer.Option(help="Give few_shot for a base model.")
    ] = "auto",
    system: Annotated[str, typer.Option(help="A system prompt.")] = "",
    temperature: Annotated[float | None, typer.Option(help="Default: 0.7, or 0.6 for a thinking model.")] = None,
    top_p: Annotated[float | None, typer.Option(help="Default: 1, or 0.95 for a thinking model.")] = None,
    max_tokens: Annotated[int | None, typer.Option(help="Default: 4096, or 32768 for a thinking model.")] = None,
    tensor_parallel: Annotated[int, typer.Option(help="GPUs for vLLM in process.")] = 1,
    checker: Annotated[
        Literal["math", "choice", "code", "integer"] | None, typer.Option(help="For your own file. Default: math.")
    ] = None,
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELD=HEADING", help="Your heading for question, answer, id, context, choices or public_tests."
        ),
    ] = None,
    path: Annotated[list[Path] | None, typer.Option(help="A local copy of a named benchmark; repeatable.")] = None,
    calibration: Annotated[
        Path | None, typer.Option(help="calibration.json of a study whose criterion a passed; forecasts the gain.")
    ] = None,
    out: Annotated[Path, typer.Option(help="Where rollouts, the result and the figure are kept.")] = Path("checkups"),
    concurrency: Concurrency = 64,
    wait: Annotated[int, typer.Option(min=0, metavar="SECONDS", help="How long to wait for a server.")] = WAIT_SECONDS,
    timeout: Timeout = None,
    unsafe_no_sandbox: UnsafeNoSandbox = False,
    as_json: AsJson = False,
) -> None:
    """Say whether guidance has room to help a model.

    It measures one model on one benchmark, needs no plan, and resumes.
    """
    with expected_failures(as_json, collects=True):
        from harness import api
        from harness.cli.screens.checkup import show

        if unpaired := [pair for pair in column or () if "=" not in pair]:
            raise UsageError(f"--column {unpaired[0]}: write FIELD=HEADING, such as question=Prompt.")
        with stdout_to_stderr():
            result = api.checkup(
                model,
                benchmark,
                engine=engine,
                server=server,
                problems=problems,
                seed=seed,
                revision=revision,
                prompt=prompt,
                system=system,
                temperature=temperature,
                top_p=top_p,
                max_tokens=max_tokens,
                tensor_parallel=tensor_parallel,
                checker=checker,
                columns=dict(pair.split("=", 1) for pair in column or ()),
                path=path or (),
                calibration=calibration,
                out=out,
                concurrency=concurrency,
                wait=wait,
                timeout=timeout,
                unsafe_no_sandbox=unsafe_no_sandbox,
            )
        if as_json:
            print_json(result.to_dict())
        else:
            show(result)
