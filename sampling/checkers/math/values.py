"""What a formula is worth at fixed sample points. Once known, two formulas compare without any algebra."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from itertools import cycle, islice
from typing import Any, Literal, cast

DIGITS = 200  # of an irrational value
_SLACK = Fraction(1, 10 ** (DIGITS - 15))
_DECIMAL = re.compile(r"([-+]?)(\d*)\.?(\d*)(?:\\overline\{(\d+)\})?(?:(?:[eE]|\\times10\^\{)([-+]?\d{1,3})\}?)?")
_FRACTION = re.compile(r"([-+]?)(?:(\d*) ?\\frac\{(\d+)\}\{(\d+)\}|(?:(\d+) )?(\d+)/(\d+))")


@dataclass(frozen=True, slots=True)
class Number:
    real: Fraction
    imaginary: Fraction = Fraction(0)
    exact: bool = True


@dataclass(frozen=True, slots=True)
class Bounds:
    """Limits on ln|x|, for an x with too many digits to compute."""

    low: float
    high: float


Sample = Number | Bounds | str | None  # a string is an infinity; None is outside the formula's domain


@dataclass(frozen=True, slots=True)
class Value:
    state: Literal["sampled", "symbolic", "unreadable"]
    samples: tuple[Sample, ...] = ()  # just one for a constant
    variables: frozenset[str] | None = None  # None if not known


def plain_number(text: str) -> Fraction | None:
    """The value of an integer, decimal, fraction or mixed number, none of which needs the worker."""
    text = re.sub(r"^([-+]) ", r"\1", text)
    decimal = _DECIMAL.fullmatch(text)
    if decimal and any(decimal.group(2, 3, 4)):
        sign, whole, places, repeating, exponent = decimal.groups("")
        size = Fraction(int(whole + places or 0))
        if repeating:
            size += Fraction(int(repeating), 10 ** len(repeating) - 1)
        size *= Fraction(10) ** (int(exponent or 0) - len(places))
    elif fraction := _FRACTION.fullmatch(text):
        sign = fraction[1]
        whole, top, bottom = fraction.group(2, 3, 4) if fraction[3] else fraction.group(5, 6, 7)
        if not int(bottom):
            return None
        size = int(whole or 0) + Fraction(int(top), int(bottom))
    else:
        return None
    return -size if sign == "-" else size


def decode(reply: dict[str, Any]) -> Value:
    """Turn the worker's JSON into a `Value`."""

    def sample(sent: Any) -> Sample:
        if isinstance(sent, dict):
            real, imaginary = (Fraction(int(top, 16), int(bottom, 16)) for top, bottom in sent["parts"])
            return Number(real=real, imaginary=imaginary, exact=sent["exact"])
        if isinstance(sent, list):
            low, high = sent
            return Bounds(low=low, high=high)
        return cast(str | None, sent)

    variables = frozenset(reply["variables"]) if "variables" in reply else None
    return Value(reply["state"], tuple(map(sample, reply.get("samples", ()))), variables)


def paired(first: Value, second: Value) -> list[tuple[Sample, Sample]]:
    """The samples at each point where both are defined."""
    pairs = zip(cycle(first.samples), cycle(second.samples))
    count = max(len(first.samples), len(second.samples))
    return [(a, b) for a, b in islice(pairs, count) if a is not None and b is not None]


def same_sample(a: Sample, b: Sample) -> bool | None:
    """Tell whether two samples are equal, or return None if only their bounds are known and those overlap."""
    if isinstance(a, Number) and isinstance(b, Number):
        if a.exact and b.exact:
            return a == b
        return close(a.real, b.real) and close(a.imaginary, b.imaginary)
    if isinstance(a, Number | Bounds) and isinstance(b, Number | Bounds):
        first = _bounds(a)
        second = _bounds(b)
        return False if first.high < second.low or second.high < first.low else None
    return a == b


def close(a: Fraction, b: Fraction) -> bool:
    return abs(a - b) <= _SLACK * abs(a)


def _bounds(sample: Number | Bounds) -> Bounds:
    if isinstance(sample, Bounds):
        return sample
    size = max(abs(sample.real), abs(sample.imaginary))
    log = math.log(size.numerator) - math.log(size.denominator) if size else -math.inf
    return Bounds(low=log - 1, high=log + 1)
