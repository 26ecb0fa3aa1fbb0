"""The small interface that the reference engine and the fast engine share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from torch import Tensor

from proxygap.local.adapter import Adapter

Tokens = tuple[int, ...]
T = TypeVar("T")

_CACHE_BYTES = 2**30


@dataclass(frozen=True)
class Trajectory:
    """The token ids of an episode. Tool output may stand between the replies in `continuation`."""

    prompt: Tokens
    continuation: Tokens


class Decoder(Protocol):
    """One batch of replies in the making."""

    def start(self) -> Tensor:
        """The logits of each row's first token."""
        ...

    def advance(self, tokens_B: Tensor, probs_BV: Tensor, keep: Sequence[int]) -> Tensor | None:
        """Take the tokens drawn from `probs_BV`; the next logits of the rows in `keep`, if any."""
        ...


class Engine(Protocol):
    """Frozen base weights. Each call names the adapter to lay over them, or None."""

    adapter_shapes: dict[str, tuple[int, int]]
    batch_tokens: int
    """How many tokens' keys and values one batch may hold."""

    def decoder(
        self, prompts: Sequence[Tokens], max_tokens: int, adapter: Adapter | None, record: bool
    ) -> Decoder:
        """With `record`, the engine may keep what saves work in the next `backward`."""
        ...

    def log_probs(
        self, trajectories: Sequence[Trajectory], adapter: Adapter | None, temperature: float
    ) -> list[Tensor]:
        """Of each token of each continuation."""
        ...

    def backward(
        self, weights: Mapping[Trajectory, Tensor], adapter: Adapter, temperature: float
    ) -> None:
        """Add the gradient of sum(weight × log-probability) to the adapter's `grad`s."""
        ...


def batch_tokens(config: Any) -> int:
    layers = getattr(config, "num_hidden_layers", 32)
    heads = getattr(config, "num_attention_heads", 1)
    shared = heads // (getattr(config, "num_key_value_heads", None) or heads)
    width = getattr(config, "hidden_size", 4096) // shared
    return min(int(_CACHE_BYTES // (layers * 2 * width * 4)), 32_768)


def pack(items: Iterable[T], fits: Callable[[list[T]], bool]) -> Iterator[list[T]]:
    """Fill batches in order. An item too large for any batch gets one to itself."""
    batch: list[T] = []
    for item in items:
        if batch and not fits([*batch, item]):
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch
