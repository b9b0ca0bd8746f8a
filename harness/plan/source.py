"""A plan as its author wrote it, and how it differs from a locked one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from harness.errors import UsageError
from harness.plan.fields import FieldError
from harness.plan.guidance import METHODS
from harness.plan.schema import Plan
from harness.plan.study import Study
from harness.plan.yaml_text import Place, YamlDocument

_MOST_SHOWN = 20
_ABSENT = "absent"
_REMEDIES = {
    "missing": "is required. Add it",
    "float_parsing": "needs a plain number such as 0.05, with a point and no % sign",
    "finite_number": "needs a finite number",
    "int_parsing": "needs a whole number in plain digits",
    "model_type": "needs `key: value` lines beneath it, or {}",
    "model_attributes_type": "needs `key: value` lines",
    "list_type": "needs a list, such as [a, b]",
    "string_type": "needs text. Put it in quotes",
}


@dataclass(frozen=True, slots=True)
class Difference:
    line: int
    field: str
    locked: str
    now: str

    def __str__(self) -> str:
        return f"line {self.line}  {self.field}  locked {self.locked}, now {self.now}"


@dataclass(frozen=True, slots=True)
class PlanSource:
    name: str
    plan: Plan
    document: YamlDocument

    @classmethod
    def read(cls, study: Study, name: str) -> "PlanSource":
        path = study.plan_path(name)
        if not path.is_file():
            raise UsageError(f"there is no prereg/{path.name}. Plans here: {', '.join(study.plan_names()) or 'none'}")
        document = YamlDocument.read(path, study.relative(path))
        return cls.validated(name, document, document.value)

    @classmethod
    def validated(cls, name: str, document: YamlDocument, values: object) -> "PlanSource":
        """The plan that `values` state, with any fault named by its line in `document`."""
        try:
            return cls(name, Plan.model_validate(values), document)
        except ValidationError as error:
            problems = [document.problem(*explained(details)) for details in error.errors()[:_MOST_SHOWN]]
            raise UsageError("\n  ".join([f"{document.shown_as} is not a valid plan", *problems])) from error

    def refusal(self, place: Place, message: str, act: str = "locked") -> UsageError:
        return UsageError(f"{self.document.shown_as} cannot be {act}\n  {self.document.problem(place, message)}")

    def differences(self, locked: Plan) -> list[Difference]:
        return [
            Difference(self.document.line(place), field.lstrip("."), *_contrasted(old, new))
            for place, field, old, new in _walk(
                locked.model_dump(mode="json"), self.plan.model_dump(mode="json"), (), ""
            )
        ]


def changed_fields(old: Plan, new: Plan) -> list[str]:
    changes = _walk(old.canonical(), new.canonical(), (), "")
    return ["{} from {} to {}".format(field.lstrip("."), *_contrasted(*values)) for _, field, *values in changes]


def explained(details: ErrorDetails) -> tuple[Place, str]:
    place = tuple(part for part in details["loc"] if part not in (*METHODS, "[key]"))  # pydantic adds a union's tag
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, FieldError):
        return (*place, *cause.place), str(cause)
    message = str(cause or _REMEDIES.get(details["type"]) or re.sub(r"^\w+ should", "must", details["msg"]))
    return place, message + (f" (found {details['input'][:60]!r})" if isinstance(details["input"], str) else "")


def _walk(old: Any, new: Any, place: Place, field: str) -> Iterator[tuple[Place, str, Any, Any]]:
    if old == new:
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _walk(old.get(key), new.get(key), (*place, key), f"{field}.{key}")
    elif isinstance(old, list) and isinstance(new, list) and isinstance((old + new)[0], dict):
        before = {entry["name"]: entry for entry in old}
        for index, entry in enumerate(new):
            yield from _walk(before.pop(entry["name"], None), entry, (*place, index), f"{field}[{entry['name']}]")
        yield from ((place, f"{field}[{name}]", entry, None) for name, entry in before.items())
    else:
        yield place, field, old, new


def _contrasted(old: Any, new: Any) -> tuple[str, str]:
    """Both values in ASCII, so that a newline or another Unicode form shows; long texts from where they part."""
    if isinstance(old, str) and isinstance(new, str):
        start = max(0, len(commonprefix([old, new])) - 30)  # noqa: RUF071
        old, new = ("..." * (start > 0) + t[start : start + 70] + "..." * (len(t) > start + 70) for t in (old, new))
    shown = [
        _ABSENT if value is None else "present" if isinstance(value, dict) else ascii(value) for value in (old, new)
    ]
    return shown[0], shown[1]
