"""The answer in a worked solution: the last box, else the last stated answer, else the closing sentence."""

import re
from itertools import pairwise

from sampling.checkers.response import GIVES_UP

_BRACE = re.compile(r"(?P<box>\\(?:boxed|fbox|framebox)\s{0,4}\{)|\\[\\{}]|[{}]")
_UNBRACED_BOX = re.compile(r"\\boxed ([^\s${}]{1,100})")
_DECORATION = re.compile(r"\\[()\[\],;! ]|\\q?quad|\\text|[$\s{}*]|[A-Za-z](?:_\{?\w\}?)? ?=")
_MARKER = re.compile(
    r"(?i:\banswer(?: to (?:the|this) (?:question|problem))?\*{0,2}(?: is\b| ?[:=])|\bfinal answer\b(?! is)|<answer>)"
    r"|^A:|^####(?= {0,4}[-$\\]{0,3}[\d.,/]{1,40}(?<!\.)[ \w%]{0,16}\.?\r?$)",
    re.MULTILINE,
)
_SENTENCE_END = re.compile(r"(?<=[.!?]) (?=[A-Z])|\n|</answer>")
_NUMBER = r"(?:\d{1,3}(?:,\d{3}(?!\d))+|\d+)(?:\.\d+)?(?:[eE][-+]?\d+)?|\.\d+"
_SPAN = (
    r"\$\$(.+?)\$\$|(?<!\\)\$(?!\d[\d,.]*+(?: [a-z]{2}|,? \$|$))((?:\\\$|[^$])+)\$(?!\d)|\\\((.+?)\\\)|\\\[(.+?)\\\]"
)
_MATH = re.compile(
    rf"{_SPAN}|(?<![\w.^])((?:(?<!\))[-\u2212]\$?)?(?:\d+ \d+/\d+|(?:{_NUMBER})(?: ?/ ?\d+)?)"
    r"(?: ?%| (?:thousand|million|billion)\b)?)",
    re.DOTALL,
)
_DISPLAY = re.compile(r"\\\[.+?\\\]|\$\$.+?\$\$", re.DOTALL)
_PROSE = re.compile(r"(?<![\\A-Za-z{])(?!sqrt|sin|cos|tan|log|pi\b)(?:[A-Za-z]{3,}|(?:is|of|to|in|or|cm|km|kg)\b)")
_CONCLUDES = re.compile(r"\b(?:therefore|thus|so|hence|is|are|equals|total|get|gives|has|have|be)\b|=", re.IGNORECASE)
_GOES_ON = re.compile(r"\W{0,4}(?:let|first|next|now|wait|suppose|if|maybe|perhaps)\b", re.IGNORECASE)
_DENIES = re.compile(r"(?:not|unknown|unclear|impossible)\b")
_DOUBTS = re.compile(r"\?$|\b(?:is not|isn't|cannot be) [-$\d\\]")
_FIRST_TRY = re.compile(r"\b(?:at first|initially|originally|first (?:got|try|attempt|guess))\b", re.IGNORECASE)
_CORRECTION = re.compile(
    r"\b(?:fix(?:es|ing)?|(?:is|was|once|when) (?:fixed|corrected)|correct(?:ing|ion)|instead|actually|mistake|error"
    r"|re-?(?:check|count|comput|calculat|consider|do|vis)\w*|second (?:thought|try|attempt|look))\b",
    re.IGNORECASE,
)
_WINDOW = 500  # the patterns for prose see only this much, which bounds their cost


def read_answer(text: str) -> str | None:
    return read_declared(text) or (None if _has_box(text) else _concluded(text))


def read_declared(text: str) -> str | None:
    """Read an answer that is boxed or called the answer, and not merely the last thing said."""
    if not _has_box(text):
        return _stated(text)
    unbraced = _UNBRACED_BOX.findall(text)
    return _boxed(text) or (unbraced[-1].rstrip(".,") if unbraced else _stated(text))


def _has_box(text: str) -> bool:
    return "\\boxed" in text or "\\fbox" in text or "\\framebox" in text


