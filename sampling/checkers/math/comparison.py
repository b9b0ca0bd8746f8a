"""Deciding whether an answer says what the gold says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from sampling.checkers.math.algebra import Algebra, UndecidedError
from sampling.checkers.math.structure import Node
from sampling.checkers.math.values import Number, Value, close, paired, same_sample

_ROUNDED = re.compile(r"-?(\d*)\.(\d{6,})")
_QUANTITY = re.compile(r"\D+|[A-Za-z]\^\{?\d\}?")
_COMMAND = re.compile(r"\\(?:sum|prod|int|infty|frac|sqrt|pi|cdot|times)(?![a-zA-Z])")
_SERIES = re.compile(r"(?!\{)[^_=]*\\(?:sum|prod|int)(?![a-zA-Z])")
_PLAIN = re.compile(r"[a-zA-Z0-9 .+\-*/^_=(){}]{1,200}")
_COLLECTIONS = ("list", "set")


@dataclass(frozen=True, slots=True)
class Comparison:
    algebra: Algebra
    tolerance: Fraction = Fraction(0)
    symbolic: bool = True  # whether formulas without a value go to math-verify, at one slow call a pair
    cased: bool = False  # whether R and r are two variables

    def same(self, gold: Node, answer: Node) -> bool:
        """Tell whether the answer equals the gold. Raises UndecidedError rather than guess."""
        if gold == answer:
            return True
        kinds = (gold.kind, answer.kind)
        if "numeral" in kinds:  # the question names the base, so an answer may leave it out
            return gold.text.lstrip("0") == answer.text.lstrip("0") and "formula" in kinds
        if "relation" in kinds or not _same_name(gold.name, answer.name, self.cased):
            return self._same_relation(gold, answer)
        if answer.kind == "list" and len(set(answer.parts)) == 1 and not gold.parts:  # one answer, said twice
            return self.same(gold, answer.parts[0])
        if gold.kind == "set" and len(gold.parts) == 1 and answer.kind not in _COLLECTIONS:
            return self.same(gold.parts[0], answer)
        if answer.kind == "set" and len(answer.parts) == 1 and gold.kind not in _COLLECTIONS:
            return self.same(gold, answer.parts[0])
        if set(kinds) <= set(_COLLECTIONS) or kinds == ("union", "union"):
            return self._in_any_order(gold.parts, answer.parts)
        if gold.parts or answer.parts or "set" in kinds:
            return _same_layout(gold, answer) and all(map(self.same, gold.parts, _by_name(answer)))
        if "words" in kinds:
            return _letters(gold.text) == _letters(answer.text)
        if self._same_formula(gold.text, answer.text):
            return True
        # 25% answers both "what percentage" and "what fraction".
        return kinds.count("percent") == 1 and self._same_formula(_as_share(gold), _as_share(answer))

    def _in_any_order(self, golds: Sequence[Node], answers: Sequence[Node]) -> bool:
        if len(golds) != len(answers):
            return False
        left = list(answers)
        for gold in golds:
            match = gold if gold in left else next((answer for answer in left if self.same(gold, answer)), None)
            if match is None:
                return False
            left.remove(match)
        return True

    def _same_formula(self, gold: str, answer: str) -> bool:
        if gold == answer:
            return True
        if not self.symbolic and (is_series(gold) or is_series(answer)):
            return False
        first = self._value(gold)
        if is_series(answer) and _lacks_variable(first, _as_written(answer, first)):
            return False
        second = self._value(answer)
        if "unreadable" in (first.state, second.state):
            return False
        pairs = paired(first, second)
        if not pairs:
            worth_asking = self.symbolic and not _lacks_variable(first, second)
            return worth_asking and self.algebra.same_symbolically(gold, answer, cased=self.cased)
        a = _real(first)
        b = _real(second)
        if a is not None and b is not None and (self._tolerates(a, b) or _rounds(answer, b, a) or _rounds(gold, a, b)):
            return True
        verdicts = set()
        for pair in pairs:
            verdict = same_sample(*pair)
            if verdict is False:
                return False
            verdicts.add(verdict)
        if None in verdicts:
            raise UndecidedError("the values are too large to compare")
        return True

    def _value(self, formula: str) -> Value:
        return self.algebra.value(formula, cased=self.cased)

    def _tolerates(self, a: Fraction, b: Fraction) -> bool:
        return self.tolerance > 0 and abs(a - b) <= self.tolerance

    def _same_relation(self, gold: Node, answer: Node) -> bool:
        if gold.kind == "formula" and not gold.name and answer.text == "=":
            # "a + b = 12" gives the value asked for, while "2x + y = 12" is a line.
            quantity, value = answer.parts
            return bool(_QUANTITY.fullmatch(quantity.text)) and value.text != "0" and self.same(gold, value)
        first = _as_relation(gold)
        second = _as_relation(answer)
        if first is None or second is None or first.text != second.text:
            return False
        if all(map(self.same, first.parts, second.parts)):
            return True
        if len(first.parts) != 2:
            return False
        # Moved to one side, the two must differ by a constant factor: a positive one, for inequalities.
        sides = [self._value(f"({node.parts[0].text})-({node.parts[1].text})") for node in (first, second)]
        ratios = []
        for a, b in paired(*sides):
            if not (isinstance(a, Number) and isinstance(b, Number)) or a.imaginary or b.imaginary:
                return False
            if bool(a.real) != bool(b.real):
                return False
            if a.real:
                ratios.append(b.real / a.real)
        return len(ratios) > 2 and all(close(ratios[0], r) for r in ratios) and (first.text == "=" or ratios[0] > 0)


def is_series(formula: str) -> bool:
    """Whether the text alone shows a sum, product or integral. Those get no value, and are the slowest to parse."""
    return bool(_SERIES.match(formula) and _PLAIN.fullmatch(_COMMAND.sub(" ", formula)))


def may_use(series: str, variable: str) -> bool:
    letters = _COMMAND.sub(" ", series.replace(r"\int", " x")).lower()  # an integral with no "dt" is over x
    return len(variable) > 1 or variable.lower() in letters


def _as_written(series: str, gold: Value) -> Value:
    """A series, unparsed, with each of the gold's variables that its text may use."""
    return Value("symbolic", variables=frozenset(name for name in gold.variables or () if may_use(series, name)))


