"""Reads school algebra without math-verify's parser, which takes 5 to 200 ms a formula.

It knows numbers, letters, pi, the four operations, powers, fractions and square roots, and gives each the meaning that
the parser does. All else, and all that the parser reads in a way of its own, is left to the parser.
"""

import re
from typing import Any

import sympy

_TOKEN = re.compile(r"\\[a-zA-Z]+|[0-9]+(?:\.[0-9]+)?|[^ ]")
_NUMBER = re.compile(r"(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?")
# The others can be a differential, an exponent, a function, the imaginary unit, a transpose or the word "or".
_LETTER = re.compile(r"[a-ci-np-zA-CJ-NP-SU-Z]")
_MAY_BE_A_WORD = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{3}")
_TIMES = ("*", r"\cdot", r"\times")
_ENDS_A_PRODUCT = ("", "+", "-", "/", ")", "}", *_TIMES)
_LONGEST = 200  # characters, which bounds the recursion


class _NotSimpleError(Exception):
    pass


def read_simple(text: str, *, cased: bool) -> Any:
    """Return a formula as an unevaluated expression, or None if it takes the parser."""
    if len(text) > _LONGEST or _MAY_BE_A_WORD.search(text):
        return None
    try:
        return _Formula(text, cased).sum_up_to("")
    except _NotSimpleError:
        return None


class _Formula:
    def __init__(self, text: str, cased: bool) -> None:
        self._unread = _TOKEN.findall(text)[::-1]
        self._cased = cased

    def sum_up_to(self, closer: str) -> Any:
        terms = [self._term()]
        while self._next in ("+", "-"):
            terms.append(self._term() if self._take() == "+" else _negative(self._term()))
        _require(self._take() == closer)
        return sympy.Add(*terms, evaluate=False)

    @property
    def _next(self) -> str:
        return self._unread[-1] if self._unread else ""

    def _take(self) -> str:
        return self._unread.pop() if self._unread else ""

    def _term(self) -> Any:
        term = self._product()
        while self._next in ("/", *_TIMES):
            is_quotient = self._take() == "/"
            operand = self._product()
            term = _quotient(term, operand) if is_quotient else sympy.Mul(term, operand, evaluate=False)
        return term

    def _product(self) -> Any:
        """Read factors that stand side by side. They bind more tightly than a slash does."""
        if self._next == "-":
            self._take()
            return _negative(self._product())
        factors = [self._power()]
        while self._next not in _ENDS_A_PRODUCT:
            _require(not _NUMBER.match(self._next))
            base = factors[-1].base if factors[-1].is_Pow else factors[-1]
            _require(self._next != "(" or not (base.is_Symbol or base == sympy.pi))  # it may be a call
            factors.append(self._power())
            _require(not factors[-1].is_Rational)  # it may be a mixed number
        return sympy.Mul(*factors, evaluate=False)

    def _power(self) -> Any:
        base = self._factor()
        if self._next != "^":
            return base
        self._take()
        exponent = self._braced() if self._next == "{" else self._atom()
        return sympy.Pow(base, exponent, evaluate=False)

    def _factor(self) -> Any:
        if self._next not in ("(", r"\frac", r"\sqrt"):
            return self._atom()
        opener = self._take()
        if opener == "(":
            return self.sum_up_to(")")
        if opener == r"\frac":
            return _quotient(self._braced(), self._braced())
        return sympy.Pow(self._braced(), sympy.S.Half, evaluate=False)

    def _braced(self) -> Any:
        _require(self._take() == "{")
        return self.sum_up_to("}")

    def _atom(self) -> Any:
        token = self._take()
        if token == r"\pi":
            return sympy.pi
        if _LETTER.fullmatch(token):
            return sympy.Symbol(token if self._cased else token.lower())
        _require(bool(_NUMBER.fullmatch(token)))
        return sympy.Number(token)


def _negative(value: Any) -> Any:
    return -value if value.is_Number else sympy.Mul(-1, value, evaluate=False)


def _quotient(top: Any, bottom: Any) -> Any:
    if top.is_Integer and bottom.is_Integer:
        _require(bottom != 0)
        return sympy.Rational(top, bottom)
    return sympy.Mul(top, sympy.Pow(bottom, -1, evaluate=False), evaluate=False)


def _require(is_simple: bool) -> None:
    if not is_simple:
        raise _NotSimpleError
