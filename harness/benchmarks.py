"""A plan's benchmark as problems, from the hub, a local copy or the user's own file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.plan.subjects import Benchmark
from harness.user_columns import UserTable
from harness.user_tables import read_table, table_of_records
from sampling.benchmarks.arithmetic import Arithmetic
from sampling.benchmarks.protocol import Problem

MOST_BYTES = 4_000_000_000  # one file of LiveCodeBench is over a gigabyte


def hub_commits(benchmark: Benchmark) -> list[str]:
    if benchmark.path or not benchmark.kind.hub:
        return []
    from sampling.benchmarks.hub import dataset_commit

    hub = benchmark.kind.hub
    return list(map(dataset_commit, hub, benchmark.revision * len(hub)))


def load_problems(root: Path, benchmark: Benchmark, commits: Sequence[str]) -> list[Problem]:
    """Distinct problems. A repeated row counts once; rows that contradict each other are refused."""
    if benchmark.source == "arithmetic":
        return Arithmetic(benchmark.steps).problems()
    by_id: dict[str, Problem] = {}
    by_text: dict[str, Problem] = {}
    for table in _tables(root, benchmark, commits):
        for index, row in enumerate(table.rows()):
            try:
                problem = benchmark.kind.layout.problem(row)
                if problem is None:
                    continue
                if len(problem.id) > 200 or not problem.id.isprintable():
                    raise ValueError("id must be one line of at most 200 characters")
                if by_id.setdefault(problem.id, problem).text_hash != problem.text_hash:
                    raise ValueError(f"an earlier problem has the id {problem.id!r} too. Give each its own")
                if by_text.setdefault(problem.text_hash, problem).gold != problem.gold:
                    raise ValueError("an earlier row has the same question with another answer. Keep one")
            except ValueError as error:
                raise table.problem(index, f"{error}.") from error
    return list(by_text.values())


def _tables(root: Path, benchmark: Benchmark, commits: Sequence[str]) -> Iterator[UserTable]:
    layout = benchmark.kind.layout
    required = dict(layout.required) | {str(name): (heading,) for name, heading in benchmark.columns.items()}
    optional = {name: headings for name, headings in layout.optional.items() if name not in required}
    if not commits:
        for location in benchmark.path or [benchmark.source]:
            yield read_table(root / Path(location).expanduser(), required, optional, most_bytes=MOST_BYTES)
        return
    from sampling.benchmarks import hub

    for dataset, commit in zip(benchmark.kind.hub, commits, strict=True):
        for path in hub.dataset_files(dataset, commit):
            yield read_table(path, required, optional, most_bytes=MOST_BYTES)
        if not dataset.files:
            yield table_of_records(dataset.id, hub.dataset_rows(dataset, commit), required, optional)
