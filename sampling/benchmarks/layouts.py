"""Rows of question-and-answer benchmarks, in the columns that their publishers use."""

import ast
import json
from contextlib import suppress
from string import ascii_uppercase
from typing import Any

from sampling.benchmarks.protocol import Layout, Problem, Row, text_hash
from sampling.seeds import derive_seed

_QUESTION = {"question": ("question", "problem", "prompt")}
_ANSWER = {"answer": ("answer", "gold", "final_answer")}
_ID = {"id": ("id", "unique_id", "question_id")}
_WRONG_OPTIONS = ("Incorrect Answer 1", "Incorrect Answer 2", "Incorrect Answer 3")


def text_of(value: Any) -> str:
    """A cell as text. A spreadsheet or a data frame turns the answer 17 into 17.0, and an empty cell into NaN."""
    if value is None or value != value:
        return ""
    if isinstance(value, dict):
        return json.dumps(value)
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).replace("\r\n", "\n").strip()


def required_text(row: Row, name: str) -> str:
    if not (text := text_of(row[name])):
        raise ValueError(f"{name} is empty. Fill it in or remove the row")
    return text


def _texts(value: Any) -> list[str]:
    """A list, a list of texts that was saved in a CSV cell, or one value."""
    if isinstance(value, str) and value.lstrip().startswith(("['", '["')) and len(value) < 100_000:
        with suppress(ValueError, SyntaxError, RecursionError, MemoryError):
            value = ast.literal_eval(value.strip())
    return [text_of(item) for item in (value if isinstance(value, list) else [value])]


def _with_options(question: str, options: list[str]) -> str:
    if not 2 <= len(options) <= 10:
        raise ValueError(f"choices must list 2 to 10 options, not {len(options)}")
    return f"{question}\n\n" + "\n".join(
        f"{letter}) {text}" for letter, text in zip(ascii_uppercase, options, strict=False)
    )


def _plain(row: Row) -> Problem:
    question = required_text(row, "question")
    gold = ", ".join(_texts(row["answer"])).rpartition("####")[2].strip()  # GSM8K's follows its worked solution
    if not gold:
        raise ValueError("answer is empty. Fill it in or remove the row")
    if text_of(row.get("choices")):
        options = _texts(row["choices"])
        question, letters = _with_options(question, options), ascii_uppercase[: len(options)]
        if gold.upper() not in list(letters):
            if gold not in options or gold.isdecimal():  # a number could be a position, from 0 or from 1
                raise ValueError(f"answer must be the letter of the right choice, A to {letters[-1]}")
            gold = letters[options.index(gold)]
    return Problem(text_of(row.get("id")) or text_hash(question), question, gold, text_of(row.get("public_tests")))


def _olympiad(row: Row) -> Problem:
    problem = _plain(row)
    parts = [text_of(row.get("context")), problem.question]
    if text_of(row.get("is_multiple_answer")).lower() in ("true", "1"):
        parts.append("There are several answers. Give them together, separated by commas.")
    if unit := text_of(row.get("unit")):
        parts.append(f"The unit of the answer is {unit}. Leave it out of the final answer.")
    tolerance = f"\\tolerance{{{error}}}" if (error := text_of(row.get("error"))) else ""
    return Problem(problem.id, "\n".join(filter(None, parts)), problem.gold + tolerance)


def _gpqa(row: Row) -> Problem:
    """The options' order hashes the question, so it is the same in every run and on every machine."""
    question = required_text(row, "Question")
    options = [required_text(row, name) for name in ("Correct Answer", *_WRONG_OPTIONS)]
    order = sorted(range(len(options)), key=lambda index: derive_seed("options", text_hash(question), index))
    shuffled = _with_options(question, [options[index] for index in order])
    return Problem(text_hash(question), shuffled, ascii_uppercase[order.index(0)])


def named(*headings: str) -> dict[str, tuple[str, ...]]:
    return {heading: (heading,) for heading in headings}


OWN_FILE = Layout(_QUESTION | _ANSWER, _ID | named("choices", "public_tests"), _plain)
MATH500 = Layout(_QUESTION | _ANSWER, {"id": ("unique_id",)}, _plain)
HASHED_IDS = Layout(_QUESTION | _ANSWER, {}, _plain)  # GSM8K has no ids, and those of the AIME copies collide
OLYMPIADBENCH = Layout(
    _QUESTION | {"answer": ("final_answer",)}, named("id", "context", "is_multiple_answer", "unit", "error"), _olympiad
)
GPQA = Layout(named("Question", "Correct Answer", *_WRONG_OPTIONS), {}, _gpqa)
