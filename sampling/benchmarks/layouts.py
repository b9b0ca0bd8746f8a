"""Rows of question-and-answer benchmarks, in the columns that their publishers use."""

import re
from typing import Any

from sampling.benchmarks.cells import passage, required_text, text_of, unpacked
from sampling.benchmarks.options import LETTERS, OPTION_COLUMNS, options_of, right_letter, with_options
from sampling.benchmarks.protocol import Layout, Problem, Row, text_hash
from sampling.seeds import derive_seed

OTHER_ANSWERS = ("gold", "final_answer")
_QUESTION = {"question": ("question", "problem", "prompt")}
_ANSWER = {"answer": ("answer", *OTHER_ANSWERS)}
_OWN_OPTIONAL = {
    "id": ("id", "unique_id", "question_id"),
    "context": ("context", "passage"),
    "choices": ("choices", "options"),
    **OPTION_COLUMNS,
}
_WRONG_OPTIONS = ("Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")
_CALCULATOR_NOTE = re.compile(r"<<[^<>=]{1,200}=[^<>]{1,50}>>")


def _gold(value: Any, *, several: bool) -> str:
    value = unpacked(value, "['", '["')
    answers = [text_of(answer) for answer in (value if isinstance(value, list) else [value])]
    if not several:
        answers = list(dict.fromkeys(answers))
        if len(answers) > 1:
            raise ValueError(
                f"answer is a list of {len(answers)}, which may all be required or be spellings of one. "
                'Write one text: "3, 4" for two answers, "[3, 4]" for an interval'
            )
    return final_answer(", ".join(answers))


def final_answer(gold: str) -> str:
    """Drop the worked solution that GSM8K puts before `####` and its answer.

    A program's tests, which are JSON, stay whole: an expected output may draw with that mark.
    """
    return gold if gold.startswith("{") else gold.rpartition("####")[2].strip()


def _plain(row: Row, *, several: bool = False) -> Problem:
    several = several or _has_several_answers(row)
    question = passage(row, "question")
    if not question:
        raise ValueError("question is empty. Fill it in or remove the row")
    gold = _gold(row["answer"], several=several)
    if not gold:
        raise ValueError("answer is empty. Fill it in or remove the row")
    for name in OTHER_ANSWERS:
        other = _gold(row.get(name), several=several)
        if other and other.strip("$ ") != gold.strip("$ "):
            raise ValueError(
                f"{name} and another column give different answers. Name the right column: "
                f"--column answer={name}, or `columns: {{answer: {name}}}` in a plan"
            )
    context = passage(row, "context")
    if context not in question:
        question = f"{context}\n\n{question}"
    if options := options_of(row):
        question = with_options(question, options)
        gold = right_letter(gold, options)
    solution, mark, _ = text_of(row["answer"]).rpartition("####")
    return Problem(
        id=text_of(row.get("id")) or text_hash(question),
        question=question,
        gold=gold,
        public=text_of(row.get("public_tests")),
        gsm8k_style=bool(mark and _CALCULATOR_NOTE.search(solution)),
    )


def _has_several_answers(row: Row) -> bool:
    return text_of(row.get("is_multiple_answer")).lower() in ("true", "1")


def _olympiad(row: Row) -> Problem:
    problem = _plain(row, several=True)
    parts = [problem.question]
    if _has_several_answers(row):
        parts.append("There are several answers. Give them together, separated by commas.")
    if unit := text_of(row.get("unit")):
        parts.append(f"The unit of the answer is {unit}. Leave it out of the final answer.")
    error = text_of(row.get("error"))
    tolerance = f"\\tolerance{{{error}}}" if error else ""
    return Problem(id=problem.id, question="\n".join(parts), gold=problem.gold + tolerance)


def _gpqa(row: Row) -> Problem:
    """Read a row of GPQA and shuffle its options.

    Their order comes from a hash of the question, so it is the same in every run and on every machine.
    """
    question = required_text(row, "Question")
    options = [required_text(row, name) for name in ("Correct Answer", *_WRONG_OPTIONS)]
    order = sorted(range(len(options)), key=lambda index: derive_seed("options", text_hash(question), index))
    shuffled = with_options(question, [options[index] for index in order])
    return Problem(id=text_hash(question), question=shuffled, gold=LETTERS[order.index(0)])


def named(*headings: str) -> dict[str, tuple[str, ...]]:
    return {heading: (heading,) for heading in headings}


OWN_FILE = Layout(
    required=_QUESTION | _ANSWER,
    optional=_OWN_OPTIONAL | named("public_tests", "is_multiple_answer", *OTHER_ANSWERS),
    problem=_plain,
)
MATH500 = Layout(required=_QUESTION | _ANSWER, optional={"id": ("unique_id",)}, problem=_plain)
HASHED_IDS = Layout(
    required=_QUESTION | _ANSWER, optional={}, problem=_plain
)  # GSM8K has no ids, and those of the AIME copies collide
OLYMPIADBENCH = Layout(
    required=_QUESTION | {"answer": ("final_answer",)},
    optional=named("id", "context", "is_multiple_answer", "unit", "error"),
    problem=_olympiad,
)
GPQA = Layout(required=named("Question", "Correct Answer", *_WRONG_OPTIONS), optional={}, problem=_gpqa)
