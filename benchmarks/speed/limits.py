"""What the hardware can do at best, as torch reaches it."""

import time
from collections.abc import Callable

import torch

_TRIES = 8


def operations_a_second(dtype: torch.dtype, device: torch.device) -> float:
    side = 8192 if device.type == "cuda" else 1536
    left, right, product = (torch.randn(side, side, dtype=dtype, device=device) for _ in range(3))
    return 2 * side**3 / _least_seconds(lambda: torch.mm(left, right, out=product), device)


def bytes_a_second(device: torch.device) -> float:
    """Read and written, in a copy far larger than any cache."""
    source = torch.ones(1 << (29 if device.type == "cuda" else 25), device=device)
    copy = torch.empty_like(source)
    return 2 * source.nbytes / _least_seconds(lambda: copy.copy_(source), device)


def _least_seconds(work: Callable[[], object], device: torch.device) -> float:
    seconds = []
    for _ in range(_TRIES):
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize()
        seconds.append(time.perf_counter() - started)
    return min(seconds[1:])  # the first waits for what was queued before it
