"""When a cell's V would measure something other than its prefixes."""

from typing import Literal

Flaw = Literal["mostly_unfinished", "identical_siblings"]

OPENING_TOKENS = 128  # samples that all agree in so many tokens, or wholly if they are shorter, are *collapsed*
COLLAPSED_TO_WARN = 0.25
_COLLAPSED_TO_REFUSE = 0.9
_FEWEST_WRONG = 10
_FEWEST_ROOTS = 10
_FEWEST_PROBLEMS = 20


def mostly_unfinished(*, wrong: int, unfinished: int) -> bool:
    """Tell whether most wrong endings are truncated or unreadable, so that V is about the token limit or the prompt."""
    return wrong >= _FEWEST_WRONG and 2 * unfinished > wrong


def identical_siblings(*, roots: int, collapsed_roots: int, problems: int, collapsed_problems: int) -> bool:
    """Tell whether samples that should be independent are copies, which reads as V = 1.

    `roots` are the unfinished ones of informative problems. A problem is collapsed if its trunks are.
    """
    if roots >= _FEWEST_ROOTS and collapsed_roots >= _COLLAPSED_TO_REFUSE * roots:
        return True
    return problems >= _FEWEST_PROBLEMS and collapsed_problems == problems
