"""math-verify on each response. The gold is parsed once a problem, and the library's own caches are left on."""

from collections.abc import Sequence

from math_verify import parse, verify


def grade(gold: str, responses: Sequence[str]) -> list[bool]:
    parsed = parse(f"${gold}$")
    return [verify(parsed, parse(response)) for response in responses]
