"""What follows a report's first screen, in the order in which it is read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pandas as pd

from harness.lock.ledger.ledger import Ledger
from harness.lock.lock import Lock
from harness.lock.sentences import pin_in_words, scorer_in_words, statements
from harness.lock.units import ROLES
from harness.report import analysis_sheets, data_sheets, sheets
from harness.report.analysis_sheets import of_analysis
from harness.report.figures.atlas import atlas_charts
from harness.report.figures.canvas import Chart
from harness.report.figures.criteria import bound_charts, verdict_charts
from harness.report.figures.guidance import gain_charts, headroom_charts
from harness.report.figures.resources import cost_chart, power_charts, quality_chart
from harness.report.figures.robustness import ablation_charts, stability_charts
from harness.report.limits import BEYOND_ANY_AUDIT
from harness.report.methods import limits_of, methods_paragraph
from harness.report.planning_sheets import power_lines, power_sheets
from harness.report.results import Results, Verdict, stating_version
from harness.report.sheets import Sheet
from harness.verdict.analysis.results import Analysis
from harness.verdict.analysis.review import review_lines

_PENDING = "Pending: `harness run` without `--criterion` collects what this needs."
_NO_EVIDENCE = "No grid of this plan has been completed, so there is no evidence to show."
_WHAT_HASHES_SHOW = "An audit shows that these files agree with each other. No local check can show the following."
Named = TypeVar("Named", Sheet, Chart)


@dataclass(frozen=True, slots=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    bullets: Sequence[str] = ()
    charts: Sequence[Chart] = ()
    sheets: Sequence[Sheet] = ()


def build_sections(
    ledger: Ledger, lock: Lock, results: Results, disclosures: list[str], tables: list[str]
) -> list[Section]:
    source, found = results.source, results.secondary or {}
    units = _sampled_units(source)
    sections = [
        _atlas(source, found),
        *_review(ledger, lock, found),
        *[Section("Disclosures", bullets=disclosures)] * bool(disclosures),
        *_criterion(lock, results, "a"),
        *_gains(lock, results, found),
        _headroom(source.lock, found),
        *_criterion(lock, results, "b"),
        *_criterion(lock, results, "c"),
        _bounds(source.lock, found),
        _stability(found),
        _ablations(found),
        _power(lock),
        _cost(source, units),
        _quality(source, units),
        _provenance(results, tables),
        Section("Methods", [methods_paragraph(lock, units)]),
        Section("Limits", bullets=limits_of(lock.plan)),
        Section("Beyond any audit", [_WHAT_HASHES_SHOW], BEYOND_ANY_AUDIT),
    ]
    charts, filled = Counter[str](), Counter[str]()
    return [
        replace(
            section,
            charts=[_numbered(chart, charts) for chart in section.charts],
            sheets=[_numbered(sheet, filled) for sheet in section.sheets if sheet.rows],
        )
        for section in sections
    ]


def _numbered(item: Named, seen: Counter[str]) -> Named:
    """No file is named after outside text, so the second of a kind gets a number."""
    seen[item.name] += 1
    return replace(item, name=f"{item.name}-{seen[item.name]}") if seen[item.name] > 1 else item


def _of_verdict(items: Sequence[Named], verdict: Verdict) -> list[Named]:
    suffix = f"-amendment-{verdict['amendment']}" * (not verdict["headline"])
    return [replace(item, name=f"{verdict['criterion']}-{item.name}{suffix}") for item in items]


def _shown(title: str, charts: Sequence[Chart], tables: Sequence[Sheet], otherwise: str) -> Section:
    return Section(title, [] if charts else [otherwise], (), charts, tables)


def _sampled_units(source: Analysis) -> pd.DataFrame | None:
    if not source.evidence:
        return None
    units = pd.concat([source.evidence[role].units.assign(role=role) for role in ROLES if role in source.evidence])
    return units[units["checker"] != ""]  # the others hold only a PRM's scores


def _atlas(source: Analysis, found: dict[str, Any]) -> Section:
    rows = found.get("atlas") or source.atlas
    why = "V is undefined everywhere: no problem's outcomes vary." if source.evidence else _NO_EVIDENCE
    tables = analysis_sheets.atlas(rows) + of_analysis(found, "families")
    section = _shown("The atlas", atlas_charts(source.lock.plan, rows), tables, why)
    amended = f"The atlas and all else that decides no criterion are those of amendment {source.lock.version}."
    return replace(section, paragraphs=[*section.paragraphs, *[amended] * bool(source.lock.version)])


def _review(ledger: Ledger, lock: Lock, found: dict[str, Any]) -> Iterator[Section]:
    if review := found.get("pilot"):
        decided = [
            f"The authors decided {e.body['decision']} at {e.time}: {e.body['reason']}"
            for e in ledger.of(lock.name, "decision")
        ]
        lines, sheet = review_lines(review) + decided, analysis_sheets.review_sheet(review)
        yield Section(f"Pilot review: {review['recommendation']}", bullets=lines, sheets=[sheet])


def _criterion(lock: Lock, results: Results, name: str) -> Iterator[Section]:
    if name not in lock.criteria:
        return
    headline = results.headlines.get(name)
    title = f"Criterion {name}: {headline['verdict'] if headline else 'pending'}"
    yield _verdict(title, stating_version(lock, name), name, headline)
    for verdict in (each for each in results.amended if each["criterion"] == name):
        title = f"Criterion {name} under amendment {verdict['amendment']}, after unblinding: {verdict['verdict']}"
        yield _verdict(title, lock.versions[verdict["amendment"]], name, verdict)


def _verdict(title: str, version: Lock, name: str, verdict: Verdict | None) -> Section:
    statement = statements(version.plan)[name]
    rules = Sheet("The locked rule, checked in this order", ["verdict", "if"], list(statement.verdicts.items()))
    claim = f"The claim: {statement.claim}"
    if verdict is None:
        rules = replace(rules, name=f"{name}-rule")
        return Section(title, [claim, f"Pending: `harness run --criterion {name}` decides it."], sheets=[rules])
    charts = _of_verdict(verdict_charts(version.plan, verdict), verdict)
    lines = verdict["reasons"] + sheets.estimate_lines(verdict) + ["There is no estimate to draw."] * (not charts)
    tables = _of_verdict([replace(rules, name="rule"), *sheets.of_verdict(verdict)], verdict)
    return Section(title, [claim], lines, charts, tables)


def _gains(lock: Lock, results: Results, found: dict[str, Any]) -> Iterator[Section]:
    title = "Gain against tokens"
    verdicts = [v for v in (*results.headlines.values(), *results.amended) if "gains" in v["statistics"]]
    if not verdicts:
        why = "No guidance has been measured yet." if lock.plan.criteria.a else "The plan runs no guidance."
        yield Section(title, [f"{why} It is run for criterion a."])
    for verdict in verdicts:
        rows = verdict["statistics"]["gains"]
        tables = _of_verdict([sheets.gains(rows), sheets.prm_costs(rows)], verdict)
        yield _shown(
            title + f" under amendment {verdict['amendment']}" * (not verdict["headline"]),
            _of_verdict(gain_charts(rows), verdict),
            tables + of_analysis(found, "reranking") * (verdict is verdicts[-1]),
            "No outcome problem was left to measure a gain on.",
        )


def _headroom(lock: Lock, found: dict[str, Any]) -> Section:
    title = "Headroom and capture"
    if not lock.plan.headroom:
        return Section(title, ["The plan has no `headroom`, so no oracle's search was run."])
    section = _shown(
        title,
        headroom_charts(lock.plan, found.get("headroom", ()), found.get("capture", ())),
        of_analysis(found, "headroom", "share_captured", "capture", "consistency", "decomposition", "gaussian"),
        "No problem was left for the oracle's search." if found else _PENDING,
    )
    no_capture = ["The plan has no PRM, so there is no capture to measure."] * (not lock.plan.scorers)
    return replace(section, paragraphs=[*section.paragraphs, *no_capture])


def _bounds(lock: Lock, found: dict[str, Any]) -> Section:
    """Where the plan has criterion c, its section has the figure."""
    title, plan, tables = "The bound at other depths and widths", lock.plan, of_analysis(found, "bounds")
    why = "No problem of the oracle's tree has two roots to choose from." if found else _PENDING
    if not any(plan.problem_counts(benchmark)["oracle"] for benchmark in plan.benchmarks):
        why = "The plan has no oracle's tree, on which the bound is measured."
    if plan.criteria.c:
        return Section(title, [] if tables else [why], sheets=tables)
    depth = str(plan.deciding_depth("oracle"))
    cells = [row for row in found.get("bounds", ()) if (row["k"], row["depth"]) == (1, depth)]
    return _shown("The bound against the oracle's gain", bound_charts(cells), tables, why)


def _stability(found: dict[str, Any]) -> Section:
    why = "The trees are too small to draw smaller checkups from." if found else _PENDING
    return _shown(
        "Stability and fidelity", stability_charts(found.get("curves", ())), of_analysis(found, "curves"), why
    )


def _ablations(found: dict[str, Any]) -> Section:
    charts = ablation_charts(found["ablations"]["rows"] if "ablations" in found else ())
    return _shown("Ablations", charts, of_analysis(found, "ablations"), "None has a value." if found else _PENDING)


def _power(lock: Lock) -> Section:
    if not (power := lock.pins.power):
        return Section("Power", ["None is on record: `harness power` was not run before the lock."])
    criteria = dict.fromkeys(row.criterion for row in power.rows)
    names = {name: f"{name}-power" for name in "abc"}
    tables = [replace(s, name=names.get(name, "power")) for name, s in zip(criteria, power_sheets(power), strict=True)]
    return Section(
        "Power, as locked",
        (),
        power_lines(power) + [f"Note: {each}." for each in power.warnings],
        power_charts(power),
        tables,
    )


def _cost(source: Analysis, units: pd.DataFrame | None) -> Section:
    if units is None or units.empty:
        return Section("Cost", [_NO_EVIDENCE])
    line = (
        f"The evidence holds {units['chains'].sum():,} chains, for which the policies generated "
        f"{units['tokens'].sum():,} tokens. What the PRMs read is counted with the gains."
    )
    return Section("Cost", [line], (), [cost_chart(source.lock.plan, units)], data_sheets.cost_sheets(units))


def _quality(source: Analysis, units: pd.DataFrame | None) -> Section:
    if units is None or units.empty:
        return Section("Data quality", [_NO_EVIDENCE])
    return Section("Data quality", (), (), [quality_chart(source.lock.plan, units)], data_sheets.quality_sheets(units))


def _provenance(results: Results, tables: list[str]) -> Section:
    lock, plan = results.source.lock, results.source.lock.plan
    lines = ["Only the criteria decide anything."]
    lines += [f"The numbers of the other sections are in {results.secondary_file}."] * bool(results.secondary)
    lines += [f"One row per problem: {', '.join(tables)}."] * bool(tables)
    pins = [f"{m.name}: {m.source}, {pin_in_words(lock.pins.models[m.name])}" for m in plan.models]
    pins += [f"{s.name} (PRM): {s.source}, {scorer_in_words(lock.pins.scorers[s.name])}" for s in plan.scorers]
    return Section("Sources", [" ".join(lines)], pins * (not plan.simulated))
