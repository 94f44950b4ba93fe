"""A tokenized corpus. Its ids lie in a file; memory holds only 16 bytes for each pair."""

import io
import tempfile
import threading
from array import array
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.corpus.reading import Place, Skipped
from keras_seq2seq.data.speech import as_pcm, is_clip, usable_clips
from keras_seq2seq.errors import InputError, check_choice, check_positive, first_few, notify
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.sources import Sources, TokenSources, VectorSources
from keras_seq2seq.runtime.sources.audio import PCM_SCALE, AudioSources
from keras_seq2seq.text.listed import ListedVocabulary
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import any_of

PlacedPairs = Iterable[tuple[Any, Any, Place]]

SAMPLE = 2000  # pairs
_FITS_IN_MEMORY = 64 * 2**20  # bytes
_VALUE_BYTES = 4  # of an id, of a feature, and of two samples of sound
_FULL_SCALE = np.float32(PCM_SCALE)
TOO_LONG = ("skip", "truncate", "refuse")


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

    def within(self, manifest: Manifest) -> "LengthLimits":
        """No more than that model takes. A clip has no tokens, and may fill a window."""
        longest = self.max_source_length
        if manifest.transcribes:
            longest = max(manifest.audio.positions, AudioSources.positions * manifest.audio.masked)
        return LengthLimits(
            min(longest, manifest.max_source_length),
            min(self.max_target_length, manifest.max_target_length),
            self.too_long,
        )

    def of(self, side: str) -> int:
        return self.max_source_length if side == "source" else self.max_target_length


