"""Comparing a program's output with the expected one.

This happens outside the sandbox, so that a program never sees what is expected.
"""

import json
import re
from decimal import Context, Decimal
from itertools import repeat

# No leading zeros: 007 and 0110 are strings of digits, in which each digit matters.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,4})?")
_TOLERANCE = Decimal("1e-6")
_DOUBLE_NOISE = Decimal("1e-14")  # relative; beyond 1e8 a double cannot keep to the tolerance
_WIDE = Context(prec=60, Emax=10**9, Emin=-(10**9))


def same_output(expected: str, actual: str, *, returned: bool, floats: bool = False) -> bool:
    """Compare printed text, or the JSON of returned values. 5.0 is 5 only in a problem whose answers are `floats`."""
    if returned:
        try:
            return _same_value(json.loads(expected), json.loads(actual), floats)
        except (ValueError, RecursionError):
            return False
    wanted = expected.strip().split("\n")
    got = actual.strip().split("\n")
    return len(wanted) == len(got) and all(map(_same_line, wanted, got, repeat(floats)))


def _same_line(expected: str, actual: str, floats: bool) -> bool:
    if expected.strip() == actual.strip():
        return True
    wanted = expected.split()
    got = actual.split()
    if wanted == got:  # spacing matters in a drawing, not between numbers
        return all(map(_NUMBER.fullmatch, wanted))
    return len(wanted) == len(got) and all(map(_same_word, wanted, got, repeat(floats)))


def _same_word(expected: str, actual: str, floats: bool) -> bool:
    if expected == actual:
        return True
    if not (_NUMBER.fullmatch(expected) and _NUMBER.fullmatch(actual)):
        return False
    if expected.lstrip("+-").isdigit():
        return floats and Decimal(expected) == Decimal(actual)
    return _close(Decimal(expected), Decimal(actual))


def _same_value(expected: object, actual: object, floats: bool) -> bool:
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_same_value, expected, actual, repeat(floats)))
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(_same_value(expected[k], actual[k], floats) for k in expected)
    if isinstance(expected, bool) or isinstance(actual, bool):  # to Python, True == 1
        return expected is actual
    if isinstance(expected, float) and isinstance(actual, int | float):
        return expected == actual or _close(Decimal(expected), Decimal(actual))
    return expected == actual and (floats or type(expected) is type(actual))


def _close(expected: Decimal, actual: Decimal) -> bool:
    if not (expected.is_finite() and actual.is_finite()):
        return False
    allowed = max(_TOLERANCE, _WIDE.multiply(_DOUBLE_NOISE, _WIDE.abs(expected)))
    return _WIDE.abs(_WIDE.subtract(expected, actual)) <= allowed
