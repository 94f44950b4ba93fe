"""Clips of speech as training pairs: which can be used, and what else a model must hear.

Batch shapes must not change. So the lengths are drawn once, and the rest anew with each batch.
"""

import math
import os
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from keras_seq2seq.audio import SAMPLE_RATE, is_audio_name
from keras_seq2seq.corpus.reading import Place
from keras_seq2seq.errors import InputError, first_few, notify
from keras_seq2seq.runtime.sources.audio import (
    PCM_SCALE,
    POSITION_SAMPLES,
    POSITIONS_A_SECOND,
    AudioSources,
)
from keras_seq2seq.text.listed import CharacterVocabulary
from keras_seq2seq.text.speech import SpeechTokens
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import checked_text

_JOINED, _SILENT = 0.06, 0.04  # further examples, as shares of the clips
_FEWEST_SILENT = 2
_TEMPO = 0.1  # the most by which a clip is faster or slower
_PAUSE = 15  # positions, at most, between joined clips


def is_clip(source: Any) -> bool:
    """For where no model says what its sources are."""
    if isinstance(source, str):
        return is_audio_name(source) and os.path.isfile(source)  # noqa: PTH113, for any text
    is_samples = str(getattr(source, "dtype", "")).startswith(("float", "int16"))
    return (is_samples and np.ndim(source) == 1) or isinstance(source, os.PathLike)


def usable_clips(
    pairs: Iterable[tuple[Any, Any, Place]], tokenizer: Tokenizer, longest: int, refuse: bool
) -> Iterator[tuple[np.ndarray, str, Place]]:
    """Prepared, with their transcripts as the model writes them. The others are named.

    A clip is never truncated, since nobody knows where to cut its transcript.
    """
    speech = SpeechTokens.of(tokenizer)
    if speech.languages and not speech.language:
        raise InputError(
            "A dataset for Whisper needs the language that is spoken. Call "
            "model.set_search_defaults(source_language=...) before you make it, or give fit the "
            "pairs themselves, which detects the language."
        )
    space, kept = sides_of(tokenizer).target.vocabulary.word_start, False
    unreadable: list[str] = []
    too_long: list[str] = []
    limit = f"longer than the model's window of {longest / POSITIONS_A_SECOND:g} seconds"
    for source, target, place in pairs:
        is_file = isinstance(source, str | os.PathLike)
        try:
            text = " ".join(checked_text(target).split())
            clip = AudioSources().prepare(source, tokenizer)
        except InputError as error:
            if not (is_file and isinstance(target, str)):
                raise InputError(f"{place}: {error}") from None
            unreadable.append(f"{place}: {error}")
            continue
        if len(clip) <= longest:
            kept = True
            yield clip, text and space + text, place
            continue
        too_long.append(f"{source} ({place})" if is_file else str(place))
        if refuse:
            raise InputError(f"{too_long[-1]} is {limit}. Cut it, or give --too-long skip.")
    problems = []
    if unreadable:
        more = " …" * (len(unreadable) > 3)
        problems.append(f"{_clips(unreadable)} not be read. {' '.join(unreadable[:3])}{more}")
    if too_long:
        problems.append(f"{_clips(too_long)} not fit, being {limit}: {first_few(too_long, 3)}.")
    if problems and not kept:
        raise InputError(f"No clip is left. {' '.join(problems)}")
    for problem in problems:
        notify(f"Skipped: {problem}")


def _clips(names: list[str]) -> str:
    return "1 clip could" if len(names) == 1 else f"{len(names):,} clips could"


def as_pcm(clip: np.ndarray) -> np.ndarray:
    """In 16 bits, which halves the space. One that is too loud for them gets quieter."""
    peak = max(float(np.abs(clip).max(initial=0)) * PCM_SCALE / (PCM_SCALE - 1), 1.0)
    return np.rint(clip * (PCM_SCALE / peak)).astype(np.int16)


