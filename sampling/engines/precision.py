"""What the processor computes quickly."""


def has_native_bfloat16() -> bool:
    """Tell whether the CPU computes bfloat16 itself. Emulated, it is many times slower than float32."""
    import torch

    return bool(torch.cpu._is_avx512_bf16_supported())
