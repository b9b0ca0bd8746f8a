"""Dividing a benchmark's problems among the parts of a study."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from harness.lock.lock import DISJOINT_PARTS
from harness.plan.schema import Plan
from harness.plan.subjects import Benchmark
from sampling.errors import SetupError


def split_problems(
    plan: Plan, benchmark: Benchmark, order: list[str], history: Sequence[Mapping[str, list[str]]] = ()
) -> dict[str, list[str]]:
    """Deal out the problem ids in `order`, and return them by part.

    `history` has the parts of the plan's earlier versions, and no problem ever changes sides.
    """
    counts = plan.problem_counts(benchmark)
    known = set(order)
    had = {
        part: [each for parts in history for each in parts.get(part, ()) if each in known]
        for part in (*counts, "reference")
    }
    taken = {problem for part in DISJOINT_PARTS for problem in had[part]}
    free = (problem for problem in order if problem not in taken)

    def first(part: str, count: int, others: Iterable[str]) -> list[str]:
        return list(dict.fromkeys([*had[part], *others]))[:count]

    parts = {}
    for part in DISJOINT_PARTS:
        lacking = max(0, counts[part] - len(set(had[part])))
        parts[part] = first(part, counts[part], islice(free, lacking))
    # Criteria b and c may use any problem: outcome problems first, so that H and the realised gains can be paired.
    last = set(parts["predictor"])
    parts["oracle"] = first("oracle", counts["oracle"], [*parts["outcome"], *sorted(order, key=last.__contains__)])
    parts["headroom"] = parts["oracle"][: counts["headroom"]]
    sources = parts["predictor"] or parts["oracle"]
    available = max(len(sources), len(set(had["reference"])))
    parts["reference"] = first("reference", min(plan.reference.problems, available), sources)
    for part, count in counts.items():
        if len(parts[part]) < count:
            asked = _demand_in_words(part, counts, amended=bool(history))
            raise SetupError(f"has {len(order)} distinct problems, but the plan asks for {asked}. Lower `problems`")
    return parts


def _demand_in_words(short_part: str, counts: Mapping[str, int], *, amended: bool) -> str:
    if short_part not in DISJOINT_PARTS:
        return f"{counts['oracle']} for the oracle"
    asked = " + ".join(f"{counts[part]} {part}" for part in DISJOINT_PARTS) + ", all different"
    return f"{asked} and none moved from another part" if amended else asked