class SpeechSampler:
    """The clips at another tempo, level and place, and further examples after them.

    A long recording reaches the model in windows of several sentences, so some clips are joined.
    And a model that never hears silence or hiss invents words for them.

    Attributes:
        lengths: [examples, 2], which no draw exceeds.
    """

    def __init__(self, pairs: Any, seed: int) -> None:
        """Takes `EncodedPairs`, whose sources have the window."""
        self._pairs, self._window = pairs, pairs.sources.positions
        self._side, random = sides_of(pairs.tokenizer).target, np.random.default_rng([seed, 2])
        self._frame = np.array(self._side.encode(""), np.int32)
        self._no_speech = SpeechTokens.of(pairs.tokenizer).no_speech
        is_spelt = isinstance(self._side.vocabulary, CharacterVocabulary)
        # Other kinds of token bring their own space.
        self._space = self._side.encode_bare(" ") if is_spelt else []
        count = len(pairs.lengths)
        joins = (self._draw_join(random) for _ in range(math.ceil(_JOINED * count)))
        self._joins = [each for each in joins if len(each) > 1]
        silent = max(round(_SILENT * count), _FEWEST_SILENT)
        silences = random.integers(self._window // 20 + 1, self._window + 1, silent)
        self.lengths = np.vstack(
            [
                pairs.lengths,
                *map(self._lengths_of, self._joins),
                *((length, max(len(self._frame), 2)) for length in silences),
            ]
        ).astype(np.int32)
        self.lengths[:, 0] = np.minimum(np.ceil(self.lengths[:, 0] * (1 + _TEMPO)), self._window)

    def draw(self, index: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        room = int(self.lengths[index, 0]) * POSITION_SAMPLES
        join = index - len(self._pairs.lengths)
        if join >= len(self._joins):
            # Whisper says so in the place of the language. Once that is forced, it must end.
            is_marked = self._no_speech is not None and random.random() < 0.5
            marked = np.array([self._no_speech or 0, *self._side.suffix_ids], np.int32)
            samples, target = _background(room, random), marked if is_marked else self._frame
        else:
            samples, target = self._joined(self._joins[join] if join >= 0 else [index], random)
            samples = _varied(samples, room, random)
        samples = np.pad(samples, (0, -len(samples) % POSITION_SAMPLES)).astype(np.float32)
        return samples.reshape(-1, POSITION_SAMPLES), target

    def _draw_join(self, random: np.random.Generator) -> list[int]:
        """As many as fit."""
        limits, members = (self._window, self._pairs.limits.of("target")), list[int]()
        for index in random.integers(len(self._pairs.lengths), size=16).tolist():
            if (self._lengths_of([*members, index]) <= limits).all():
                members.append(index)
        return members

    def _lengths_of(self, members: list[int]) -> np.ndarray:
        between = np.array([_PAUSE, len(self._space) - len(self._frame)])
        return self._pairs.lengths[members].sum(axis=0) + (len(members) - 1) * between

    def _joined(
        self, members: list[int], random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        parts: list[np.ndarray] = []
        ids: list[int] = []
        for clip, target in map(self._pairs.__getitem__, members):
            pause = random.integers(_PAUSE * POSITION_SAMPLES) if parts else 0
            parts += [np.zeros(pause, np.float32), clip.ravel()]
            own = self._side.unframed(target)
            ids += [*self._space, *own] if ids and own else own
        framed = [*self._side.prefix_ids, *ids, *self._side.suffix_ids]
        return np.concatenate(parts), np.array(framed, np.int32)


def _varied(samples: np.ndarray, room: int, random: np.random.Generator) -> np.ndarray:
    """At most `room` samples."""
    if random.random() < 0.7:
        count = min(round(len(samples) * random.uniform(1 - _TEMPO, 1 + _TEMPO)), room)
        samples = _stretched(samples, count)
    if random.random() < 0.5:
        spare = room - len(samples)
        samples = np.pad(samples, (before := random.integers(spare + 1), spare - before))
    if random.random() < 0.3:
        level = np.std(samples) * _amplitude(random.uniform(-40, -15))
        samples = samples + level * _hiss(len(samples), random)
    return samples * _amplitude(random.uniform(-12, 12))


def _stretched(samples: np.ndarray, count: int) -> np.ndarray:
    """By the spectrum, since interpolating would dull the high notes."""
    size = 1 << len(samples).bit_length()  # the transform is slow at most other sizes
    longer = round(size * count / len(samples) / 64) * 64
    return np.fft.irfft(np.fft.rfft(samples, size), longer)[:count] * (longer / size)


def _background(count: int, random: np.random.Generator) -> np.ndarray:
    """Silence, hiss, or a run of chords."""
    kind, sound = random.random(), _hiss(count, random)
    if kind < 0.15:
        return np.zeros(count)
    if kind < 0.5:
        beats = np.arange(count) / SAMPLE_RATE * random.uniform(0.2, 5)
        notes = 55 * 2 ** (random.integers(60, size=(3, int(beats[-1]) + 1)) / 12)
        phases = 2 * np.pi * np.cumsum(notes[:, beats.astype(int)], axis=1) / SAMPLE_RATE
        chords = sum(np.sin(n * phases) * random.random() / n for n in (1, 2, 3, 4))
        sound = np.sum(chords, axis=0) * np.exp(-random.uniform(0, 4) * (beats % 1)) + sound / 300
    return sound * _amplitude(random.uniform(-70, -12))


def _hiss(count: int, random: np.random.Generator) -> np.ndarray:
    """Noise from white to brown, whose deviation is 1."""
    spectrum = np.fft.rfft(random.normal(size=1 << count.bit_length()))
    hertz = np.linspace(0, SAMPLE_RATE / 2, len(spectrum))
    noise = np.fft.irfft(spectrum * np.maximum(hertz, 40) ** -random.random())[:count]
    return noise / np.std(noise)


def _amplitude(decibels: float) -> float:
    return 10 ** (decibels / 20)
