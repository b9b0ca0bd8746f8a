"""The screen of `harness audit`: whether the verdicts come out again, and what could not be checked."""

import re
from collections import Counter
from itertools import groupby

from harness.audit.result import Audit, AuditedVerdict
from harness.cli.screens.terminal import BAD, GOOD, Terminal
from harness.plan.study import Study
from harness.report.limits import BEYOND_ANY_AUDIT
from harness.text import plural

_BEFORE_A_CORRECTION = re.compile(r"(?:recorded|made) before correction.*Release (\S+) can check it")


def show_audit(terminal: Terminal, audit: Audit) -> None:
    simulated = any(verdict.simulated for verdict in audit.verdicts)
    if audit.findings:
        answer = f"{plural(len(audit.findings), 'finding')}: the study does not match its record"
        terminal.banner(answer, BAD, simulated=simulated)
    else:
        terminal.banner("the study matches its record", GOOD, simulated=simulated)
    for finding in audit.findings:
        terminal.paragraph(str(finding), "red", label="FINDING ")
    for plan in audit.graded_otherwise:
        terminal.paragraph(f"This install's checker is not the one that graded {plan}, and no record explains that.")
    terminal.paragraph(_recomputed_in_words(audit))
    for plan, verdicts in groupby(audit.verdicts, key=lambda verdict: verdict.plan):
        terminal.paragraph(f"{plan}: {_verdicts_in_words(list(verdicts))}", label="  ")
    if terminal.verbose:
        _show_list(terminal, "Checked:", audit.checked)
    unlocked = [line for line in audit.not_checked if line.endswith(": not locked") and not terminal.verbose]
    not_checked = [line for line in audit.not_checked if line not in unlocked]
    _show_list(terminal, "Could not check:", not_checked if terminal.verbose else _in_short(not_checked))
    if terminal.verbose:
        _show_list(terminal, "Beyond any local audit:", list(BEYOND_ANY_AUDIT))
    else:
        terminal.line("No local audit shows when files were written. --verbose lists all that is and is not checked.")
    terminal.notes(audit.disclosures, label="On record: ")
    terminal.line(f"Ledger head: {audit.head}", "bold")
    if audit.head_in_report not in (None, audit.head):
        terminal.line("The report cites an earlier entry of the same ledger, which is no fault:")
        terminal.line(f"  {audit.head_in_report}")


def next_after_audit(study: Study, audit: Audit) -> str:
    """Choose the command that an author should give after auditing their own study."""
    if audit.graded_otherwise:
        return f'harness amend {audit.graded_otherwise[0]} --reason "..."    # or restore the checker'
    if audit.findings:
        return "harness audit    # once the files above are restored"
    correctable = [plan for plan in audit.uncorrected if (study.runs(plan) / "rollouts").is_dir()]
    pending = [verdict.plan for verdict in audit.verdicts if verdict.verdict == "PENDING"]
    if to_run := correctable + pending:
        return f"harness run {to_run[-1]}"
    if audit.verdicts:
        plan = audit.verdicts[-1].plan
        return f"harness report {plan} --bundle {plan}.zip"
    return "harness lock"


def _recomputed_in_words(audit: Audit) -> str:
    decided = [verdict for verdict in audit.verdicts if verdict.verdict != "PENDING"]
    if not decided:
        return "There is no verdict to recompute yet."
    recomputed = sum(verdict.verdict is not None for verdict in decided)
    matching = sum(verdict.matches for verdict in decided)
    sentence = f"Recomputed {plural(recomputed, 'verdict')} from the evidence"
    if matching == len(decided):
        sentence += ", and it matches." if matching == 1 else ", and they all match."
    else:
        sentence += f"; {matching} of the {len(decided)} on record could be confirmed."
        if not audit.findings and any(verdict.recorded for verdict in decided):
            sentence += " The rules have been corrected since, and these are the verdicts by the current ones."
    if not audit.findings and any(verdict.verdict == "FAIL" for verdict in decided):
        sentence += " A FAIL is a result, and audits clean."
    return sentence


def _verdicts_in_words(verdicts: list[AuditedVerdict]) -> str:
    words = []
    for verdict in verdicts:
        remarks = [f"{each.verdict} under amendment {each.amendment}" for each in verdict.amended]
        if verdict.recorded:
            remarks.insert(0, f"corrected; recorded as {verdict.recorded.verdict}")
        word = f"{verdict.criterion} {verdict.verdict or 'cannot be computed'}"
        words.append(f"{word} ({'; '.join(remarks)})" if remarks else word)
    listed = ", ".join(words)
    return f"{listed} (SIMULATED)" if verdicts[0].simulated else listed


def _in_short(not_checked: list[str]) -> list[str]:
    """Give one line to all the results that an earlier release recorded before a correction."""
    lines = [line for line in not_checked if not _BEFORE_A_CORRECTION.search(line)]
    releases = [found[1] for line in not_checked if (found := _BEFORE_A_CORRECTION.search(line))]
    for release, count in Counter(releases).items():
        lines.append(f"{plural(count, 'result')} as recorded before a correction, which release {release} can check")
    return lines


def _show_list(terminal: Terminal, heading: str, lines: list[str]) -> None:
    if lines:
        terminal.line(heading, "bold")
    for line in lines:
        terminal.paragraph(line, label="  - ")
