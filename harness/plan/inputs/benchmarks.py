"""A plan's benchmark as problems, from the hub, a local copy or the user's own file."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from harness.plan.inputs.user_columns import UserTable
from harness.plan.inputs.user_tables import read_table, table_of_records
from harness.plan.subjects import Benchmark
from sampling.benchmarks.arithmetic import Arithmetic
from sampling.benchmarks.layouts import OTHER_ANSWERS
from sampling.benchmarks.options import LETTERS, names_an_option, shows_options
from sampling.benchmarks.protocol import Columns, Problem

MOST_BYTES = 4_000_000_000  # one file of LiveCodeBench is over a gigabyte


def hub_commits(benchmark: Benchmark) -> list[str]:
    if benchmark.path or not benchmark.kind.hub:
        return []
    from sampling.benchmarks.hub import dataset_commit

    hub = benchmark.kind.hub
    return list(map(dataset_commit, hub, benchmark.revision * len(hub)))


def load_problems(root: Path, benchmark: Benchmark, commits: Sequence[str]) -> list[Problem]:
    """Load a benchmark's distinct problems. A repeated row counts once; rows that contradict each other are refused."""
    if benchmark.source == "arithmetic":
        return Arithmetic(benchmark.steps).problems()
    by_id: dict[str, Problem] = {}
    by_text: dict[str, Problem] = {}
    for table in (_prepared(table, benchmark) for table in _tables(root, benchmark, commits)):
        for index, row in enumerate(table.rows()):
            try:
                problem = benchmark.kind.layout.problem(row)
                if problem is None:
                    continue
                _check(problem, benchmark)
                if by_id.setdefault(problem.id, problem).text_hash != problem.text_hash:
                    raise ValueError(f"an earlier problem has the id {problem.id!r} too. Give each its own")
                if by_text.setdefault(problem.text_hash, problem).gold != problem.gold:
                    raise ValueError("an earlier row has the same question with another answer. Keep one")
            except ValueError as error:
                raise table.problem(index, f"{error}.") from error
    return list(by_text.values())


def _check(problem: Problem, benchmark: Benchmark) -> None:
    if len(problem.id) > 200 or not problem.id.isprintable():
        raise ValueError("id must be one line of at most 200 characters")
    if benchmark.checker == "choice" and not shows_options(problem.question, problem.gold):
        raise ValueError(
            "the question shows no options to choose from, or not the right one. Put them in its text, "
            "in columns A, B, C and so on, or in a list under `choices`"
        )
    if benchmark.checker != "code" and problem.gold.startswith('{"'):
        raise ValueError("answer is a JSON object. Give the answer alone, or set the checker to code if it holds tests")


def _prepared(table: UserTable, benchmark: Benchmark) -> UserTable:
    """Settle what no single row can: the decimal mark, and whether columns A and B hold options or other data."""
    if benchmark.checker != "choice" and "A" in table.columns and not all(map(names_an_option, table.rows())):
        table = replace(table, columns={name: cells for name, cells in table.columns.items() if name not in LETTERS})
    return table.with_golds("answer", "final_answer") if benchmark.checker in ("math", "integer") else table


def _columns(benchmark: Benchmark) -> tuple[Columns, Columns]:
    """Return the required columns and the optional ones. A column that the user has mapped serves no other purpose."""
    layout = benchmark.kind.layout
    mapped = {str(name): heading for name, heading in benchmark.columns.items()}
    settled = {*mapped, *(OTHER_ANSWERS if "answer" in mapped else ())}
    taken = {heading.casefold() for heading in mapped.values()}
    optional = {
        name: tuple(heading for heading in headings if heading.casefold() not in taken)
        for name, headings in layout.optional.items()
        if name not in settled
    }
    return dict(layout.required) | {name: (heading,) for name, heading in mapped.items()}, optional


def _tables(root: Path, benchmark: Benchmark, commits: Sequence[str]) -> Iterator[UserTable]:
    required, optional = _columns(benchmark)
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
