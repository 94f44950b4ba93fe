"""Models. Importing this package registers every class that a `.keras` file can name."""

from keras_seq2seq.layers import embeddings
from keras_seq2seq.models import (
    parallel_decoder,
    recurrent_decoder,
    recurrent_encoder,
    seq2seq,
    transformer_decoder,
    transformer_encoder,
    wrapped,
)

__all__ = [
    "embeddings",
    "parallel_decoder",
    "recurrent_decoder",
    "recurrent_encoder",
    "seq2seq",
    "transformer_decoder",
    "transformer_encoder",
    "wrapped",
]
