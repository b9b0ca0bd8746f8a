"""`harness grade`: a user's own responses, graded by the checkers that a study uses."""

from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from harness.errors import suggestion
from harness.plan.inputs.user_tables import read_table
from harness.report.sheets import Sheet
from sampling.benchmarks.cells import text_of
from sampling.benchmarks.layouts import named
from sampling.checkers.catalogue import CHECKERS, open_checker
from sampling.checkers.protocol import Grade

_WORDS = {True: "right", False: "wrong", None: "checker failed"}


@dataclass(frozen=True, slots=True, kw_only=True)
class GradedFile:
    ids: list[int | str]
    grades: list[Grade]  # in the order of the ids

    @property
    def correct(self) -> int:
        return sum(grade.correct is True for grade in self.grades)

    @property
    def failed(self) -> int:
        """The number of rows on which the checker failed, which are neither right nor wrong."""
        return sum(grade.correct is None for grade in self.grades)

    def to_json(self) -> dict[str, Any]:
        rows = [{"id": name} | asdict(grade) for name, grade in zip(self.ids, self.grades, strict=True)]
        return {"exploratory": True, "correct": self.correct, "failed": self.failed, "rows": rows}

    def sheet(self, title: str) -> Sheet:
        rows = [
            [str(name)[:60], _WORDS[grade.correct], (grade.answer or "")[:30], grade.reason[:70]]
            for name, grade in zip(self.ids, self.grades, strict=True)
        ]
        return Sheet(title, ["id", "grade", "answer", "reason"], rows, labels=4)


def grade_file(path: Path, *, unsafe_no_sandbox: bool) -> GradedFile:
    """Grade each row of a table. Every gold is checked first, so that a bad one stops the work before it starts."""
    table = read_table(path, named("id", "checker", "gold", "response"), {})
    groups: dict[tuple[str, str], list[int]] = {}  # the rows of each checker and gold
    for row, (name, gold) in enumerate(zip(table.labels("checker"), table.columns["gold"], strict=True)):
        if name.lower() not in CHECKERS:
            raise table.problem(row, f"there is no checker {name[:40]!r}; {suggestion(name, CHECKERS)}")
        groups.setdefault((name.lower(), text_of(gold)), []).append(row)
    ids = [
        raw if type(raw) is int else label for raw, label in zip(table.columns["id"], table.labels("id"), strict=True)
    ]

    grades: dict[int, Grade] = {}
    with ExitStack() as stack:
        checkers = {
            name: stack.enter_context(closing(open_checker(name, unsafe_no_sandbox=unsafe_no_sandbox)))
            for name in {name for name, _ in groups}
        }
        for (name, gold), rows in groups.items():
            try:
                checkers[name].validate_gold(gold)
            except ValueError as error:
                raise table.problem(rows[0], f"gold does not suit the {name} checker: {error}") from error
        for (name, gold), rows in groups.items():
            responses = [text_of(table.columns["response"][row]) for row in rows]
            grades.update(zip(rows, checkers[name].grade(gold, responses), strict=True))
    return GradedFile(ids=ids, grades=[grades[row] for row in range(len(ids))])
