"""The methods paragraph and the limits, from the lock."""

import re
from collections.abc import Iterable, Iterator

import pandas as pd

from harness.lock.lock import Lock
from harness.lock.notices import seen_of_plan
from harness.lock.sentences import statements, threshold_in_words
from harness.plan.guidance import AgreementSearch, AnyMethod, Beam
from harness.plan.schema import Plan
from harness.text import plural
from sampling.depths import Depth

_PARTS = {"predictor": "for the checkup", "tuning": "for tuning", "outcome": "for guidance", "oracle": "for the oracle"}


def methods_paragraph(lock: Lock, units: pd.DataFrame | None) -> str:
    """For a paper. It describes the plan as last amended, and says so."""
    plan = lock.plan
    intervals = f"Intervals are 95% bootstrap percentile intervals over problems ({plan.bootstrap_draws:,} draws)"
    intervals += "; that of criterion b resamples bases too." if plan.criteria.b else "."
    return " ".join(
        [*_registration(lock), *_subjects(plan, units), *_trees(plan), *_guidance(lock), *_rules(plan), intervals]
    )


def _listed(items: Iterable[str], last: str = "and") -> str:
    *others, final = dict.fromkeys(items)
    return f"{', '.join(others)} {last} {final}" if others else final


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(dict.fromkeys(f"{value:,.10g}" for value in (ordered[0], ordered[-1])))


def _depths(depths: Iterable[Depth]) -> str:
    return _listed(f"{depth}" + " tokens" * (depth.unit == "tokens") for depth in depths)


def _registration(lock: Lock) -> Iterator[str]:
    first = lock.versions[0]
    yield f"The plan was locked on {first.time[:10]} (SHA-256 {first.hash}), with seed {first.plan.seed}."
    if lock.version:
        late = sum(bool(version.amendment and seen_of_plan(version.amendment, version)) for version in lock.versions)
        yield (
            f"It has {plural(lock.version, 'amendment')}, {late or 'none'} made after outcomes were seen, and is "
            "described here as last amended." + " Each verdict is that of the last blind plan." * bool(late)
        )
    if lock.plan.pilot:
        yield "It is an exploratory pilot."


def _subjects(plan: Plan, units: pd.DataFrame | None) -> Iterator[str]:
    bases = len(plan.families)
    yield (
        f"We studied {plural(len(plan.models), 'simulated policy model' if plan.simulated else 'model')} of "
        f"{plural(bases, 'independent base')} ({_listed(model.name for model in plan.by_family())}) on "
        f"{_listed(benchmark.name for benchmark in plan.benchmarks)}, in {plural(len(plan.cells()), 'cell')}."
    )
    settings = [model.sampling for model in plan.models]
    words = {"top_p": "top-p", "top_k": "top-k", "min_p": "min-p", "repetition_penalty": "repetition penalty"}
    used = [f"temperature {_span(each.temperature for each in settings)}"] + [
        f"{word} {_span(getattr(each, key) for each in settings)}"
        for key, word in words.items()
        if any(getattr(each, key) != type(each).model_fields[key].default for each in settings)
    ]
    columns = ["engine", "version", "device", "dtype"]
    setups = [] if units is None else units[columns].drop_duplicates().to_numpy().tolist()
    engines = " and ".join("{} {} (device {}, dtype {})".format(*setup) for setup in setups)
    yield (
        f"Chains were sampled at {_listed(used)}, up to {_span(each.max_tokens for each in settings)} tokens"
        + f", with the engine {engines}" * bool(engines)
        + "; one that hit the limit counted as wrong."
    )
    counts = {
        part: [
            min(count, plan.model(model).max_problems)
            for model, dataset in plan.cells()
            if (count := plan.problem_counts(plan.benchmark(dataset))[part])
        ]
        for part in _PARTS
    }
    if parts := [f"{_span(counts[part])} {use}" for part, use in _PARTS.items() if counts[part]]:
        yield f"The plan gave each cell these numbers of problems: {_listed(parts)}. No two roles shared a rollout."
    if screened := plan.screening.criteria:
        yield (
            f"For criterion {_listed(screened)}, a problem was kept if its pass rate on {plan.screening.chains} "
            f"separate chains lay in [{plan.screening.min_pass_rate:g}, {plan.screening.max_pass_rate:g}]."
        )


