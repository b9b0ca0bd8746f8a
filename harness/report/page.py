"""What a report says, as plain text that Markdown and HTML lay out in their own ways."""

from dataclasses import dataclass
from typing import Any

from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock
from harness.lock.notices import amendment_notices, blindness, look_notices, sibling_notices
from harness.lock.sentences import NO_POWER, PILOT_NOTICE, SIMULATED_NOTICE, threshold_in_words
from harness.lock.upgrade_notices import correction_notices, upgrade_notices
from harness.report import sheets
from harness.report.results import Results, stating_version
from harness.report.sections import Section, build_sections
from harness.report.sheets import Sheet
from harness.text import plural
from harness.verdict.corrected import beside_its_record, unapplied_corrections


@dataclass(frozen=True, slots=True)
class Standing:
    """A criterion's line on the first screen."""

    criterion: str
    verdict: str
    beside: list[str]  # what later amendments gave
    estimate: str
    threshold: str
    cells: str
    consequence: str
    applies: bool
    recorded: dict[str, Any] | None  # the verdict as it was before a correction


@dataclass(frozen=True, slots=True)
class Page:
    title: str
    banners: list[str]
    rationale: str
    standings: list[Standing]
    facts: dict[str, str]
    flags: list[str]  # departures from the plan, other than amendments
    deviations: Sheet
    sections: list[Section]

    @property
    def sheets(self) -> list[Sheet]:
        return [self.deviations] * bool(self.deviations.rows) + [s for each in self.sections for s in each.sheets]


def build_page(ledger: Ledger, lock: Lock, results: Results, tables: list[str]) -> Page:
    plan, first = lock.plan, lock.versions[0]
    siblings, peeks = sibling_notices(ledger, lock), look_notices(ledger, lock, len(ledger.entries) + 1)
    flags = [notice for notice in siblings if notice.startswith("NOT BLIND")] + peeks + _code_notices(ledger, lock)
    flags += correction_notices(ledger, lock, ledger.next_index) + unapplied_corrections(ledger, lock)
    upgrades = upgrade_notices(ledger, lock)
    banners = [SIMULATED_NOTICE] * plan.simulated + [PILOT_NOTICE] * bool(plan.pilot)
    headlines = [(name, line) for name, verdict in results.headlines.items() for line in verdict["disclosures"]]
    # Each criterion counts the chains that it reads.
    told = [f"Criterion {name}: o{line[1:]}" if line.startswith("Of ") else line for name, line in headlines]
    known = {*(line for _, line in headlines), *peeks, *amendment_notices(lock)}
    told += [
        f"Under amendment {v['amendment']}: {line}"
        for v in results.amended
        for line in v["disclosures"]
        if line not in known
    ]
    flags += dict.fromkeys(line for line in told if line.startswith(("The units were not all", "Criterion a departs")))
    flags = list(dict.fromkeys(flags))
    shown = {*banners, *flags, *amendment_notices(lock)}
    disclosures = [
        line
        for line in dict.fromkeys([*siblings, *upgrades, *told, *[NO_POWER] * (not lock.pins.power)])
        if line not in shown
    ]

    facts = {
        "Lock": f"{first.hash} of the plan {lock.name}, at {first.time}",
        "Ledger head": f"{ledger.head} (entry {ledger.head_index}); `harness audit` prints the same hash",
        "Models": f"{len(plan.models)}, on {plural(len(plan.families), 'independent base')}"
        + ", as last amended" * bool(lock.version),
        "Blinding": "looked at early; see below"
        if peeks or any(f.startswith("NOT BLIND") for f in flags)
        else "no recorded look before the verdicts",
        "Amendments": f"{lock.version}; see the deviations" if lock.version else "none",
        "Upgrades": _upgrades(ledger, lock),
        "Outside witness": _witness(ledger, lock),
    }
    title = f"{'SIMULATED' if plan.simulated else 'Report'}: {plan.title or lock.name}"
    return Page(
        title,
        banners,
        plan.rationale,
        [_standing(lock, results, name) for name in _ever_locked(lock)],
        facts,
        flags,
        _deviations(lock),
        build_sections(ledger, lock, results, disclosures, tables),
    )


