"""Whether a program's output is the expected one. Compared outside the sandbox, which never sees the latter."""

import json
import re
from decimal import Context, Decimal

# No leading zeros: 007 and 0110 are strings of digits, in which each digit matters.
_NUMBER = re.compile(r"[-+]?(?:(?:0|[1-9][0-9]*+)(?:\.[0-9]*+)?|\.[0-9]++)(?:[eE][-+]?[0-9]{1,4})?")
_TOLERANCE = Decimal("1e-6")
_WIDE = Context(prec=60, Emax=10**9, Emin=-(10**9))


def same_output(expected: str, actual: str, *, returned: bool) -> bool:
    """Compare printed text, or the JSON of returned values."""
    if returned:
        try:
            return _same_value(json.loads(expected), json.loads(actual))
        except (ValueError, RecursionError):
            return False
    wanted, got = (text.strip().split("\n") for text in (expected, actual))
    return len(wanted) == len(got) and all(map(_same_line, wanted, got))


def _same_line(expected: str, actual: str) -> bool:
    if expected.strip() == actual.strip():
        return True
    wanted, got = expected.split(), actual.split()
    if wanted == got:  # spacing matters in a drawing, not between numbers
        return all(map(_NUMBER.fullmatch, wanted))
    return len(wanted) == len(got) and all(map(_same_word, wanted, got))


def _same_word(expected: str, actual: str) -> bool:
    if expected == actual:
        return True
    if not (_NUMBER.fullmatch(expected) and _NUMBER.fullmatch(actual)):
        return False
    if expected.lstrip("+-").isdigit():
        return Decimal(expected) == Decimal(actual)
    return _close(Decimal(expected), Decimal(actual))


def _same_value(expected: object, actual: object) -> bool:
    if expected == actual:
        return True
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(_same_value, expected, actual))
    if isinstance(expected, dict) and isinstance(actual, dict):
        return expected.keys() == actual.keys() and all(_same_value(expected[key], actual[key]) for key in expected)
    if isinstance(expected, float) and isinstance(actual, int | float):
        return _close(Decimal(expected), Decimal(actual))
    return False


def _close(expected: Decimal, actual: Decimal) -> bool:
    """Absolute or relative error, as contests state it."""
    if not (expected.is_finite() and actual.is_finite()):
        return False
    return _WIDE.abs(_WIDE.subtract(expected, actual)) <= _WIDE.multiply(
        _TOLERANCE, max(Decimal(1), _WIDE.abs(expected))
    )
