"""Rigorous bounds on numbers such as 9^9^9^9, by interval arithmetic that never expands them."""

import math
import sys
from typing import Any

import sympy
from mpmath import iv

_CLAMP = 1e30  # beyond e^±this, a bound is given up on one side


def log_bounds(expression: Any) -> list[float]:
    """Bound ln|expression| from below and above, for one without variables. Unknown limits are infinite."""
    try:
        log = _log_size(expression)
        # A finite upper limit says "not zero" and must survive the conversion to a float.
        low = min(float(log.a), _CLAMP)
        high = max(float(log.b), -_CLAMP)
    except (ArithmeticError, ValueError, TypeError):
        return [-math.inf, math.inf]
    if low == -math.inf and _never_zero(expression):
        low = -sys.float_info.max
    return [low - 1 if low < 0 else low * 0.999 - 1, high * 0.999 + 1 if high < 0 else high * 1.001 + 1]


def _never_zero(expression: Any) -> bool:
    if expression.is_Pow:
        return _never_zero(expression.base)
    if expression.is_Mul:
        return all(map(_never_zero, expression.args))
    return isinstance(expression, sympy.factorial | sympy.exp) or bool(expression.is_Atom and expression != 0)


def _log_size(expression: Any) -> Any:
    if expression.is_Pow:
        return _interval(expression.exp) * _log_size(expression.base)
    if expression.is_Mul:
        return sum(map(_log_size, expression.args))
    return iv.log(abs(_interval(expression)))


def _exp(power: Any) -> Any:
    low = 0 if power.a < -_CLAMP else iv.exp(min(power.a, iv.mpf(_CLAMP))).a
    high = iv.inf if power.b > _CLAMP else iv.exp(max(power.b, iv.mpf(-_CLAMP))).b
    return iv.mpf([low, high])


def _interval(expression: Any) -> Any:
    if expression.is_Rational:
        return iv.mpf(expression.p) / expression.q
    if expression in (sympy.pi, sympy.E):
        return +iv.pi if expression == sympy.pi else +iv.e
    parts = [_interval(part) for part in expression.args]
    if expression.is_Add:
        return sum(parts)
    if expression.is_Mul:
        return math.prod(parts)
    if expression.is_Pow and parts[0].a > 0:
        return _exp(parts[1] * iv.log(parts[0]))
    if isinstance(expression, sympy.exp):
        return _exp(parts[0])
    if isinstance(expression, sympy.Abs):
        return abs(parts[0])
    if isinstance(expression, sympy.floor | sympy.ceiling):
        return parts[0] + iv.mpf([-1, 1])
    if isinstance(expression, sympy.factorial) and parts[0].a >= 1:  # (n/e)^n <= n! <= n^n
        return _exp(parts[0] * (iv.log(parts[0]) - iv.mpf([0, 1])))
    if isinstance(expression, sympy.binomial) and parts[0].a > parts[1].b and parts[1].a >= 1:
        n, k = parts  # (n/k)^k <= C(n, k) <= (en/k)^k
        return _exp(k * (iv.log(n / k) + iv.mpf([0, 1])))
    raise ValueError("no bound is known")
