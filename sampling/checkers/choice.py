"""Multiple choice: the last letter from A to J that a response states as its answer."""

import re
from collections.abc import Sequence

from sampling.checkers.exact import ExactChecker
from sampling.checkers.response import final_answer, with_plain_spaces

_MARKUP = re.compile(r"\\(?:text(?:bf|it|rm)?|math(?:rm|bf|it)|mbox|left|right)\b|\\[()\[\] ,]|[*_`${}\"“”]")
_OPINION = r"I(?: think| believe| guess| would say|'d say)(?: that)?"
_IT_IS = r"(?:it|that)(?: is|'s| should be| must be| has to be)"
_MARKER = (
    r"(?i:(?<!wrong )(?<!incorrect )(?<!tempting )\banswer(?: to (?:the|this) question)?(?: choice)?"
    r"(?: is| would be| should be| must be| will be| ?[:=-])"
    r"|\b(?:correct|right|best|final|my|the) (?:option|choice)(?: is| ?:)|\bI(?:'ll| will| would)? (?:choose|pick"
    r"|select|go with)|\\boxed|\\fbox|<answer>|\b(?:final|my) answer(?: to)?"
    r"|\bI(?:'ll| will)? (?:switch|change) (?:it )?to"
    rf"|\b(?:actually|wait|no|rather|correction|on reflection|on second thoughts?)[,:.!]? (?:{_OPINION} )?{_IT_IS}"
    r"(?: actually)?(?! not\b)|\bit(?: is|'s| should| must) actually(?: be)?)"
)
_FILLER = (
    rf"(?i:[\s:,.…-]{{0,12}}(?:{_OPINION}|{_IT_IS}|therefore|thus|actually|clearly|indeed|probably|most likely|likely"
    r"|option|choice|letter)\b)"
)
_LETTER = r"(?P<open>[(\[] ?)?(?<![A-Za-z])(?P<letter>[A-Ja-j])(?![\w'\u2019]|[-.][A-Za-z]|\. coli)"
_STATED = re.compile(rf"(?P<marker>{_MARKER}){_FILLER}{{0,4}}[\s:,.…-]{{0,12}}{_LETTER}")
_CALLED_CORRECT = re.compile(
    r"(?:\b[Oo]ption |\b[Cc]hoice |(?<![\w)])(?=\()|\b(?:[Ss]o|Thus|Therefore|Hence),? |^)\(?([A-J])\)? is "
    r"(?:the (?:correct|right|best) (?:answer|option|choice)|the answer|correct(?=\.|\s{0,4}$))",
    re.MULTILINE,
)
_BARE = re.compile(r"(?:(?i:option|choice) )?[(\[]?([A-Ja-j])[)\]]?\.?")
_WITH_TEXT = re.compile(r"\(?([A-J])[).:] [^\n]{1,200}")
_SECOND_LETTER = re.compile(r"[)\]]? ?(?:,|/|,? ?or|,? ?and|&) ?\(?[A-J]\)?(?: {0,2}(?:[.,\n]|$)| or | and )")
# "A" and "I" are words too, so before any other word they are read as English.
_AFTER_A_LETTER = re.compile(r"(?:because|since|as|and|is|which|with|for|given|due|based|here|but|not|so)\b")
_NEXT_WORD = re.compile(r" ([A-Za-z]{1,20})")
_FORMULA = re.compile(r" ?[=+^]")
# "Actually it is C that binds" states no answer, so after such words the letter must end its clause.
_LOOSE = re.compile(r"(?i:\b(?:it|that|switch|change)\b)")
_ENDS_CLAUSE = re.compile(r"[.,;:!)\n]| ?$| (?:because|since|as|instead|not|or|after all)\b| [(-]")
_SENTENCE_BREAK = re.compile(r"[.!?](?:\s|$)|\n")
_COUNTERFACTUAL = re.compile(r"\b(?:if\b.*\b(?:were|had|was)|otherwise)\b|^\W*(?:were|had)\b", re.IGNORECASE)
_CONDITION = re.compile(r"\b(?:if|unless|suppose|supposing|without|otherwise)\b", re.IGNORECASE)
_CONCLUSION = re.compile(r"\b(?:so|thus|therefore|hence|actually|wait|final|correct)\b", re.IGNORECASE)
_MOST_STATEMENTS = 32  # the sentence around each may be read, so their number is bounded


def _is_word(text: str, stated: re.Match[str]) -> bool:
    """Tell whether what looks like a stated letter is only part of the prose or of a formula."""
    if _LOOSE.search(stated[0]) and not stated["open"] and not _ENDS_CLAUSE.match(text, stated.end()):
        return True
    if stated["open"] or stated["marker"].startswith("\\"):
        return False
    if _FORMULA.match(text, stated.end()) and stated["letter"].islower():
        return True
    following = _NEXT_WORD.match(text, stated.end())
    if following is None:
        return stated["letter"] == "a" and text[stated.end() : stated.end() + 2].strip().isdigit()
    return stated["letter"] in "AaIi" and not _AFTER_A_LETTER.match(following[1])


def _sentence(text: str, stated: re.Match[str]) -> str:
    before = text[max(0, stated.start() - 300) : stated.start()]
    after = text[stated.end() : stated.end() + 300]
    return _SENTENCE_BREAK.split(before)[-1] + stated[0] + _SENTENCE_BREAK.split(after)[0]


def _last_stated(text: str) -> re.Match[str] | None:
    """Find the last statement of an answer.

    What the answer "would be" yields to what it is, unless it is drawn as a conclusion.
    """
    tentative = None
    statements = [stated for stated in _STATED.finditer(text) if not _is_word(text, stated)]
    for stated in reversed(statements[-_MOST_STATEMENTS:]):
        if "would" not in stated["marker"].lower():
            return stated
        sentence = _sentence(text, stated)
        if _CONCLUSION.search(sentence) and not _CONDITION.search(sentence):
            return stated
        if not _COUNTERFACTUAL.search(sentence):
            tentative = tentative or stated
    return None if _CALLED_CORRECT.search(text) else tentative


def _read(text: str) -> str | None:
    text = _MARKUP.sub("", text.replace("\\boxed", "\\boxed ").replace("\\fbox", "\\fbox ")).strip()
    called = list(_CALLED_CORRECT.finditer(text))
    stated = _last_stated(text)
    if stated and not any(later.start() > stated.end() and "answer" in later[0] for later in called[-1:]):
        # Naming two options chooses neither.
        return None if _SECOND_LETTER.match(text, stated.end()) else stated["letter"].upper()
    if called:
        return called[-1][1]
    bare = _BARE.fullmatch(text.rpartition("\n")[2].strip()) or _WITH_TEXT.fullmatch(text)
    bare = bare or _BARE.fullmatch(text.partition("\n")[0].strip())
    return bare[1].upper() if bare else None


class ChoiceChecker(ExactChecker):
    def answers(self, responses: Sequence[str]) -> list[str | None]:
        return [final_answer(with_plain_spaces(response), _read) for response in responses]

    def _spell(self, gold: str) -> str:
        letter = _BARE.fullmatch(gold.strip())
        if letter is None:
            raise ValueError(f"the gold {gold[:60]!r} is not a letter from A to J; give the right option's letter")
        return letter[1].upper()
