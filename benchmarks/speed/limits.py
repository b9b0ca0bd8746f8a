"""What the hardware can do at best, as torch reaches it."""

from collections.abc import Callable

import torch

from benchmarks.speed.clock import Seconds, timed

_TRIES = 8


def seconds_an_operation(dtype: torch.dtype, device: torch.device) -> Seconds:
    side = 8192 if device.type == "cuda" else 1536
    left, right, product = (torch.randn(side, side, dtype=dtype, device=device) for _ in range(3))
    return _quickest(lambda: torch.mm(left, right, out=product), device).per(2 * side**3)


def bytes_a_second(device: torch.device) -> float:
    """Measure the bytes read and written in a second, by a copy far larger than any cache."""
    source = torch.ones(1 << (29 if device.type == "cuda" else 25), device=device)
    copy = torch.empty_like(source)
    return 2 * source.nbytes / _quickest(lambda: copy.copy_(source), device).wall


def _quickest(work: Callable[[], object], device: torch.device) -> Seconds:
    def finished() -> None:
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()

    return min(timed(finished)[1] for _ in range(_TRIES))
