"""What all layers of the package have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self, TypeVar

import keras
import numpy as np

T = TypeVar("T")


def register(cls: type[T]) -> type[T]:
    """Saved files name the class "keras_seq2seq>Name", whichever module it lives in."""
    return keras.saving.register_keras_serializable(package="keras_seq2seq")(cls)


class Layer(keras.layers.Layer):
    """A layer that passes Keras masks on.

    Subclasses need no `get_config`: Keras records constructor arguments that are plain values.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Makes that record of plain values, so that a layer that can be built can be saved."""
        if callable(kwargs.get("activation")):
            kwargs["activation"] = keras.activations.serialize(kwargs["activation"])
        if isinstance(kwargs.get("dtype"), keras.DTypePolicy):
            kwargs["dtype"] = kwargs["dtype"].name
        return super().__new__(cls, *map(_plain, args), **{k: _plain(v) for k, v in kwargs.items()})

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def _sublayer(self, cls: type[T], *args: Any, **kwargs: Any) -> T:
        """Makes a layer that computes in the same precision as this one."""
        return cls(*args, dtype=self.dtype_policy, **kwargs)  # type: ignore[call-arg]


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


class Hook:
    """Lets a thread see inside layers. One calls it with a value, which by default comes back."""

    def __init__(self, name: str) -> None:
        self._function: ContextVar[Callable[..., Any] | None] = ContextVar(name, default=None)

    def __call__(self, value: Any, *more: Any) -> Any:
        function = self._function.get()
        return value if function is None else function(value, *more)

    @contextmanager
    def calling(self, function: Callable[..., Any]) -> Iterator[None]:
        token = self._function.set(function)
        try:
            yield
        finally:
            self._function.reset(token)


on_cross_attention = Hook("cross_attention")  # its [batch, heads, target, source] weights
on_norm = Hook("norm")  # its outputs, its inputs and the layer; the result stands for the outputs
