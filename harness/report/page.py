"""What a report says, as plain text that Markdown and HTML lay out in their own ways."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from harness.analysis.results import Analysis, analysis_file
from harness.limits import BEYOND_ANY_AUDIT
from harness.plan.ledger import Ledger
from harness.plan.lock import Lock
from harness.plan.notices import amendment_notices, blindness, look_notices, sibling_notices
from harness.plan.sentences import (
    NO_POWER,
    PILOT_NOTICE,
    SIMULATED_NOTICE,
    pin_in_words,
    scorer_in_words,
    statements,
    threshold_in_words,
)
from harness.planning.sheets import power_lines, power_sheets
from harness.report import analysis_sheets, sheets
from harness.report.sheets import Sheet
from harness.text import plural
from harness.units import ROLES

Verdict = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Results:
    headlines: dict[str, Verdict]
    amended: list[Verdict]  # under amendments that came after unblinding
    source: Analysis
    secondary: dict[str, Any] | None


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


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    bullets: Sequence[str] = ()
    sheets: Sequence[Sheet] = ()


@dataclass(frozen=True, slots=True)
class Page:
    title: str
    banners: list[str]
    standings: list[Standing]
    facts: dict[str, str]
    flags: list[str]  # departures from the plan, other than amendments
    deviations: Sheet
    sections: list[Section]


def build_page(ledger: Ledger, lock: Lock, results: Results, tables: list[str]) -> Page:
    plan, first = lock.plan, lock.versions[0]
    last = [entry for entry in ledger.entries if entry.plan == lock.name and entry.kind != "report"][-1]
    siblings, peeks = sibling_notices(ledger, lock), look_notices(ledger, lock, len(ledger.entries) + 1)
    flags = [notice for notice in siblings if notice.startswith("NOT BLIND")] + peeks + _code_notices(ledger, lock)
    banners = [SIMULATED_NOTICE] * plan.simulated + [PILOT_NOTICE] * bool(plan.pilot)
    told = [line for verdict in results.headlines.values() for line in verdict["disclosures"]]
    known = {*told, *peeks, *amendment_notices(lock)}
    told += [
        f"Under amendment {v['amendment']}: {line}"
        for v in results.amended
        for line in v["disclosures"]
        if line not in known
    ]
    flags += dict.fromkeys(line for line in told if line.startswith(("The units were not all", "Criterion a departs")))
    shown = {*banners, *flags, *amendment_notices(lock)}
    disclosures = [
        line for line in dict.fromkeys([*siblings, *told, *[NO_POWER] * (not lock.pins.power)]) if line not in shown
    ]

    atlas = [Section("The atlas", sheets=analysis_sheets.atlas(results.source.atlas))]
    atlas_leads = results.headlines.get("a", {}).get("consequence_applies", False)
    sections = [
        *atlas * atlas_leads,
        *_review(ledger, lock, results),
        *[Section("Disclosures", bullets=disclosures)] * bool(disclosures),
    ]
    sections += [*_criteria(lock, results), *atlas * (not atlas_leads), _secondary(lock, results, tables)]
    if power := lock.pins.power:
        sections.append(Section("Power, as locked", (), power_lines(power) + power.warnings, power_sheets(power)))
    sections += [_data(results.source), Section("Beyond any audit", [_WHAT_HASHES_SHOW], BEYOND_ANY_AUDIT)]
    facts = {
        "Lock": f"{first.hash} of the plan {lock.name}, at {first.time}",
        "Ledger": f"this report covers it up to entry {last.index}, whose hash is {ledger.hashes[last.index]}",
        "Models": f"{len(plan.models)}, on {plural(len({m.base or m.name for m in plan.models}), 'independent base')}"
        + ", as last amended" * bool(lock.version),
        "Blinding": "looked at early; see below" if peeks else "no recorded look before the verdicts",
        "Amendments": f"{lock.version}; see the deviations" if lock.version else "none",
        "Outside witness": _witness(ledger, lock),
    }
    title = f"{'SIMULATED' if plan.simulated else 'Report'}: {plan.title or lock.name}"
    return Page(
        title,
        banners,
        [_standing(lock, results, name) for name in _ever_locked(lock)],
        facts,
        flags,
        _deviations(lock),
        sections,
    )


_WHAT_HASHES_SHOW = (
    "`harness audit` shows that these files agree with each other. No local check can show the following."
)


def _ever_locked(lock: Lock) -> list[str]:
    return sorted({name for version in lock.versions for name in version.plan.criteria.names})


def _stating(lock: Lock, criterion: str) -> Lock:
    """The version whose rule is the headline's, or else the last that has the criterion at all."""
    return next(v for v in (lock.blind(criterion), *reversed(lock.versions)) if criterion in v.plan.criteria.names)


