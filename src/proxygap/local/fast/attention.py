"""Attention, by whichever of two ways is faster for its size."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

# Up to this many scores, holding them all beats PyTorch's blockwise kernel on a CPU.
_MAX_HELD_SCORES = {torch.float32: 2**20, torch.bfloat16: 2**24}


def as_mask(seen: Tensor, dtype: torch.dtype) -> Tensor:
    """What to add to the scores."""
    return torch.where(seen, 0.0, -torch.inf).to(dtype)


def attend(q_BHTE: Tensor, k_BKSE: Tensor, v_BKSE: Tensor, mask_B1TS: Tensor | None) -> Tensor:
    """With no mask, a query sees the keys up to its own position."""
    (rows, heads, queries, width), (_, kv_heads, keys, _) = q_BHTE.shape, k_BKSE.shape
    if not q_BHTE.is_cpu or rows * heads * queries * keys > _MAX_HELD_SCORES[q_BHTE.dtype]:
        return scaled_dot_product_attention(
            q_BHTE, k_BKSE, v_BKSE, mask_B1TS, is_causal=mask_B1TS is None, enable_gqa=True
        )
    if mask_B1TS is None:
        mask_B1TS = q_BHTE.new_full((queries, keys), -torch.inf).triu_(1)
    # Query heads that share a key-value head share a product.
    q_BKQE = q_BHTE.reshape(rows, kv_heads, -1, width)
    scores_BKQS = q_BKQE @ k_BKSE.mT
    scores_BHTS = mask_B1TS.add(scores_BKQS.reshape(rows, heads, queries, keys), alpha=width**-0.5)
    shares_BKQS = scores_BHTS.softmax(-1).view_as(scores_BKQS)
    return (shares_BKQS @ v_BKSE).view_as(q_BHTE)
