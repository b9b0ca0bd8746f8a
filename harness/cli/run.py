"""`harness run`."""

import shlex
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from harness.cli.options import (
    Concurrency,
    EngineName,
    LockedPlan,
    PrmDevice,
    PrmEngine,
    PrmMemory,
    Servers,
    Tsa,
    TsaRoot,
    UnsafeNoSandbox,
)
from harness.cli.output import AsJson, expected_failures, from_here, print_json, stdout_to_stderr
from harness.cli.planning import show_cost
from harness.cli.plans import locked_name, locked_plan, unlocked_plan
from harness.cli.stamping import try_stamp
from harness.errors import Exit, UsageError
from harness.plan.study import Study, locate_plan
from harness.text import plural

_NOT_REPEATED = ("plan", "as_json", "rehearse")


class RunCommand(TyperCommand):
    """Lets --ray stand without its address, which typer has no way to say."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_address = [not (word.startswith("-") or _names_a_plan(word)) for word in [*args[1:], "-"]]
        words = zip(args, is_address, strict=False)
        return super().parse_args(ctx, ["--ray=local" if w == "--ray" and not given else w for w, given in words])


def _names_a_plan(word: str) -> bool:
    with suppress(UsageError):
        study, name = locate_plan(word)
        return name in study.plan_names()
    return False


def run(
    context: typer.Context,
    plan: LockedPlan = None,
    criterion: Annotated[Literal["a", "b", "c"] | None, typer.Option(help="Default: the whole plan.")] = None,
    dry: Annotated[bool, typer.Option("--dry-run", help="Show tokens, disk and GPU-hours. Needs no lock.")] = False,
    rehearse: Annotated[
        bool, typer.Option("--rehearse", help="Run a copy of the plan on the simulated engine. Needs no lock.")
    ] = False,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Collect only this share of the work, I from 0; decide nothing.")
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The shards divide only this model's work; repeatable.")
    ] = None,
    ray: Annotated[
        str | None, typer.Option(metavar="[ADDRESS]", help="Use all GPUs of this machine, or of the Ray at HOST:PORT.")
    ] = None,
    engine: EngineName = None,
    server: Servers = None,
    concurrency: Concurrency = 64,
    wait: Annotated[int, typer.Option(min=0, metavar="SECONDS", help="How long a server may take to restart.")] = 60,
    timeout: Annotated[
        int | None, typer.Option(min=1, metavar="SECONDS", help="For a server's answer. Default: 300, and 1 a token.")
    ] = None,
    prm_engine: PrmEngine = None,
    prm_device: PrmDevice = None,
    prm_memory: PrmMemory = 0.25,
    unsafe_no_sandbox: UnsafeNoSandbox = False,
    tsa: Tsa = None,
    tsa_root: TsaRoot = None,
    as_json: AsJson = False,
) -> None:
    """Collect the rollouts that are missing, then write the verdicts and the report."""
    with expected_failures(as_json, collects=True):
        if shard is not None and ray is not None:
            raise UsageError("--shard and --ray are two ways to share the work. Give one of them.")
        if ray == "":
            raise UsageError("--ray got an empty address. Give HOST:PORT, or --ray alone to start Ray here.")
        if model and shard is None:
            raise UsageError("--model needs --shard. To collect one model in one process, add --shard 0/1.")
        if shard is not None and (dry or tsa):
            raise UsageError("--dry-run and --tsa are about the whole plan. Give them without --shard.")
        if dry:
            return _dry_run(plan, criterion, as_json)
        started = time.monotonic()
        if rehearse:
            from harness.collect.rehearsal import prepare_rehearsal

            plan = str(prepare_rehearsal(*_any_plan(plan)))
        study, locked, source = locked_plan(plan)
        from harness.collect.progress import RunProgress
        from harness.collect.shards import Shard
        from harness.lock.ledger.ledger import Ledger
        from harness.lock.ledger.witness import Authority
        from harness.lock.notices import sibling_notices
        from harness.plan.options import RunOptions
        from harness.report.publish import REPORT_NAME
        from harness.report.terminal import Terminal
        from harness.run import run_plan, run_shard

        authority = Authority.named(tsa, tsa_root)
        options = RunOptions(
            *(engine, server or (), concurrency, unsafe_no_sandbox, prm_engine, prm_device, prm_memory),
            wait=wait,
            timeout=timeout,
            ray=ray,
            command=_command_line(context, locked.name),
        )
        if shard is not None:
            with stdout_to_stderr(), closing(RunProgress()) as progress:
                share = run_shard(study, locked, source, criterion, options, progress, Shard.parse(shard, model or ()))
            return _show_shard(share | {"next": share["next"] + " --rehearse" * rehearse}, as_json)
        with stdout_to_stderr(), closing(RunProgress()) as progress:
            verdicts, analysis = run_plan(study, locked, source, criterion, options, progress)
        try_stamp(study, authority)
        path = from_here(study.reports(locked.name) / REPORT_NAME)
        if as_json:
            everything = {"plan": locked.name, "lock": locked.hash, "verdicts": verdicts, "report": path}
            everything |= {"pilot": analysis["pilot"]} if analysis and "pilot" in analysis else {}
            print_json(verdicts[0] if criterion else everything)
        else:
            Terminal().verdicts(
                locked,
                verdicts,
                source.document.shown_as,
                sibling_notices(Ledger.read(study), locked),
                time.monotonic() - started,
            )
            if analysis and "pilot" in analysis:
                Terminal().review(locked, analysis["pilot"])
            Terminal().line(f"Report: {path}, and report.html beside it")
        words = {verdict["verdict"] for verdict in verdicts}
        raise typer.Exit(Exit.FAILED if "FAIL" in words else Exit.DONE if words == {"PASS"} else Exit.UNDECIDED)


def _command_line(context: typer.Context, plan: str) -> str:
    """This command with its plan named, since the default plan may change."""
    words = ["harness", "run", plan]
    for option in context.command.params:
        value = context.params[option.name or ""]
        if option.name not in _NOT_REPEATED and value not in (option.default, None):
            for each in value if isinstance(value, list | tuple) else [value]:
                words += [option.opts[0]] if each is True else [option.opts[0], str(each)]
    return shlex.join(words)


def _show_shard(share: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(share)
    typer.echo(f"Shard {share['shard']} of {share['plan']} has stored its {plural(share['units'], 'unit')}.")
    when = f"The plan lacks {share['missing']:,} more. After the last shard" if share["missing"] else "All are in. Next"
    return typer.echo(f"{when}: {share['next']}")


def _any_plan(plan: str | None) -> tuple[Study, str]:
    from harness.lock.ledger.ledger import Ledger

    study, name = locate_plan(plan)
    if name is None:
        name = locked_name(None)[1] if Ledger.read(study).locked_plans() else unlocked_plan(None)[1]
    return study, name


def _dry_run(plan: str | None, criterion: str | None, as_json: bool) -> None:
    from harness.collect.cost.dry_run import dry_run

    cost = dry_run(*_any_plan(plan), criterion)
    if as_json:
        print_json(cost)
    else:
        show_cost(cost)
