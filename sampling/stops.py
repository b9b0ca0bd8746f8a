"""Finding in token ids a place that is defined on text."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from sampling.engines.protocol import Decoder, Tokens


def has_stop(text: str, stops: Sequence[str]) -> bool:
    return any(stop in text for stop in stops)


def before_stop(text: str, stops: Sequence[str]) -> str:
    return text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]


def shortest_prefix(tokens: Tokens, shows: Callable[[str], bool], decoder: Decoder) -> int:
    """Count the fewest tokens whose text `shows` something, or all of them if no fewer do.

    This is the one rule for a boundary that falls inside a token: that token is kept whole.
    """
    if not shows(decoder.decode(tokens[:-1])):
        return len(tokens)
    return bisect_left(range(len(tokens)), True, key=lambda length: shows(decoder.decode(tokens[:length])))


def through_stop(tokens: Tokens, stops: Sequence[str], decoder: Decoder) -> Tokens:
    return tokens[: shortest_prefix(tokens, lambda text: has_stop(text, stops), decoder)]
