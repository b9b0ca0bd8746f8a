"""Linear layers whose weights are laid out once for the processor's matrix kernels.

torch's own lay them out again in every call, which is a third of the work for a batch of 16 rows.
"""

import torch
from torch import Tensor, nn

_USUAL_ROWS = 64


class _PackedLinear(nn.Module):
    def __init__(self, plain: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(plain.weight.detach(), _USUAL_ROWS)
        self.bias = plain.bias

    def forward(self, rows: Tensor) -> Tensor:
        if not rows.numel():  # the kernel takes no empty batch
            return rows.new_empty((*rows.shape[:-1], len(self.weight)))
        result: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
        return result


def pack_linear_layers(model: nn.Module) -> None:
    """Pack the float32 layers of a model on an x86 processor. Any other model stays as it is."""
    has_kernels = all(hasattr(torch.ops.mkldnn, name) for name in ("_reorder_linear_weight", "_linear_pointwise"))
    if not (has_kernels and torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")):
        return
    # By name, so that each plain layer is freed as it is replaced.
    for name in [name for name, layer in model.named_modules() if type(layer) is nn.Linear]:
        layer = model.get_submodule(name)
        assert isinstance(layer, nn.Linear)
        if layer.weight.is_cpu and layer.weight.dtype == torch.float32:
            model.set_submodule(name, _PackedLinear(layer))