class EncodedPairs:
    """Gives any pair by its index, so that a shuffle can span the whole corpus.

    `sources` is a model's kind of them; without one, the first source decides. A `cache` is a
    folder, and `pairs` are read only if it does not hold them whole already.
    """

    lengths: np.ndarray  # [pairs, 2]
    _features = 0  # of a source's vectors, or 0 for ids

    def __init__(
        self,
        pairs: PlacedPairs,
        tokenizer: Tokenizer,
        limits: LengthLimits,
        sources: Sources | None = None,
        cache: Path | None = None,
    ) -> None:
        self.tokenizer, self.limits, self._kind = tokenizer, limits, sources
        self._file: IO[bytes] = tempfile.SpooledTemporaryFile(_FITS_IN_MEMORY)  # noqa: SIM115
        self._lock = threading.Lock()
        if sources is None:
            first = list(islice(pairs := iter(pairs), 1))
            pairs = chain(first, pairs)
            if SpeechTokens.of(tokenizer) or any(is_clip(source) for source, _, _ in first):
                self._kind = AudioSources()
                self.limits = replace(limits, max_source_length=self._kind.positions)
        self.has_clips = isinstance(self._kind, AudioSources)
        if cache is None:
            self._write(self._file, pairs)
            return
        with suppress(Exception):  # whatever is wrong with a cache, it can be made again
            self._open(cache)
            return
        with atomic_path(cache) as draft:
            draft.mkdir()
            with (draft / "values").open("wb") as file:
                self._write(file, pairs)
            np.savez(draft / "index.npz", lengths=self.lengths, features=self._features)
        self._open(cache)

    @cached_property
    def sources(self) -> Sources:
        if self._kind:
            return self._kind
        return VectorSources(self._features) if self._features else TokenSources.of(self.tokenizer)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        start, stop = self._offsets[index : index + 2].tolist()
        with self._lock:
            self._file.seek(start)
            values = np.frombuffer(self._file.read(stop - start), np.int32)
        source, target = np.split(values, [len(values) - self.lengths[index, 1]])
        if self.has_clips:
            return source.view(np.int16).reshape(-1, 2 * self._features) / _FULL_SCALE, target
        if self._features:
            return source.view(np.float32).reshape(-1, self._features), target
        return source, target

    def target_ids(self) -> set[int]:
        """Every id that a target has. It reads no source."""
        ids: set[int] = set()
        with self._lock:
            for stop, size in zip(
                self._offsets[1:], self.lengths[:, 1] * _VALUE_BYTES, strict=True
            ):
                self._file.seek(stop - size)
                ids.update(np.frombuffer(self._file.read(size), np.int32).tolist())
        return ids

    def clips(self) -> list[np.ndarray]:
        """Each as int16, and read only when it is used. Not for pairs from a cache."""
        samples = np.memmap(self._file, np.int16, "r")
        spans = zip(self._offsets // samples.itemsize, self.lengths[:, 0], strict=False)
        width = 2 * self._features
        return [samples[start : start + n * width].reshape(n, width) for start, n in spans]

    def sample(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Enough pairs to tell what kind of corpus it is. They are spread, for it may be sorted."""
        count = len(self.lengths)
        return [self[i] for i in np.linspace(0, count - 1, min(count, SAMPLE), dtype=int)]

    def texts(self, pair: tuple[np.ndarray, np.ndarray]) -> list[str]:
        """Without special tokens. A text that the vocabulary cannot spell is empty."""
        sides = sides_of(self.tokenizer)
        texts = map(Side.text_of, sides.both, pair)
        return [any_of(sides.special_tokens).sub("", text) for text in texts]

    def __del__(self) -> None:
        self._file.close()

    def _index(self, lengths: np.ndarray, features: int) -> None:
        self.lengths, self._features = lengths, features
        sizes = lengths[:, 0].astype(np.int64) * (features or 1) + lengths[:, 1]
        self._offsets = np.r_[0, np.cumsum(sizes)] * _VALUE_BYTES  # and last the file's size

    def _open(self, cache: Path) -> None:
        with np.load(cache / "index.npz") as index:
            self._index(index["lengths"], int(index["features"]))
        values = cache / "values"
        if (size := values.stat().st_size) != self._offsets[-1]:
            raise OSError(f"{values} is cut short.")
        self._file.close()
        small = size < _FITS_IN_MEMORY
        self._file = io.BytesIO(values.read_bytes()) if small else values.open("rb", 0)

    def _write(self, file: IO[bytes], pairs: PlacedPairs) -> None:
        lengths, sieve, features = array("i"), _Sieve(self.tokenizer, self.limits), None
        if self.has_clips:
            refuse = self.limits.too_long == "refuse"
            pairs = usable_clips(pairs, self.tokenizer, self.limits.max_source_length, refuse)
        for source, target, place in pairs:
            try:
                if features is None:
                    self._features = _features(source)
                ids = self.sources.prepare(source, self.tokenizer)
                ids = as_pcm(ids).view(np.int32) if self.has_clips else ids
                features = _features(ids)
                for values in sieve.kept(source, ids, target, place):
                    file.write(values.tobytes())
                    lengths.append(len(values))
            except ValueError as error:
                raise InputError(f"{place}: {error}") from None
        sieve.report()
        if features is None:
            raise InputError(
                "There are no pairs to batch. If they come from a generator that was already used "
                "up, pass a list."
            )
        if not lengths:
            raise InputError(
                "Every pair is too long. Raise --max-source-length and --max-target-length, or "
                "give --too-long truncate."
            )
        self._index(np.array(lengths, np.int32).reshape(-1, 2), features)


class _Sieve:
    """Keeps pairs within the limits, and says what was lost on the way."""

    def __init__(self, tokenizer: Tokenizer, limits: LengthLimits) -> None:
        self._sides, self._limits, self._too_long = sides_of(tokenizer), limits, Skipped()
        self._unknown: Counter[str] = Counter()
        self._unlisted, self._first_unlisted = 0, ""

    def kept(self, source: Any, values: np.ndarray, target: str, place: Place) -> list[np.ndarray]:
        """The source's `values` and the target's ids, or nothing if the pair is skipped."""
        sides = {"source": values, "target": np.array(self._sides.target.encode(target), np.int32)}
        if not len(values):
            raise InputError("The source is empty.")
        self._note_unknown({"source": source, "target": target}, sides, place)
        for side, values in sides.items():
            if len(values) <= (limit := self._limits.of(side)):
                continue
            if self._limits.too_long == "refuse":
                raise InputError(
                    f"The {side} has {len(values):,} tokens, and --max-{side}-length is {limit:,}. "
                    "Raise that, or give --too-long skip or truncate."
                )
            self._too_long.add(f"a {side} of more than {limit:,} tokens", place)
            if self._limits.too_long == "skip":
                return []
            sides[side] = self._sides.named(side).shorten(values, limit)
        return list(sides.values())

    def report(self) -> None:
        self._too_long.report("skipped" if self._limits.too_long == "skip" else "truncated")
        if unknown := [character for character, _ in self._unknown.most_common()]:
            notify(
                f"The vocabulary cannot spell {first_few(unknown, 20)}, so the model can neither "
                "read nor write them. --add-characters adds them all as tokens. In Python, call "
                "model = model.with_characters(model.tokenizer.unknown_characters(pairs)) before "
                "you enable LoRA, compile or make batches."
            )
        if self._unlisted:
            notify(
                f"{self._unlisted:,} texts have characters or words that the vocabulary lacks, "
                f"which become <unk>. The first: {self._first_unlisted}."
            )

    def _note_unknown(self, pair: dict[str, Any], ids: dict[str, np.ndarray], place: Place) -> None:
        for side, text in pair.items():
            vocabulary = self._sides.named(side).vocabulary
            if not isinstance(text, str) or vocabulary.unknown_id not in ids[side].tolist():
                continue
            if isinstance(vocabulary, ListedVocabulary):
                self._unlisted += 1
                self._first_unlisted = self._first_unlisted or str(place)
            else:
                self._unknown.update(vocabulary.unknown_characters(text))


def _features(source: Any) -> int:
    return np.shape(source)[1] if np.ndim(source) == 2 else 0
