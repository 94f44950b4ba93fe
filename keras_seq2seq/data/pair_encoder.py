"""Turning pairs into arrays within length limits, and saying what was lost on the way."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_seq2seq.corpus.places import Place, Skipped
from keras_seq2seq.errors import InputError, check_choice, check_positive, first_few, notify
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.sources import Sources, TokenSources, VectorSources
from keras_seq2seq.text.listed import ListedVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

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
        """No more than that model takes."""
        return LengthLimits(
            min(self.max_source_length, manifest.max_source_length),
            min(self.max_target_length, manifest.max_target_length),
            self.too_long,
        )

    def of(self, side: str) -> int:
        return self.max_source_length if side == "source" else self.max_target_length


class PairEncoder:
    """The first pair settles `sources`, and `features`, which is 0 unless they are vectors."""

    def __init__(self, tokenizer: Tokenizer, limits: LengthLimits) -> None:
        self._tokenizer, self._limits = tokenizer, limits
        self._too_long = Skipped()
        self._unknown: Counter[str] = Counter()
        self._unlisted, self._first_unlisted = 0, ""
        self.sources: Sources | None = None
        self.features = 0

    def encode(self, source: Any, target: Any, place: Place) -> list[np.ndarray]:
        """Returns the two sides, or nothing if the pair is skipped."""
        try:
            sides = self._sides(source, target)
            self._note_unknown({"source": source, "target": target}, sides, place)
            return self._within_limits(sides, place)
        except ValueError as error:
            raise InputError(f"{place}: {error}") from None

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

    def _sides(self, source: Any, target: Any) -> dict[str, np.ndarray]:
        if self.sources is None:
            self.features = np.shape(source)[1] if np.ndim(source) == 2 else 0
            self.sources = source_kind(self.features, self._tokenizer)
        sides = {
            "source": self.sources.prepare(source, self._tokenizer),
            "target": np.array(self._tokenizer.encode(target, "target"), np.int32),
        }
        if not len(sides["source"]):
            raise InputError("The source is empty.")
        return sides

    def _note_unknown(self, pair: dict[str, Any], ids: dict[str, np.ndarray], place: Place) -> None:
        for side, text in pair.items():
            vocabulary = sides_of(self._tokenizer).named(side).vocabulary
            if not isinstance(text, str) or vocabulary.unknown_id not in ids[side].tolist():
                continue
            if isinstance(vocabulary, ListedVocabulary):
                self._unlisted += 1
                self._first_unlisted = self._first_unlisted or str(place)
            else:
                self._unknown.update(vocabulary.unknown_characters(text))

    def _within_limits(self, sides: dict[str, np.ndarray], place: Place) -> list[np.ndarray]:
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
            sides[side] = sides_of(self._tokenizer).named(side).shorten(values, limit)
        return list(sides.values())


def source_kind(features: int, tokenizer: Tokenizer) -> Sources:
    return VectorSources(features) if features else TokenSources.of(tokenizer)
