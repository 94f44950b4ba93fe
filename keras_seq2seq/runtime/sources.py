"""The two kinds of source, token ids and float vectors, and how each becomes a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from keras_seq2seq.errors import InputError
from keras_seq2seq.text.characters import is_blank
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

_SPACES = (" ", "  ", "    ", "\t", "\n", "\r\n")


class InputSpec(NamedTuple):
    shape: tuple[int | None, ...]
    dtype: str


@dataclass(frozen=True)
class TokenSources:
    """Texts or lists of ids. A source is blank if it has only `space_ids` and the `added_ids`,
    which the tokenizer adds to every text.
    """

    kind: ClassVar[str] = "tokens"
    vocab_size: int
    pad_id: int
    added_ids: Sequence[int] = ()
    space_ids: Sequence[int] = ()

    @classmethod
    def of(cls, tokenizer: Tokenizer) -> "TokenSources":
        side = sides_of(tokenizer).source
        added = (*side.prefix_ids, *side.suffix_ids)
        spaces = {i for text in _SPACES for i in side.vocabulary.encode(text)}
        spaces.discard(side.vocabulary.unknown_id)
        return cls(tokenizer.source_vocab_size, tokenizer.pad_id, added, sorted(spaces))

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
        ids = np.asarray(source)
        if ids.ndim != 1 or (ids.size and ids.dtype.kind not in "iu"):
            raise InputError(f"Expected a str or a list of ids; got {source!r:.80}.")
        outside = ids[(ids < 0) | (ids >= self.vocab_size)]
        if outside.size:
            raise InputError(f"Id {outside[0]} is outside the vocabulary of {self.vocab_size}.")
        length = np.flatnonzero(ids != self.pad_id).max(initial=-1) + 1
        return ids[:length].astype(np.int32)

    def batch(self, sources: Sequence[np.ndarray], rows: int, length: int) -> list[np.ndarray]:
        """Returns an array for each of `inputs`."""
        return [pad(sources, (rows, length), self.pad_id, np.int64)]


@dataclass(frozen=True)
class VectorSources:
    """Sequences of float vectors, each an array of [length, features]."""

    kind: ClassVar[str] = "vectors"
    features: int

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return {
            "source_features": InputSpec((None, None, self.features), "float32"),
            "source_lengths": InputSpec((None,), "int64"),
        }

    def prepare(self, source: Any, tokenizer: Tokenizer | None) -> np.ndarray:
        vectors = np.asarray(source)
        if vectors.shape[1:] != (self.features,) or vectors.dtype.kind not in "fiu":
            raise InputError(
                f"Expected numbers of shape [length, {self.features}]; got {vectors.dtype} of "
                f"shape {list(vectors.shape)}."
            )
        if not np.isfinite(vectors).all():
            raise InputError("The vectors hold NaN or infinity.")
        return vectors.astype(np.float32, copy=False)

    def batch(self, sources: Sequence[np.ndarray], rows: int, length: int) -> list[np.ndarray]:
        lengths = np.zeros(rows, np.int64)
        lengths[: len(sources)] = [len(source) for source in sources]
        return [pad(sources, (rows, length, self.features), 0, np.float32), lengths]


Sources = TokenSources | VectorSources
SOURCE_KINDS: dict[str, type[Sources]] = {"tokens": TokenSources, "vectors": VectorSources}


def pad(rows: Sequence[Any], shape: tuple[int, ...], value: int, dtype: type) -> np.ndarray:
    padded: np.ndarray = np.full(shape, value, dtype)
    for i, row in enumerate(rows):
        padded[i, : len(row)] = row
    return padded


def to_byte_rows(texts: Sequence[bytes]) -> np.ndarray:
    """What an ONNX or LiteRT file takes for texts."""
    octets = [np.frombuffer(text, np.uint8) for text in texts]
    return pad(octets, (len(texts), max(map(len, texts), default=0)), 0, np.uint8)


def from_byte_rows(rows: np.ndarray) -> list[bytes]:
    return [row.tobytes().rstrip(b"\0") for row in rows]
