"""A tokenized corpus. Its ids lie in a file; memory holds only 16 bytes for each pair."""

import io
import tempfile
import threading
from array import array
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, Self

import numpy as np

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.corpus.pairs import Place
from keras_seq2seq.data.pair_encoder import LengthLimits, PairEncoder, source_kind
from keras_seq2seq.errors import InputError
from keras_seq2seq.text.tokenizer import Tokenizer

PlacedPairs = Iterable[tuple[Any, Any, Place]]

_FITS_IN_MEMORY = 64 * 2**20  # bytes
_VALUE_BYTES = 4  # of an id and of a feature alike


class EncodedPairs:
    """Gives any pair by its index, so that a shuffle can span the whole corpus."""

    def __init__(
        self, file: IO[bytes], lengths: np.ndarray, features: int, tokenizer: Tokenizer
    ) -> None:
        """`lengths` is [pairs, 2]. `features` is 0 unless the sources are vectors."""
        self.lengths, self.tokenizer = lengths, tokenizer
        self.pad_id = tokenizer.pad_id
        self.sources = source_kind(features, tokenizer)
        self._file, self._features, self._lock = file, features, threading.Lock()
        self._offsets = _offsets(lengths, features)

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
        if size != _offsets(lengths, features)[-1]:
            raise OSError(f"{values} is cut short.")
        file = io.BytesIO(values.read_bytes()) if size < _FITS_IN_MEMORY else values.open("rb", 0)
        return cls(file, lengths, features, tokenizer)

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


def _offsets(lengths: np.ndarray, features: int) -> np.ndarray:
    """The byte at which each pair starts, and last the size of the file."""
    sizes = lengths[:, 0].astype(np.int64) * (features or 1) + lengths[:, 1]
    return np.r_[0, np.cumsum(sizes)] * _VALUE_BYTES


def _write(
    file: IO[bytes], pairs: PlacedPairs, tokenizer: Tokenizer, limits: LengthLimits
) -> tuple[np.ndarray, int]:
    """Returns the lengths and the number of features."""
    lengths, encoder = array("i"), PairEncoder(tokenizer, limits)
    for source, target, place in pairs:
        for values in encoder.encode(source, target, place):
            file.write(values.tobytes())
            lengths.append(len(values))
    encoder.report()
    if encoder.sources is None:
        raise InputError(
            "There are no pairs to batch. If they come from a generator that was already used up, "
            "pass a list."
        )
    if not lengths:
        raise InputError(
            "Every pair is too long. Raise --max-source-length and --max-target-length, or give "
            "--too-long truncate."
        )
    return np.array(lengths, np.int32).reshape(-1, 2), encoder.features