def _boxed(text: str) -> str | None:
    """The last box, with any boxes listed right before it, as in "\\boxed{1} and \\boxed{2}"."""
    opened: list[re.Match[str]] = []
    boxes = []
    for brace in _BRACE.finditer(text, max(0, text.find("box") - len(r"\frame"))):
        if brace["box"] or brace[0] == "{":
            opened.append(brace)
        elif brace[0] == "}" and opened:
            opening = opened.pop()
            if opening["box"]:
                boxes.append((opening.start(), opening.end(), brace.start()))
    listed: list[str] = []
    following = len(text)
    last_end = 0
    for start, inside, end in reversed(boxes[-64:]):
        if listed and (following - end > 40 or not _joins(text[end + 1 : following])):
            break
        if content := text[inside:end].strip():
            listed.append(content)
            following = start
            last_end = last_end or end
    if len(listed) > 1 and _corrects(text[:following], text[last_end:]):
        return listed[0]
    return ", ".join(reversed(listed)) or None


def _corrects(before: str, after: str) -> bool:
    """Whether the sentence around some boxes tells of a first try and its correction, and so lists nothing."""
    opening = _sentences(before[-_WINDOW:])[-1]
    ending = _sentences(after[:_WINDOW])[0]
    return bool(_FIRST_TRY.search(opening) or _CORRECTION.search(ending))


def _joins(between: str) -> bool:
    return _DECORATION.sub("", between) in (",", "and", "or", ",and", ",or")


def _stated(text: str) -> str | None:
    for marker in reversed(list(_MARKER.finditer(text))[-8:]):
        rest = text[marker.end() : marker.end() + _WINDOW].lstrip(":* \t\r\n")
        sentence = _sentences(rest)[0].replace("**", "").replace("`", "").strip().rstrip(".")
        if not sentence or "\\boxed" in sentence or GIVES_UP.search(sentence) or _DENIES.match(sentence):
            continue
        found = list(_MATH.finditer(sentence))
        if not _PROSE.search(_MATH.sub(" ", sentence)) or (not found and len(sentence.split()) <= 2):
            return _content(found[0]) if len(found) == 1 and found[0][0] == sentence else sentence
        if found:
            # "The answer is 21 because ..." leads with it, while a restated question ends with it.
            leads = found[0].start() < 16 and "=" not in sentence[:40]
            return _listed(sentence, found, 0 if leads else len(found) - 1)
    return None


def _concluded(text: str) -> str | None:
    text = text.strip()
    sentence = _sentences(text[-_WINDOW:])[-1].strip()
    stressed = [bold for bold in sentence.split("**")[1:-1:2] if _MATH.fullmatch(bold)]
    sentence = sentence.replace("**", "")
    found = list(_MATH.finditer(sentence))
    if not found or GIVES_UP.search(sentence) or _GOES_ON.match(sentence) or _DOUBTS.search(sentence):
        return None
    if not _PROSE.search(_MATH.sub(" ", sentence)):
        return _content(found[0]) if len(found) == 1 and found[0][0] == sentence.rstrip(".") else sentence
    # A sentence that breaks off concludes nothing.
    finished = sentence.endswith((".", "!", "$", "\\]", "\\)")) or found[-1].end() == len(sentence)
    if not finished or not _CONCLUDES.search(sentence):
        return None
    # A lone letter names a quantity and does not give it.
    found = [match for match in found if not _content(match).isalpha()] or found
    return stressed[-1] if stressed else _listed(sentence, found, len(found) - 1)


def _sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(_DISPLAY.sub(lambda display: " ".join(display[0].split()), text))


def _listed(sentence: str, found: list[re.Match[str]], index: int) -> str:
    """The formula at `index` and those listed with it."""
    joined = [_joins(sentence[a.end() : b.start()]) for a, b in pairwise(found)]
    first = index
    last = index
    while first > 0 and joined[first - 1]:
        first -= 1
    while last < len(joined) and joined[last]:
        last += 1
    return ", ".join(map(_content, found[first : last + 1]))


def _content(match: re.Match[str]) -> str:
    return match[match.lastindex or 0].strip()
