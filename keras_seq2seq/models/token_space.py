"""A model's vocabulary sizes and special ids, from its tokenizer or from its arguments."""

from dataclasses import dataclass
from typing import Any, Self

from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.sources import Sources, TokenSources, VectorSources
from keras_seq2seq.search.contract import SpecialIds
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import BOS_ID, EOS_ID, PAD_ID


@dataclass(frozen=True)
class TokenSpace:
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
