"""A model's vocabularies, and the embeddings and output layer that it ties."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import keras

from keras_seq2seq.errors import InputError, check_choice, check_positive
from keras_seq2seq.layers.embeddings import TiedProjection, TokenEmbedding
from keras_seq2seq.models.contracts import Decoder, Encoder
from keras_seq2seq.models.members import EnsembleDecoder, Mixture, SideBySide
from keras_seq2seq.models.wrapped import WholeModel
from keras_seq2seq.runtime.sources import Sources, TokenSources, VectorSources
from keras_seq2seq.search.contract import SpecialIds
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import BOS_ID, EOS_ID, PAD_ID


@dataclass(frozen=True)
class TokenSpace:
    """A model's vocabulary sizes and special ids, from its tokenizer or from its arguments."""

    sources: Sources
    vocab_size: int
    shared: bool  # an id means the same on both sides
    ids: SpecialIds

    @classmethod
    def resolve(
        cls,
        tokenizer: Tokenizer | None,
        share_bos_eos: bool,
        source_features: int | None,
        sources: dict[str, Any] | None = None,
        **given: int | None,
    ) -> Self:
        """`given` holds vocab_size, source_vocab_size, pad_id, bos_id and eos_id, or None."""
        values = {name: int(value) for name, value in given.items() if value is not None}
        if tokenizer is not None:
            for name, value in values.items():
                if value != getattr(tokenizer, name):
                    raise InputError(
                        f"{name}={value} differs from the tokenizer's {getattr(tokenizer, name)}. "
                        f"Leave {name} out."
                    )
            values = {name: getattr(tokenizer, name) for name in given}
        elif "vocab_size" not in values:
            raise InputError("Give a tokenizer, or vocab_size to work on ids alone.")

        vocab_size = values["vocab_size"]
        source_vocab_size = values.get("source_vocab_size", vocab_size)
        check_positive(source_vocab_size=source_vocab_size, source_features=source_features)
        end = values.get("eos_id", EOS_ID)
        start = end if share_bos_eos else values.get("bos_id", BOS_ID)
        ids = SpecialIds(values.get("pad_id", PAD_ID), start, end)
        if not all(0 <= i < vocab_size for i in ids):
            raise InputError(f"The special ids must be below vocab_size={vocab_size}; got {ids}.")
        if ids.pad == ids.end:
            raise InputError(f"pad_id and eos_id are both {end}, so no end would ever be learnt.")

        if sources and source_features:
            raise InputError("Give either sources or source_features.")
        if sources:
            return cls(Sources.from_description(sources), vocab_size, False, ids)
        if source_features is not None:
            return cls(VectorSources(source_features), vocab_size, False, ids)
        if tokenizer is not None:
            return cls(TokenSources.of(tokenizer), vocab_size, sides_of(tokenizer).share_ids, ids)
        if ids.pad >= source_vocab_size:
            raise InputError(
                f"pad_id={ids.pad} must be below source_vocab_size={source_vocab_size}."
            )
        shared = "source_vocab_size" not in values
        return cls(TokenSources(source_vocab_size, ids.pad), vocab_size, shared, ids)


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
    if isinstance(decoder, EnsembleDecoder):
        each = zip(encoder.members, decoder.members, decoder.tying, strict=True)
        members = [outer_layers(space, *stacks, **tying) for *stacks, tying in each]
        sources, targets, projections = zip(*members, strict=True)
        return OuterLayers(
            SideBySide(sources, name="source_embedding"),
            SideBySide(targets, name="target_embedding"),
            Mixture(projections, decoder.widths, name="logits"),
        )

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
