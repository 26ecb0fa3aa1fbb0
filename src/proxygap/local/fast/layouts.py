"""Which layout of a frozen matrix is the fastest here."""

import torch
from torch import Tensor

from proxygap.local.fast.compiled.panels import AmdPanelMatrix, PanelMatrix, TwoWayPanelMatrix
from proxygap.local.fast.matrix import Matrix, MklMatrix, OneDnnMatrix, TwoWayOneDnnMatrix


def best_layout(weight_OI: Tensor, dtype: torch.dtype, is_head: bool) -> type[Matrix]:
    """It follows from the hardware, not from a timing, so that a resumed run rounds the same.

    The head is laid out both ways, since its `backward` runs for each token.
    """
    vectors = torch.backends.cpu.get_cpu_capability()
    x86 = weight_OI.is_cpu and vectors.startswith("AVX")
    if not (x86 and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")):
        return Matrix
    if dtype == torch.bfloat16:  # where unpacking would slow a backward product by 40%
        return TwoWayOneDnnMatrix if torch.ops.mkldnn._is_mkldnn_bf16_supported() else Matrix
    intel = "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")
    if PanelMatrix.can_hold(weight_OI):
        if intel and vectors == "AVX512":
            return TwoWayPanelMatrix if is_head else PanelMatrix
        if not intel and vectors == "AVX2":
            return AmdPanelMatrix
    if is_head:
        return TwoWayOneDnnMatrix
    return MklMatrix if intel and hasattr(torch.ops.mkl, "_mkl_linear") else OneDnnMatrix
