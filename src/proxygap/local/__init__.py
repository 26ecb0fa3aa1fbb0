"""Hugging Face models in this process: loading, chat templates, sampling and gradients.

Tensor names end in their dimensions: B rows, G prompts, R rows per prompt, N tokens in a flat
list, P prompt positions, T later positions, S keys, D model width, V vocabulary, H query heads,
K key-value heads, E head width, I and O a projection's input and output, L its adapter's rank,
Q the queries that share a key-value head, C pages of keys.
"""

from proxygap.core.extras import require_extra
from proxygap.local.allocator import tune_allocator

tune_allocator()
require_extra("train")
