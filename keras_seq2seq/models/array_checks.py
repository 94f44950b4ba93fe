"""Two mistakes in plain arrays that would train well and then generate nonsense."""

from typing import Any

from keras import ops

from keras_seq2seq.backend.current import backend
from keras_seq2seq.models.network import Network
from keras_seq2seq.tensors import Tensor


def check_arrays(network: Network, x: Any, y: Tensor) -> None:
    """Stops the training with a message."""
    *source, target = network.in_order(x)
    real, pad_id = network.space.sources.mask(*source), network.space.ids.pad
    backend.check(
        ops.all(ops.cast(target, "int32") == ops.cast(y, "int32")),
        "y must repeat the target: fit((source, target), target). The model shifts it itself.",
    )
    backend.check(
        ~(_padded_on_the_left(real) | _padded_on_the_left(ops.not_equal(target, pad_id))),
        "Pad on the right, as keras.utils.pad_sequences does with padding='post'.",
    )


def _padded_on_the_left(real: Tensor) -> Tensor:
    """A stray padding id is merely masked, so this asks for the pattern in a whole batch."""
    late_starts = ops.sum(ops.cast(~real[:, 0] & real[:, -1], "int32"))
    return (late_starts >= 2) & ~ops.any(real[:, :-1] & ~real[:, 1:])
