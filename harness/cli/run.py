"""`harness run`."""

import shlex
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
    Verbose,
)
from harness.cli.output import AsJson, expected_failures, from_here, print_json, stdout_to_stderr
from harness.cli.plans import locked_name, locked_plan, unlocked_plan
from harness.cli.stamping import try_stamp
from harness.errors import Exit, UsageError
from harness.plan.study import Study, locate_plan
from harness.text import plural

_NOT_REPEATED = ("plan", "as_json", "rehearse", "verbose")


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
    verbose: Verbose = False,
    as_json: AsJson = False,
) -> None:
    """Collect missing rollouts, then decide and report.

    It resumes, and records an upgrade itself.
    """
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
            return _dry_run(plan, criterion, verbose=verbose, as_json=as_json)
        if rehearse:
            from harness.collect.rehearsal import prepare_rehearsal

            home, name = _any_plan(plan)
            plan = str(prepare_rehearsal(home, name))
        study, locked, source = locked_plan(plan)
        from harness.cli.screens.status import decide_command
        from harness.cli.screens.terminal import Terminal
        from harness.cli.screens.verdicts import show_verdicts
        from harness.collect.progress import RunProgress
        from harness.collect.shards import Shard
        from harness.lock.ledger.ledger import Ledger
        from harness.lock.ledger.witness import Authority
        from harness.lock.notices import sibling_notices
        from harness.lock.upgrade_notices import upgrade_notices
        from harness.plan.options import RunOptions
        from harness.report.publish import REPORT_NAME
        from harness.run import run_plan, run_shard
        from harness.verdict.corrected import unapplied_corrections

        authority = Authority.named(tsa, tsa_root)
        options = RunOptions(
            engine=engine,
            servers=server or (),
            concurrency=concurrency,
            unsafe_no_sandbox=unsafe_no_sandbox,
            prm_engine=prm_engine,
            prm_device=prm_device,
            prm_memory=prm_memory,
            wait=wait,
            timeout=timeout,
            ray=ray,
            command=_command_line(context, locked.name),
        )
        if shard is not None:
            with stdout_to_stderr(), closing(RunProgress()) as progress:
                share = run_shard(study, locked, source, criterion, options, progress, Shard.parse(shard, model or ()))
            if rehearse:
                share["next"] += " --rehearse"
            return print_json(share) if as_json else _show_shard(share, simulated=locked.plan.simulated)
        with stdout_to_stderr(), closing(RunProgress()) as progress:
            verdicts, analysis = run_plan(study, locked, source, criterion, options, progress)
        try_stamp(study, authority)
        path = from_here(study.reports(locked.name) / REPORT_NAME)
        review = analysis.get("pilot") if analysis else None
        if as_json:
            everything = {"plan": locked.name, "lock": locked.hash, "verdicts": verdicts, "report": path}
            if review:
                everything["pilot"] = review
            print_json(verdicts[0] if criterion else everything)
        else:
            ledger = Ledger.read(study)
            notices = upgrade_notices(ledger, locked)[-1:] + unapplied_corrections(ledger, locked)
            terminal = Terminal(verbose=verbose)
            show_verdicts(terminal, locked, verdicts, review, notices + sibling_notices(ledger, locked))
            terminal.line(f"Report: {path}, and report.html beside it")
            if rehearse:
                command = "run" if name in Ledger.read(home).locked_plans() else "lock"
                terminal.next(f"harness {command} {name}", home)
            elif review and not ledger.of(locked.name, "decision"):
                terminal.next(decide_command(locked.name), study)
            else:
                terminal.next("harness audit" if analysis else f"harness run {locked.name}", study)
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


def _show_shard(share: Mapping[str, Any], *, simulated: bool) -> None:
    from harness.cli.screens.terminal import Terminal

    terminal = Terminal()
    answer = f"shard {share['shard']} of {share['plan']} has stored its {plural(share['units'], 'unit')}"
    terminal.banner(answer, simulated=simulated)
    if share["missing"]:
        terminal.line(f"The plan lacks {share['missing']:,} more, so wait for the last shard.")
    else:
        terminal.line("All units are in.")
    terminal.next(share["next"])


def _any_plan(plan: str | None) -> tuple[Study, str]:
    from harness.lock.ledger.ledger import Ledger

    study, name = locate_plan(plan)
    if name is None:
        name = locked_name(None)[1] if Ledger.read(study).locked_plans() else unlocked_plan(None)[1]
    return study, name


def _dry_run(plan: str | None, criterion: str | None, *, verbose: bool, as_json: bool) -> None:
    from harness.cli.screens.cost import show_dry_run
    from harness.cli.screens.terminal import Terminal
    from harness.collect.cost.dry_run import dry_run

    study, name = _any_plan(plan)
    cost = dry_run(study, name, criterion)
    if as_json:
        print_json(cost)
    else:
        show_dry_run(Terminal(verbose=verbose), study, cost, criterion)
