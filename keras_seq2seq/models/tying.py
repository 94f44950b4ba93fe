"""Making a model's two embeddings and its output layer, with as few matrices as is asked."""

from typing import NamedTuple

import keras

from keras_seq2seq.layers.embeddings import TiedProjection, TokenEmbedding
from keras_seq2seq.layers.vector_embedding import VectorEmbedding
from keras_seq2seq.models.contracts import Decoder, Encoder
from keras_seq2seq.models.token_space import TokenSpace
from keras_seq2seq.runtime.sources import VectorSources


class OuterLayers(NamedTuple):
    source_embedding: keras.layers.Layer
    target_embedding: keras.layers.Layer
    projection: keras.layers.Layer


def outer_layers(space: TokenSpace, encoder: Encoder, decoder: Decoder, tie: bool) -> OuterLayers:
    """Tying joins the target's table with the output layer, and with the source's if they match."""
    if decoder.takes_ids:
        return OuterLayers(*(keras.layers.Identity(name=name) for name in OuterLayers._fields))

    all_tied = tie and space.shared and encoder.hidden_dim == decoder.hidden_dim
    name = "embedding" if all_tied else "target_embedding"
    target = decoder.sublayer(TokenEmbedding, space.vocab_size, decoder.hidden_dim, name=name)
    source: keras.layers.Layer = target
    if isinstance(space.sources, VectorSources):
        source = encoder.sublayer(VectorEmbedding, encoder.hidden_dim, name="source_embedding")
    elif not all_tied:
        size = space.sources.vocab_size
        source = encoder.sublayer(TokenEmbedding, size, encoder.hidden_dim, name="source_embedding")
    if tie:
        return OuterLayers(source, target, decoder.sublayer(TiedProjection, target, name="logits"))
    projection = decoder.sublayer(keras.layers.Dense, space.vocab_size, name="logits")
    return OuterLayers(source, target, projection)
