"""Collects cross-attention weights during an eager call, so no layer has to return them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from keras_seq2seq.tensors import Tensor

_recorded: ContextVar[list[Tensor] | None] = ContextVar("recorded_attention", default=None)


@contextmanager
def record_attention() -> Iterator[list[Tensor]]:
    """Yields a list that gains a [batch, heads, target, source] tensor for each layer called."""
    recorded: list[Tensor] = []
    token = _recorded.set(recorded)
    try:
        yield recorded
    finally:
        _recorded.reset(token)


def report_attention(weights: Tensor) -> None:
    recorded = _recorded.get()
    if recorded is not None:
        recorded.append(weights)