def _standing(lock: Lock, results: Results, name: str) -> Standing:
    verdict, stating = results.headlines.get(name), _stating(lock, name)
    later = [each for each in results.amended if each["criterion"] == name]
    beside = [f"{each['verdict']} under amendment {each['amendment']}, after unblinding" for each in later]
    if name in lock.seen and lock.version not in [each["amendment"] for each in later]:
        beside.append(
            f"{'pending' if name in lock.plan.criteria.names else 'withdrawn'} under amendment {lock.version}"
        )
    statistics, cells = (verdict or {}).get("statistics", {}), ""
    if "cells" in statistics:
        before, now = (
            len(v.plan.cells(name)) if name in v.plan.criteria.names else 0 for v in (lock.versions[0], stating)
        )
        cells = f"{statistics['cells']} of {statistics['planned_cells']}"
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


def _code_notices(ledger: Ledger, lock: Lock) -> list[str]:
    return [
        f"Criterion {entry.body['criterion']} was decided by other analysis code than its version of the plan locked."
        for entry in ledger.of(lock.name, "verdict")
        if entry.body["code"]["analysis"] != lock.versions[entry.body["version"]].pins.code["analysis"]
    ]


def _review(ledger: Ledger, lock: Lock, results: Results) -> Iterator[Section]:
    if review := (results.secondary or {}).get("pilot"):
        decided = [
            f"The authors decided {e.body['decision']} at {e.time}: {e.body['reason']}"
            for e in ledger.of(lock.name, "decision")
        ]
        lines = analysis_sheets.review_lines(review) + decided
        yield Section(f"Pilot review: {review['recommendation']}", (), lines, [analysis_sheets.review_sheet(review)])


def _criteria(lock: Lock, results: Results) -> Iterator[Section]:
    for name in lock.criteria:
        headline = results.headlines.get(name)
        yield _criterion(
            f"Criterion {name}: {headline['verdict'] if headline else 'pending'}", _stating(lock, name), name, headline
        )
        for verdict in (each for each in results.amended if each["criterion"] == name):
            title = f"Criterion {name} under amendment {verdict['amendment']}, after unblinding: {verdict['verdict']}"
            yield _criterion(title, lock.versions[verdict["amendment"]], name, verdict)


def _criterion(title: str, version: Lock, name: str, verdict: Verdict | None) -> Section:
    statement = statements(version.plan)[name]
    rules = Sheet("The locked rule, checked in this order", ["verdict", "if"], list(statement.verdicts.items()))
    lines = verdict["reasons"] + sheets.estimate_lines(verdict) if verdict else []
    return Section(
        title, [f"The claim: {statement.claim}"], lines, [rules, *(sheets.of_verdict(verdict) if verdict else [])]
    )


def _secondary(lock: Lock, results: Results, tables: list[str]) -> Section:
    shown, lines = results.source.lock, ["Pending: `harness run` without `--criterion` collects what they need."]
    if results.secondary:
        lines = [f"They decide nothing. Their numbers are in {analysis_file(shown)}."]
    lines += [f"These, the atlas and the data below are those of amendment {shown.version}."] * bool(shown.version)
    lines += [f"One row per problem: {', '.join(tables)}."] * bool(tables)
    return Section("Secondary analyses", lines, (), analysis_sheets.of_analysis(results.secondary or {}))


def _data(source: Analysis) -> Section:
    lock, plan, evidence = source.lock, source.lock.plan, source.evidence
    lines = [f"Rationale, as locked: {plan.rationale}"] * bool(plan.rationale) + [f"Seed {plan.seed}."]
    pins = [f"{m.name}: {m.source}, {pin_in_words(lock.pins.models[m.name])}" for m in plan.models]
    pins += [f"{s.name} (PRM): {s.source}, {scorer_in_words(lock.pins.scorers[s.name])}" for s in plan.scorers]
    if not evidence:
        return Section("Data", lines, pins * (not plan.simulated))
    units = pd.concat([evidence[role].units.assign(role=role) for role in ROLES if role in evidence])
    units = units[units["checker"] != ""]  # the others hold only a PRM's scores
    setups = units[["engine", "version", "device", "dtype"]].drop_duplicates().to_numpy().tolist()
    lines[-1] += " Sampled with " + " and ".join("{} {} (device {}, dtype {})".format(*setup) for setup in setups) + "."
    return Section("Data", lines, pins * (not plan.simulated), [sheets.data_quality(units)])