def _trees(plan: Plan) -> Iterator[str]:
    yield (
        "For each problem we cut R sampled chains at depth d and completed each prefix m times. V(d) is the variance "
        "of success between prefixes as a share of the total, with both estimated by one-way ANOVA, summed over "
        "problems and left unclipped."
    )
    for role, name in {"predictor": "The checkup", "oracle": "The oracle's tree"}.items():
        if any(plan.problem_counts(benchmark)[role] for benchmark in plan.benchmarks):
            tree = plan.tree(role)
            yield f"{name} had R = {tree.roots} and m = {tree.continuations}, at {_depths(tree.depths)}."
    if any(depth.relative for role in ("predictor", "oracle") for depth in plan.tree(role).depths):
        yield "A percentage is of the mean length of separate reference chains."


def _method(method: AnyMethod) -> str:
    if isinstance(method, AgreementSearch):
        return f"label-free agreement search ({method.roots} roots, {method.probes} probes each)"
    if isinstance(method, Beam):
        return f"beam search ({method.roots} roots, keeping {_listed(map(str, method.keep), 'or')})"
    return f"best-of-{method.n}" if method.method == "best_of_n" else f"a score-weighted vote of {method.n}"


def _guidance(lock: Lock) -> Iterator[str]:
    plan = lock.plan
    if plan.criteria.a and plan.methods:
        guides: dict[str, list[str]] = {}
        for method in plan.methods:
            guides.setdefault(_method(method), []).extend(filter(None, [getattr(method, "scorer", "")]))
        ran = [
            f"{what} with the {'PRM' if len(set(prms)) == 1 else 'PRMs'} {_listed(prms)}" if prms else what
            for what, prms in guides.items()
        ]
        code = not all(plan.votes(name) for name in plan.criteria.a.benchmarks)
        yield (
            f"We ran {'; '.join(ran)}. A method's gain is its accuracy minus that of a majority vote over separate "
            f"chains at equal generated tokens{' (for code, minus the pass rate)' * code}."
        )
        if plan.tunes:
            yield "Settings were chosen on the tuning problems."
        if not lock.pins.shared_problems():
            yield "No problem of the checkup was used for guidance."
    if search := plan.headroom:
        yield (
            f"Headroom H is the gain of a {search.searches[0]} search over {search.roots} roots that an oracle steered "
            f"at {_depths(search.depths)}, measured on continuations that did not steer it, for up to "
            f"{_span(plan.benchmark(dataset).problems.headroom for _, dataset in plan.cells())} problems a cell."
        )
        if others := search.searches[1:]:
            yield f"A {_listed(others)} search was run in the same way."


def _rules(plan: Plan) -> Iterator[str]:
    for name, statement in statements(plan).items():
        yield f"Criterion {name} claims that {re.sub('^At', 'at', statement.claim)}"
        rule = statement.verdicts["PASS"]  # that of b leans on the line before it
        yield f"A pass needs {threshold_in_words(plan, name)}." if name == "b" else f"It passes only if {rule}."


def limits_of(plan: Plan) -> list[str]:
    a, b, c = plan.criteria.a, plan.criteria.b, plan.criteria.c
    bases = len(plan.families)
    limits = {
        "The data are simulated. They exercise the analysis and say nothing about any real model.": plan.simulated,
        f"The results hold for {plural(len(plan.models), 'model')} of {plural(bases, 'base')} on "
        f"{plural(len(plan.benchmarks), 'benchmark')}, with these prompts and sampling settings. Nothing here shows "
        "that they carry over to other sizes, families or tasks.": True,
        "V measures what a prefix settles, not whether a scorer can read it. A high V leaves room for guidance and "
        "promises no gain.": True,
        "Most intervals resample only problems, run a little narrow when those are few, and are not adjusted for "
        "the number of cells, depths and methods shown.": True,
        "Gains are at equal generated tokens. Prompts, the PRM's work and time on the clock are not charged.": a,
        "Variants of one base differ in data and training as well as in regime, so criterion b shows an association "
        "and no cause.": b,
        "The bound covers one stage of selection and the gain over the pass rate. It says nothing of several stages, "
        "of reranking finished chains, or of the gain over majority vote.": c,
        "The oracle chooses on a few noisy probes, which are not charged, so H is neither a method's gain nor a strict "
        "ceiling.": plan.headroom,
        "A FAIL withdraws a claim and does not prove its opposite: a weak real effect often gets one.": True,
    }
    return [limit for limit, applies in limits.items() if applies]
