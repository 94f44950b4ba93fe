"""Making a model's two embeddings and its output layer, with as few matrices as is asked."""

from typing import NamedTuple

import keras

from keras_seq2seq.errors import InputError, check_choice
from keras_seq2seq.layers.embeddings import TiedProjection, TokenEmbedding
from keras_seq2seq.models.contracts import Decoder, Encoder
from keras_seq2seq.models.token_space import TokenSpace
from keras_seq2seq.models.wrapped import WholeModel


class OuterLayers(NamedTuple):
    source_embedding: keras.layers.Layer
    target_embedding: keras.layers.Layer
    projection: keras.layers.Layer


def outer_layers(
    space: TokenSpace,
    encoder: Encoder,
    decoder: Decoder,
    *,
    tie_embeddings: bool | str,
    scale_embeddings: bool,
    logit_scale: float,
    logit_bias: bool | None,
) -> OuterLayers:
    """`Seq2Seq` describes the options."""
    check_choice("tie_embeddings", tie_embeddings, (True, False, "inputs"))
    if isinstance(decoder, WholeModel):  # it has its own
        return OuterLayers(*(keras.layers.Identity(name=name) for name in OuterLayers._fields))

    one_table = tie_embeddings and space.shared and encoder.hidden_dim == decoder.hidden_dim
    name = "embedding" if one_table else "target_embedding"
    source = target = TokenEmbedding(
        space.vocab_size,
        decoder.hidden_dim,
        scale_embeddings,
        dtype=decoder.dtype_policy,
        name=name,
    )
    if not one_table:
        first = {"dtype": encoder.dtype_policy, "name": "source_embedding"}
        source = space.sources.embedding(encoder.hidden_dim, scale_embeddings, **first)
    last = {"dtype": decoder.dtype_policy, "name": "logits"}
    if tie_embeddings in (False, "inputs"):
        if logit_scale != 1:
            raise InputError("logit_scale applies only to an output layer that is tied.")
        projection = keras.layers.Dense(space.vocab_size, use_bias=logit_bias is not False, **last)
    else:
        projection = TiedProjection(target, logit_scale, bool(logit_bias), **last)
    return OuterLayers(source, target, projection)
