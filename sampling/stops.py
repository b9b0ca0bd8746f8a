"""Finding in token ids a place that is defined on text."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from sampling.engines.protocol import Decoder, Tokens


def has_stop(text: str, stops: Sequence[str]) -> bool:
    return any(stop in text for stop in stops)


def before_stop(text: str, stops: Sequence[str]) -> str:
    return text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]


def fewest_tokens(count: int, show: Callable[[int], bool]) -> int:
    """Find the fewest of `count` tokens that `show` something in their text, or all of them if no fewer do.

    This is the one rule for a boundary that falls inside a token: that token is kept whole.
    """
    return bisect_left(range(count), True, key=show) if show(count - 1) else count


def through_stop(tokens: Tokens, stops: Sequence[str], decoder: Decoder) -> Tokens:
    return tokens[: fewest_tokens(len(tokens), lambda length: has_stop(decoder.decode(tokens[:length]), stops))]