def _ever_locked(lock: Lock) -> list[str]:
    return sorted({name for version in lock.versions for name in version.plan.criteria.names})


def _standing(lock: Lock, results: Results, name: str) -> Standing:
    verdict, stating = results.headlines.get(name), stating_version(lock, name)
    later = [each for each in results.amended if each["criterion"] == name]
    beside = [f"{beside_its_record(each)} under amendment {each['amendment']}, after unblinding" for each in later]
    if name in lock.seen and lock.version not in [each["amendment"] for each in later]:
        beside.append(
            f"{'pending' if name in lock.plan.criteria.names else 'withdrawn'} under amendment {lock.version}"
        )
    statistics, cells = (verdict or {}).get("statistics", {}), ""
    if "cells" in statistics:
        before, now = (
            len(v.plan.cells(name)) if name in v.plan.criteria.names else 0 for v in (lock.versions[0], stating)
        )
        cells = f"{statistics['cells']} of {statistics['planned_cells']} {sheets.counted(statistics)}"
        cells += f" (the first lock had {before} cells and the amended plan {now})" * (before != now)
    return Standing(
        name,
        verdict["verdict"] if verdict else "PENDING" if name in lock.criteria else "WITHDRAWN",
        beside,
        sheets.key_estimate(verdict) if verdict else "",
        threshold_in_words(stating.plan, name),
        cells,
        getattr(stating.plan.criteria, name).consequence,
        bool(verdict and verdict["consequence_applies"]),
        verdict.get("recorded") if verdict else None,
    )


def _deviations(lock: Lock) -> Sheet:
    rows = [
        [str(v.version), v.time, blindness(amendment, v), "; ".join(amendment.changes), amendment.reason]
        + [f"{amendment.kept:,} kept, {amendment.stale:,} stale", v.hash[:12]]
        for v in lock.versions
        if (amendment := v.amendment)
    ]
    return Sheet(
        "Deviations from the locked plan",
        ["amendment", "time", "blind?", "changes", "reason", "units", "lock"],
        rows,
        7,
        "deviations",
    )


def _witness(ledger: Ledger, lock: Lock) -> str:
    """The first timestamp that covers the lock, and the first that covers the last verdict."""
    stamps, found = [entry.body for entry in ledger.entries if entry.kind == "timestamp"], []
    for what, entry in {
        "the lock": ledger.of(lock.name, "lock")[0],
        "the verdicts": ledger.of(lock.name, "verdict")[-1],
    }.items():
        if stamp := next((stamp for stamp in stamps if stamp["entry"] >= entry.index), None):
            found.append(f"{what} existed at {stamp['time']}, by an RFC 3161 timestamp of {stamp['authority']}")
    return "; ".join(found) or "none, so nothing here shows when these files were written"


def _upgrades(ledger: Ledger, lock: Lock) -> str:
    upgrades = ledger.of(lock.name, "upgrade")
    if not upgrades:
        return "none"
    releases = ", ".join(dict.fromkeys(entry.harness for entry in upgrades))
    corrections = plural(sum(len(entry.body["corrections"]) for entry in upgrades), "correction")
    return f"{len(upgrades)}, to release {releases}, with {corrections}; see the disclosures"


def _code_notices(ledger: Ledger, lock: Lock) -> list[str]:
    on_record = [version.pins.code for version in lock.versions]
    on_record += [entry.body["code"] for entry in ledger.of(lock.name, "upgrade")]
    return [
        f"Criterion {entry.body['criterion']} was decided by code that is not on record."
        for entry in ledger.of(lock.name, "verdict")
        if entry.body["code"] not in on_record
    ]
