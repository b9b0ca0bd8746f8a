"""Strips what is only presentation from an answer: delimiters, spacing, fonts, units and digit grouping."""

import re

_SYMBOLS = {
    "\u2212": "-",
    "\u2013": "-",
    "\u00d7": r"\times ",
    "·": r"\cdot ",
    "÷": "/",
    "π": r"\pi ",
    "∞": r"\infty ",
    "±": r"\pm ",
    "≤": r"\le ",
    "≥": r"\ge ",
    "\u222a": r"\cup ",
    "∈": r"\in ",
    "°": r"^\circ ",
    "√": r"\sqrt ",
    "²": "^2",
    "³": "^3",
    "½": r"\frac{1}{2}",
    "€": "",
    "£": "",
    "¥": "",
    "\uff0c": ",",
    "~": " ",
    ";": ",",
}
_TEXT = r"\\(?:text(?:bf|it|rm|normal)?|math(?:rm|bf|it|sf)|mbox|boldsymbol|boxed)"
_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"\$ ?, ?\$", ", "),
        (r"(?<=\d)(?:\{,\}|,\\! ?|\\,| )(?=\d{3}(?![\d/]))", ""),
        (r"^\\(?=\d)", ""),  # what is left of \$ once a dollar sign is lost
        (r"(\\\\)|\\[,:! ]|\\q?quad\b|\\[()\[\]]|\\?\$|\\displaystyle", r"\1 "),
        (r"\\(?:left|right|[bB]igg?[lr]?)(?![a-zA-Z])\.?", ""),
        (r"\\[dtc](frac|binom)", r"\\\1"),
        (r"\\([lg]e)q(?:slant)?(?![a-z])|([<>])=", lambda m: {"<": r"\le ", ">": r"\ge "}.get(m[2], rf"\{m[1]} ")),
        (r"\\([lg])t(?![a-z])", lambda m: "<" if m[1] == "l" else ">"),
        (r"\\lbrace", r"\\{"),
        (r"\\rbrace", r"\\}"),
        (r"\\(?:emptyset|varnothing)", r"\\{\\}"),
        (r"\\mathbb ?\{?R\}?(?!\^)", r"(-\\infty,\\infty)"),
        (r"\^ ?(?:\\circ|\{ ?\\circ ?\})|\\degree\b", "°"),
        (r"(\\(?:sin|cos|tan|cot|sec|csc)(?:\^\d)?) ?(?:\( ?([\d.]+) ?° ?\)|([\d.]+) ?°)", r"\1(\2\3\\pi/180)"),
        (r"°(?: ?[CF]\b)?", ""),
        (rf"{_TEXT} ?\{{ ?([ie]) ?\}}", r" \1"),
        (rf"(?:, ?)?{_TEXT} ?\{{,? ?(?:and|or) ?\}}", ", "),
        (r"\s+", " "),
    )
]
_TEXT_GROUP = re.compile(rf"{_TEXT} ?\{{((?:[^{{}}]|\{{[^{{}}]*\}})*)\}}")
_CONJUNCTION = re.compile(r",? (?:and|or) (?!more|less|fewer|greater)")
_UNIT_MARK = "\x01"  # left where \text began, as "5\text{m}" has a unit and "5m" a variable
_ANY_INTEGER = re.compile(r"(?:,|\x01?(?:for|where)(?: all| any)?) ?[kmn] ?\\in ?\\mathbb ?\{?Z\}?$")
_UNIT = re.compile(r"(?<=[\w})!]) ?(\x01| )((?:[A-Za-z][A-Za-z./-]*+(?:\^\{?-?\d\}?)?[ /\x01]{0,3}){1,5})$")
_SHORT_UNITS = {"cm", "km", "mm", "kg", "mg", "ft", "in", "ml", "lb", "lbs", "oz", "mph", "hr", "hrs", "sq", "m/s"}
_NOT_UNITS = {"or", "and", "not", "more", "less", "pi", "sqrt", "squared", "cubed", "factorial", "plus", "minus"}
_NOT_UNITS |= {"sin", "cos", "tan", "cot", "log", "exp", "times"}
_SCALES = {"hundred": 2, "thousand": 3, "million": 6, "billion": 9, "trillion": 12}
GROUPED = re.compile(r"(?<![\d.])(?<!\d,)[1-9]\d{0,2}(?:,\d{3})++(?!\d|,\d)")


def clean(text: str) -> str:
    text = " ".join(text.replace(r"\;", " ").translate(str.maketrans(_SYMBOLS)).split())
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    for _ in range(3):  # fonts nest
        text = _TEXT_GROUP.sub(_unwrap, text)
    text = _ANY_INTEGER.sub("", " ".join(text.split()))
    return _CONJUNCTION.sub(", ", text).rstrip("., ")


def _unwrap(group: re.Match[str]) -> str:
    content = group[1].strip()
    is_words = content[:1].isalpha() and not group[0].startswith((r"\mathbf", r"\boldsymbol", r"\boxed"))
    return f"{_UNIT_MARK if is_words else ''}{content}"


def without_unit(text: str) -> str:
    """Remove the unit from one value that `clean` has been through."""
    unit = _UNIT.search(text)
    if unit and re.search(r"[\d\\]", text[: unit.start()]):
        words = re.findall(r"[a-z]+(?:/s\b)?", unit[2].lower())
        if (unit[1] == _UNIT_MARK or _is_unit(words[0])) and not _NOT_UNITS.intersection(words):
            text = text[: unit.start()]
            if words[0] in _SCALES:
                text += rf"\times10^{{{_SCALES[words[0]]}}}"
            elif words[0] == "percent":
                text += "%"
    return text.replace(_UNIT_MARK, " ").strip()


def _is_unit(word: str) -> bool:
    # A product of variables is written in alphabetical order, as in "4 abc"; a word seldom is.
    return word in _SHORT_UNITS or (len(word) > 2 and bool(set(word) & set("aeiou")) and list(word) != sorted(word))
