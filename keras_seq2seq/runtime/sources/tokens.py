"""Sources that are texts, or token ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.sources.base import CheckedSources, InputSpec, Sources, pad
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import is_blank
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

_SPACES = (" ", "  ", "    ", "\t", "\n", "\r\n")


@dataclass(frozen=True)
class TokenSources(Sources):
    """One is blank if it has only `space_ids` and the `added_ids`, which every text gets."""

    kind, tokenized = "tokens", True
    vocab_size: int
    pad_id: int
    added_ids: Sequence[int] = ()
    space_ids: Sequence[int] = ()

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> Self:
        side = sides_of(tokenizer).source
        added = (*side.prefix_ids, *side.suffix_ids)
        spaces = {i for text in _SPACES for i in side.vocabulary.encode(text)}
        spaces.discard(side.vocabulary.unknown_id)
        return cls(tokenizer.source_vocab_size, tokenizer.pad_id, added, sorted(spaces))

    def with_tokenizer(self, tokenizer: Tokenizer) -> Self:
        return self.of(tokenizer)

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return {"source_ids": InputSpec((None, None), "int64")}

    def prepare(self, source: Any, tokenizer: Tokenizer | None) -> np.ndarray:
        if isinstance(source, str):
            if tokenizer is None:
                raise InputError("This model has no tokenizer, so it takes ids and not text.")
            encoded = tokenizer.encode("" if is_blank(source) else source)
            if sides_of(tokenizer).source.prefix_ids:
                encoded = Languages.of(tokenizer).with_typed_tag(encoded)
            return np.array(encoded, np.int32)
        ids = checked_ids(source, self.vocab_size)
        length = np.flatnonzero(ids != self.pad_id).max(initial=-1) + 1
        return ids[:length].astype(np.int32)

    def batch(self, sources: Sequence[np.ndarray], rows: int, length: int) -> list[np.ndarray]:
        return [pad(sources, (rows, length), self.pad_id, np.int64)]

    def random(self, length: int, generator: np.random.Generator) -> np.ndarray:
        ids = np.arange(self.vocab_size)
        return generator.choice(ids[ids != self.pad_id], length)

    def embedding(self, hidden_dim: int, scale: bool, **kwargs: Any) -> Any:
        from keras_seq2seq.layers.embeddings import TokenEmbedding

        return TokenEmbedding(self.vocab_size, hidden_dim, scale, **kwargs)

    def mask(self, *inputs: Tensor) -> Tensor:
        from keras import ops

        return ops.not_equal(*inputs, self.pad_id)

    def not_empty(self, *inputs: Tensor) -> list[Tensor]:
        from keras import ops

        (ids,) = inputs
        real = ops.any(self.mask(ids), axis=1, keepdims=True)
        first = ops.where(real, ids[:, :1], 0 if self.pad_id else 1)
        return [ops.concatenate([ops.cast(first, ids.dtype), ids[:, 1:]], axis=1)]

    def check(self, inputs: Mapping[str, Tensor], manifest: Any) -> CheckedSources:
        import tensorflow as tf

        from keras_seq2seq.search.ops import count, extents, not_empty
        from keras_seq2seq.search.prompts import names_a_language, reframed, with_typed_tag

        ids = not_empty(inputs["source_ids"], self.pad_id, axes=2)
        known = (ids >= 0) & (ids < self.vocab_size)
        ids = tf.where(known, tf.cast(ids, tf.int32), self.pad_id)
        if manifest.tokenizer:  # first, as in Python, so that the same sources are blank
            ids = with_typed_tag(ids, manifest.tokenizer)
        content = ids != self.pad_id
        for space_id in self.space_ids:
            content &= ids != space_id
        own = content
        for added_id in set(self.added_ids):
            own &= ids != added_id
        blank = (count(own) == 0) & (count(content) <= len(self.added_ids))

        ends = extents(ids, self.pad_id)
        valid = (count(~known) == 0) & (ends <= manifest.max_source_length)
        if manifest.tokenizer:
            ids, fine = reframed(ids, inputs, manifest.tokenizer)
            ends = extents(ids, self.pad_id)
            valid &= fine & (ends <= manifest.max_source_length)
            if manifest.needs_language:
                valid &= blank | names_a_language(ids, inputs, manifest.tokenizer)
        return CheckedSources([ids], count(ids != self.pad_id), ends, valid, blank)


def checked_ids(given: Any, vocab_size: int) -> np.ndarray:
    ids = np.asarray(given)
    if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
        raise InputError(f"Expected a str or a list of ids; got {given!r:.80}.")
    outside = ids[(ids < 0) | (ids >= vocab_size)]
    if outside.size:
        raise InputError(f"Id {outside[0]} is outside the vocabulary of {vocab_size}.")
    return ids