def _lacks_variable(gold: Value, answer: Value) -> bool:
    """Whether the gold varies with a letter that the answer does not use, so that they cannot be equal."""
    varies = len({sample for sample in gold.samples if sample is not None}) > 1
    return varies and answer.variables is not None and bool((gold.variables or frozenset()) - answer.variables)


def _same_name(first: str, second: str, cased: bool) -> bool:
    if not first or not second or first == second or (not cased and first.lower() == second.lower()):
        return True
    if "(" in first and "(" in second:
        return False
    # x_1 and x, f(x) and y, or a name in words: each pair can stand for one thing.
    if "_" in first and "_" in second:
        return re.sub("[{}]", "", first) == re.sub("[{}]", "", second)
    return first.partition("_")[0] == second.partition("_")[0] or max(len(first), len(second)) > 3


def _same_layout(gold: Node, answer: Node) -> bool:
    if len(gold.parts) != len(answer.parts):
        return False
    if gold.kind == answer.kind:
        return gold.text == answer.text
    if gold.kind == "list":  # two numbers in parentheses could be an interval
        return answer.text == "()" and len(gold.parts) > 2
    if gold.kind == "matrix":
        return answer.text == "()" and set(gold.text.split(",")) == {"1"}
    is_column = answer.kind == "matrix" and set(answer.text.split(",")) == {"1"}
    return gold.text == "()" and not gold.name and (answer.kind == "list" or is_column)


def _by_name(answer: Node) -> Sequence[Node]:
    """The parts in order, where "y = 2, x = 3" is the point (3, 2)."""
    named = answer.kind == "list" and all(part.name for part in answer.parts)
    return sorted(answer.parts, key=lambda part: part.name) if named else answer.parts


def _as_relation(node: Node) -> Node | None:
    if node.kind == "formula" and node.name:
        return Node("relation", "=", (Node("formula", node.name), replace(node, name="")))
    return node if node.kind == "relation" else None


def _as_share(node: Node) -> str:
    return rf"\frac{{{node.text}}}{{100}}" if node.kind == "percent" else node.text


def _letters(text: str) -> str:
    return re.sub(r"[\s{}]|\.(?!\d)", "", text).casefold()


def _real(value: Value) -> Fraction | None:
    first = value.samples[0]
    return first.real if len(value.samples) == 1 and isinstance(first, Number) and not first.imaginary else None


def _rounds(text: str, decimal: Fraction, other: Fraction) -> bool:
    """Whether `text` rounds, to at least six places and six figures, a number that has no short decimal form."""
    digits = _ROUNDED.fullmatch(text)
    if digits is None or len((digits[1] + digits[2]).lstrip("0")) < 6 or 10**40 % other.denominator == 0:
        return False
    return 2 * abs(decimal - other) <= Fraction(1, 10 ** len(digits[2]))
