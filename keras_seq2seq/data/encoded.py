"""A tokenized corpus. Its ids lie in a file; memory holds only 16 bytes for each pair."""

import io
import tempfile
import threading
from array import array
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.data.pairs import Place, Skipped
from keras_seq2seq.errors import InputError, check_choice, check_positive, first_few, notify
from keras_seq2seq.runtime.sources import Sources, TokenSources, VectorSources
from keras_seq2seq.text.tokenizer import Tokenizer

PlacedPairs = Iterable[tuple[Any, Any, Place]]

TOO_LONG = ("skip", "truncate", "refuse")
_FITS_IN_MEMORY = 64 * 2**20  # bytes
_VALUE_BYTES = 4  # of an id and of a feature alike


@dataclass(frozen=True)
class LengthLimits:
    """The most tokens on each side, and what happens to a pair with more."""

    max_source_length: int = 1024
    max_target_length: int = 1024
    too_long: str = "skip"

    def __post_init__(self) -> None:
        check_positive(
            max_source_length=self.max_source_length, max_target_length=self.max_target_length
        )
        check_choice("too_long", self.too_long, TOO_LONG)

    def of(self, side: str) -> int:
        return self.max_source_length if side == "source" else self.max_target_length


class EncodedPairs:
    """Gives any pair by its index, so that a shuffle can span the whole corpus."""

    def __init__(
        self, file: IO[bytes], lengths: np.ndarray, features: int, tokenizer: Tokenizer
    ) -> None:
        """`lengths` is [pairs, 2]. `features` is 0 unless the sources are vectors."""
        self.lengths = lengths
        self.pad_id = tokenizer.pad_id
        self.sources = _source_kind(features, tokenizer)
        self._file, self._features, self._lock = file, features, threading.Lock()
        sizes = lengths[:, 0].astype(np.int64) * (features or 1) + lengths[:, 1]
        self._offsets = np.r_[0, np.cumsum(sizes)] * _VALUE_BYTES

    @classmethod
    def encode(cls, pairs: PlacedPairs, tokenizer: Tokenizer, limits: LengthLimits) -> Self:
        file = tempfile.SpooledTemporaryFile(_FITS_IN_MEMORY)  # noqa: SIM115
        return cls(file, *_write(file, pairs, tokenizer, limits), tokenizer)

    @classmethod
    def cached(
        cls, folder: Path, pairs: PlacedPairs, tokenizer: Tokenizer, limits: LengthLimits
    ) -> Self:
        """Reads `pairs` only if the folder does not hold them whole already."""
        with suppress(Exception):  # whatever is wrong with a cache, it can be made again
            return cls._open(folder, tokenizer)
        with atomic_path(folder) as draft:
            draft.mkdir()
            with (draft / "values").open("wb") as file:
                lengths, features = _write(file, pairs, tokenizer, limits)
            np.savez(draft / "index.npz", lengths=lengths, features=features)
        return cls._open(folder, tokenizer)

    @classmethod
    def _open(cls, folder: Path, tokenizer: Tokenizer) -> Self:
        with np.load(folder / "index.npz") as index:
            lengths, features = index["lengths"], int(index["features"])
        values = folder / "values"
        size = values.stat().st_size
        file = io.BytesIO(values.read_bytes()) if size < _FITS_IN_MEMORY else values.open("rb", 0)
        pairs = cls(file, lengths, features, tokenizer)
        if size != pairs._offsets[-1]:
            raise OSError(f"{values} is cut short.")
        return pairs

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        start, stop = self._offsets[index : index + 2].tolist()
        with self._lock:
            self._file.seek(start)
            values = np.frombuffer(self._file.read(stop - start), np.int32)
        source, target = np.split(values, [len(values) - self.lengths[index, 1]])
        if self._features:
            return source.view(np.float32).reshape(-1, self._features), target
        return source, target

    def __del__(self) -> None:
        self._file.close()


def _source_kind(features: int, tokenizer: Tokenizer) -> Sources:
    return VectorSources(features) if features else TokenSources.of(tokenizer)


def _write(
    file: IO[bytes], pairs: PlacedPairs, tokenizer: Tokenizer, limits: LengthLimits
) -> tuple[np.ndarray, int]:
    """Returns the lengths and the number of features."""
    lengths, too_long, features, sources = array("i"), Skipped(), 0, None
    unknown: Counter[str] = Counter()
    for source, target, place in pairs:
        try:
            if sources is None:
                features = np.shape(source)[1] if np.ndim(source) == 2 else 0
                sources = _source_kind(features, tokenizer)
            sides = {
                "source": sources.prepare(source, tokenizer),
                "target": np.array(tokenizer.encode(target, "target"), np.int32),
            }
            if not len(sides["source"]):
                raise InputError("The source is empty.")
            for side, text in (("source", source), ("target", target)):
                vocabulary = getattr(tokenizer, side).vocabulary
                if isinstance(text, str) and vocabulary.unknown_id in sides[side].tolist():
                    unknown.update(vocabulary.unknown_characters(text))
            for side in [side for side in sides if len(sides[side]) > limits.of(side)]:
                sides[side] = _shortened(sides[side], side, tokenizer, limits)
                too_long.add(f"a {side} of more than {limits.of(side):,} tokens", place)
                if limits.too_long == "skip":
                    sides = {}
                    break
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None
        for values in sides.values():
            file.write(values.tobytes())
            lengths.append(len(values))
    too_long.report("skipped" if limits.too_long == "skip" else "truncated")
    if unknown:
        notify(
            f"The vocabulary cannot spell {first_few([c for c, _ in unknown.most_common()], 20)}, "
            "so the model can neither read nor write them. --add-characters adds them as tokens, "
            "as does model.with_characters(model.tokenizer.unknown_characters(pairs))."
        )
    if sources is None:
        raise InputError(
            "There are no pairs to batch. If they come from a generator that was already used up, "
            "pass a list."
        )
    if not lengths:
        raise InputError(
            "Every pair is too long. Raise --max-source-length and --max-target-length, or give "
            "--too-long truncate."
        )
    return np.array(lengths, np.int32).reshape(-1, 2), features


def _shortened(
    values: np.ndarray, side: str, tokenizer: Tokenizer, limits: LengthLimits
) -> np.ndarray:
    limit = limits.of(side)
    if limits.too_long == "refuse":
        raise InputError(
            f"The {side} has {len(values):,} tokens, and --max-{side}-length is {limit:,}. "
            "Raise that, or give --too-long skip or truncate."
        )
    return getattr(tokenizer, side).shorten(values, limit)
