"""The screen of `harness run`: each claim in words, its verdict and one number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from harness.cli.screens.terminal import Terminal, style_of
from harness.lock.lock import Lock
from harness.lock.sentences import SIMULATED_NOTICE, claim_in_short
from harness.report import sheets
from harness.report.results import stating_version
from harness.text import number, plural, with_interval
from harness.verdict.analysis.review import review_lines
from harness.verdict.corrected import NEVER_RAISED, beside_its_record

_TALLY = {"PASS": "passed", "FAIL": "failed", "INCONCLUSIVE": "inconclusive", "NOT_TESTABLE": "not testable"}
_INDENT = " " * len("a  INCONCLUSIVE  ")


def show_verdicts(
    terminal: Terminal,
    lock: Lock,
    verdicts: Sequence[Mapping[str, Any]],
    review: Mapping[str, Any] | None,
    notices: Sequence[str],
) -> None:
    """`review` is a pilot's, and `notices` are those of the ledger."""
    tally = Counter(verdict["verdict"] for verdict in verdicts)
    if review:
        terminal.banner(f"the review of {lock.name} says {review['recommendation']}", simulated=lock.plan.simulated)
        for line in review_lines(review):
            terminal.paragraph(line, label="  ")
    else:
        answer = ", ".join(f"{count} {_TALLY[word]}" for word, count in tally.items())
        terminal.banner(f"{lock.name}: {answer}", style_of(tally), simulated=lock.plan.simulated)
    notes = list(notices)
    for verdict in verdicts:
        _show_verdict(terminal, lock, verdict)
        notes += verdict["disclosures"]
        if later := verdict.get("amended"):
            notes += later["disclosures"]
    if terminal.verbose and (profile := verdicts[0].get("amended", verdicts[0])["statistics"].get("profile")):
        terminal.line()
        terminal.sheet(sheets.profile_by_depth(profile, "V by depth [95% interval]"))
    terminal.notes(note for note in notes if note != SIMULATED_NOTICE)


def _show_verdict(terminal: Terminal, lock: Lock, verdict: Mapping[str, Any]) -> None:
    name = verdict["criterion"]
    word = verdict["verdict"]
    claim = claim_in_short(stating_version(lock, name).plan, name)
    terminal.paragraph(f"Claim: {claim}", style_of([word]), label=f"{name}  {word}".ljust(len(_INDENT)))
    lines = _details(verdict, verbose=terminal.verbose)
    if recorded := verdict.get("recorded"):
        lines.append(f"Corrected: release {recorded['release']} recorded {recorded['verdict']}, in {recorded['file']}.")
    if later := verdict.get("amended"):
        lines.append(f"Under amendment {later['amendment']}, after unblinding: {beside_its_record(later)}.")
        if terminal.verbose:
            lines += sheets.verdict_lines(later)
    for line in lines:
        terminal.paragraph(line, label=_INDENT)


def _details(verdict: Mapping[str, Any], *, verbose: bool) -> list[str]:
    if verbose:
        return sheets.verdict_lines(verdict)
    reason = verdict["reasons"][0]
    if verdict["verdict"] == "NOT_TESTABLE" or reason == NEVER_RAISED:
        return [f"Why: {reason}."]
    lines = [f"Found: {_finding(verdict)}."]
    if verdict["consequence_applies"]:
        lines.append(f"Consequence: {verdict['consequence']}")
    return lines


def _finding(verdict: Mapping[str, Any]) -> str:
    """The one number of a criterion that could be tested."""
    statistics = verdict["statistics"]
    if verdict["criterion"] == "a":
        reduction = statistics["error_reduction"]
        change = "lowers" if reduction >= 0 else "raises"
        finding = f"V {change} the error of that prediction by {number(100 * abs(reduction), 1)}%"
        return f"{finding}, but gain falls as V rises" if (statistics["slope"] or 0) < 0 else finding
    if verdict["criterion"] == "b":
        return f"V in RL models less V in SFT models is {with_interval(statistics['delta'], statistics['delta_ci'], 3)}"
    return f"the bound is looser than that in {statistics['flagged']} of {plural(statistics['planned_cells'], 'cell')}"
