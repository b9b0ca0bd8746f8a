"""What the processor computes quickly."""


def has_native_bfloat16() -> bool:
    """Emulated bfloat16 is many times slower than float32."""
    import torch

    return bool(torch.cpu._is_avx512_bf16_supported())
