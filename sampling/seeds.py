"""Seeds that depend on where a draw belongs, never on when it is made."""

from hashlib import blake2b


def derive_seed(*coordinates: str | int) -> int:
    """A 63-bit hash of the coordinates. It is never negative: vLLM reads -1 as "unseeded"."""
    message = "\x00".join(map(str, coordinates)).encode()
    return int.from_bytes(blake2b(message, digest_size=8).digest(), "big") >> 1
