"""Checking stored results against their record and their evidence, for `run`, pytest and `audit` alike."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from harness.errors import IntegrityError
from harness.lock.corrections import Correction
from harness.lock.ledger.entries import Entry
from harness.lock.ledger.findings import Finding, digest_findings
from harness.lock.lock import Lock
from harness.lock.units import roles_of
from harness.plan.study import LEDGER_NAME, Study
from harness.store.evidence.evidence import Evidence, files_of, read_evidence
from harness.verdict.analysis.results import Analysis
from harness.verdict.corrected import beside_recorded, result_file, rule_corrections
from harness.verdict.criteria.document import VerdictDocument, read_verdict
from harness.verdict.criteria.verdict import incomplete_verdict, judge

TOLERANCE = 1e-9
_LOOSER = {"consistency": 1e-2, "gaussian": 1e-6}  # an optimiser or a quadrature finds these
_MOST_DIFFERENCES = 10
# A later release may reword the texts under these keys, so only the file's digest guards them.
_WORDING = ("reasons", "disclosures", "note", "reason", "needs")


Result = VerdictDocument | dict[str, Any]  # a verdict, or the JSON of the secondary analyses


@dataclass(frozen=True, slots=True, kw_only=True)
class Recomputed:
    """A recorded verdict or analysis, computed again."""

    result: Result | None  # by the current rule; None if its evidence is not intact
    findings: list[Finding]
    stored_verdict: VerdictDocument | None = None  # what its file holds, if that is a readable verdict
    corrections: Sequence[Correction] = ()  # of its rule since, which keep this release from checking the file

    @property
    def verdict(self) -> VerdictDocument | None:
        return self.result if isinstance(self.result, VerdictDocument) else None


def compute_result(version: Lock, original: Entry, evidence: Evidence, *, corrected: bool) -> Result:
    """Compute, by the current rule, the verdict or the analysis that an entry recorded."""
    criterion = original.body.get("criterion")
    if criterion is None:
        return Analysis(version, evidence).document()
    if not original.body["complete"]:
        return incomplete_verdict(version, criterion)
    verdict = judge(version, criterion, evidence)
    return beside_recorded(verdict, version, original) if corrected else verdict


def recompute(study: Study, lock: Lock, original: Entry, correction: Entry | None = None) -> Recomputed:
    """Check the result in a ledger entry, or a later `correction` of it, against its evidence.

    `lock` is the plan's last version; the entry says which one it rests on.
    """
    entry = correction or original
    reports = study.reports(lock.name)
    criterion = original.body.get("criterion")
    complete = original.body.get("complete", True)
    cited = original.body["version"], original.body["lock"]
    version = next((each for each in lock.versions if (each.version, each.hash) == cited), None)
    if version is None or (criterion and complete and criterion not in version.plan.criteria.names):
        problem = f"entry {entry.index} records a result that its plan's lock does not hold"
        return Recomputed(result=None, findings=[Finding(LEDGER_NAME, problem)])

    def against_digests(names: Iterable[str]) -> list[Finding]:
        return digest_findings(study, reports, {name: entry.files.get(name, "a digest") for name in names})

    roles = roles_of(version.plan, criterion) if complete else []
    name = result_file(version, original, entry.index)
    findings = against_digests([name])
    if damaged := against_digests(files_of(version, roles, entry.files)):
        return Recomputed(result=None, findings=findings + damaged)
    corrections = rule_corrections(original, entry.revision) if complete else []
    try:
        evidence = read_evidence(study, version, roles, entry.files)
        result = compute_result(version, original, evidence, corrected=entry is not original or bool(corrections))
        fresh = result.to_json() if isinstance(result, VerdictDocument) else result
    except (IntegrityError, LookupError, ValueError, TypeError, ArithmeticError) as error:
        problem = f"gives no {original.kind}: {error}"
        return Recomputed(result=None, findings=[*findings, Finding(study.relative(reports / "evidence"), problem)])

    shown = study.relative(reports / name)
    stored = None
    try:
        stored = dict(json.loads((reports / name).read_bytes()))
    except FileNotFoundError:
        pass  # its digest has reported that
    except (TypeError, ValueError, RecursionError):
        findings.append(Finding(shown, "is not JSON"))
    if criterion and original.body["headline"] != (criterion not in version.seen):
        findings.append(_misstated(original, "headline", criterion not in version.seen))
    if not corrections:
        findings += _summary_findings(entry, fresh)
        for field, expected, found in islice(_differences(stored or {}, fresh, ""), _MOST_DIFFERENCES):
            findings.append(Finding(shown, f"{field} is not what the evidence gives", expected=expected, found=found))
    elif stored is not None:
        findings += _summary_findings(entry, stored)

    stored_verdict = None
    if criterion and stored is not None:
        parsed = read_verdict(stored, shown)
        if isinstance(parsed, VerdictDocument):
            stored_verdict = parsed
        elif not findings:  # any other finding says more
            findings.append(parsed)
    return Recomputed(result=result, findings=findings, stored_verdict=stored_verdict, corrections=corrections)


def _summary_findings(entry: Entry, result: Mapping[str, Any]) -> list[Finding]:
    """Find where an entry states another verdict, or another recommendation of a pilot, than its result's JSON."""
    review = result.get("pilot")
    recommendation = review.get("recommendation") if isinstance(review, dict) else None
    due = {"verdict": result.get("verdict"), "recommendation": recommendation}
    return [_misstated(entry, key, value) for key, value in due.items() if entry.body.get(key) != value]


def _misstated(entry: Entry, key: str, expected: object) -> Finding:
    return Finding(
        LEDGER_NAME, f"entry {entry.index} states another {key}", expected=expected, found=entry.body.get(key)
    )


def _differences(stored: Any, fresh: Any, field: str) -> Iterator[tuple[str, object, object]]:
    """Yield the place, the fresh value and the stored one wherever a stored value does not come out again.

    Keys that only `fresh` has were added by a later release.
    """
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in stored:
            if key not in _WORDING or key not in fresh:
                yield from _differences(stored[key], fresh.get(key, "no such key"), f"{field}.{key}".lstrip("."))
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for index, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from _differences(*pair, f"{field}[{index}]")
    elif isinstance(stored, float) and isinstance(fresh, float):
        tolerance = _LOOSER.get(field.partition(".")[0], TOLERANCE)
        if not math.isclose(stored, fresh, rel_tol=tolerance, abs_tol=tolerance):
            yield field, fresh, stored if math.isfinite(stored) else str(stored)
    elif stored != fresh:
        yield field, str(fresh)[:80], str(stored)[:80]
