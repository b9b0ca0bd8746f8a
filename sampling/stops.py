"""Stop strings on token ids."""

from bisect import bisect_left
from collections.abc import Sequence

from sampling.engines.protocol import Decoder, Tokens


def has_stop(text: str, stops: Sequence[str]) -> bool:
    return any(stop in text for stop in stops)


def before_stop(text: str, stops: Sequence[str]) -> str:
    return text[: min((text.index(stop) for stop in stops if stop in text), default=len(text))]


def through_stop(tokens: Tokens, stops: Sequence[str], decoder: Decoder) -> Tokens:
    """`tokens`, whose text holds a stop string, up to the token that completes the first one."""

    def stopped(length: int) -> bool:
        return has_stop(decoder.decode(tokens[:length]), stops)

    if not stopped(len(tokens) - 1):
        return tokens
    return tokens[: bisect_left(range(len(tokens)), True, key=stopped)]
