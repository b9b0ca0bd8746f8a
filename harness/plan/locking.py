"""`harness lock`: freeze a plan, once."""

from harness.errors import IntegrityError, UsageError
from harness.files import canonical_digest
from harness.options import RunOptions
from harness.plan.fields import FieldError
from harness.plan.ledger import Ledger, writing
from harness.plan.lock import CheckpointPin, Lock, ScorerPin, require_lock
from harness.plan.pinning import pin
from harness.plan.sentences import statements
from harness.plan.source import PlanSource
from harness.planning.result import PowerResult, power_path, read_power
from harness.study import LEDGER_NAME, Study, check_plan_name
from harness.text import markdown, plural


def plan_to_lock(study: Study) -> str:
    """The only unlocked plan or, if all are locked, the last one."""
    locked = Ledger.read(study).locked_plans()
    unlocked = [name for name in study.plan_names() if name not in locked]
    if len(unlocked) > 1:
        raise UsageError(f"several plans are unlocked: {', '.join(unlocked)}. Name one: harness lock PLAN")
    if not unlocked and not locked:
        raise UsageError("prereg/ holds no plan. Write one from a template: harness init . --template quickstart")
    return (unlocked or locked)[-1]


def lock_plan(study: Study, name: str, options: RunOptions) -> tuple[Lock, bool]:
    """The plan's lock, and whether it is new. An unchanged locked plan is left alone and a changed one refused."""
    check_plan_name(name)
    with writing(study) as ledger:
        if name in ledger.locked_plans():
            return require_lock(ledger, name)[0], False
        source = PlanSource.read(study, name)
        for folder in (study.runs(name), study.reports(name)):
            if any(path.is_file() for path in folder.rglob("[!.]*")):
                raise IntegrityError(
                    f"{study.relative(folder)} holds data, but {LEDGER_NAME} has no lock of {name}. A plan cannot be "
                    f"locked after its data exist. Restore {LEDGER_NAME} from version control."
                )
        power = matching_power(study, source)
        try:
            pins = pin(study.root, source.plan, options).model_copy(update={"power": power})
        except FieldError as error:
            raise source.refusal(error.place, str(error)) from error
        locked = {"plan": source.plan.canonical(), "pins": pins.model_dump(mode="json")}
        digest = canonical_digest(locked)
        prose = _prose(Lock(name, digest, source.plan, pins))
        ledger.append("lock", name, f"Lock of {markdown(name)}", prose, {"hash": digest, "locked": locked}, {})
        return Lock.from_entry(ledger.entries[-1]), True


def matching_power(study: Study, source: PlanSource) -> PowerResult | None:
    if (power := read_power(study, source.name)) is None:
        return None
    from harness.planning.designs import design_key

    if power.design != design_key(source.plan, fitted=power.pilot is not None):
        again = f"harness power {source.name}" + (f" --from {power.pilot.plan}" if power.pilot else "")
        raise IntegrityError(
            f"{study.relative(power_path(study, source.name))} was computed for another design: the plan's sizes, "
            f"rules or assumptions have changed since.\nRemove the file, or compute it again: {again}"
        )
    return power


def pin_in_words(pinned: CheckpointPin) -> str:
    return f"commit {pinned.commit}" if pinned.commit else f"files {pinned.sha256}" if pinned.sha256 else "simulated"


def scorer_in_words(pinned: ScorerPin) -> str:
    if pinned.processbench_f1 is None:
        return pin_in_words(pinned)
    how = f"measured on {plural(pinned.processbench_rows, 'row')}" if pinned.processbench_rows else "stated"
    return f"{pin_in_words(pinned)}, ProcessBench F1 {pinned.processbench_f1:.1f} ({how})"


def _prose(lock: Lock) -> str:
    plan = lock.plan
    size = f"{plural(len(plan.models), 'model')} on {plural(len(plan.benchmarks), 'benchmark')}, seed {plan.seed}"
    lines = [f"Lock hash: `{lock.hash}`", "", f"{'SIMULATED. ' * plan.simulated}{size}.", ""]
    lines += [f"- {markdown(name)}: {pin_in_words(pinned)}" for name, pinned in sorted(lock.pins.models.items())]
    lines += [
        f"- {markdown(name)} (PRM): {scorer_in_words(pinned)}" for name, pinned in sorted(lock.pins.scorers.items())
    ]
    for name, statement in statements(plan).items():
        lines += ["", f"**Criterion {name}.** {markdown(statement.claim)}", ""]
        lines += [f"- {verdict}: {markdown(condition)}." for verdict, condition in statement.verdicts.items()]
        lines += ["", f"On FAIL: {markdown(statement.consequence)}"]
    return "\n".join(lines)
