"""How many GPUs this process may use."""

from importlib.util import find_spec
from pathlib import Path

_DRIVERS = ("/dev/nvidiactl", "/dev/dxg", "/dev/kfd")  # NVIDIA, WSL and AMD


def visible_gpus() -> int:
    """Count the GPUs that CUDA_VISIBLE_DEVICES leaves. With no driver, torch is not even imported."""
    if not any(Path(driver).exists() for driver in _DRIVERS) or not find_spec("torch"):
        return 0
    import torch

    return int(torch.cuda.device_count())
