"""The two sides of a tokenizer, which is all that the rest of the package reads of one."""

from dataclasses import dataclass

import numpy as np

from keras_seq2seq.errors import check_choice
from keras_seq2seq.text.vocabulary import Vocabulary, checked_text


@dataclass(frozen=True)
class Side:
    """How the sources, or the targets, are turned into ids."""

    vocabulary: Vocabulary
    lowercase: bool = False
    prefix_ids: tuple[int, ...] = ()
    suffix_ids: tuple[int, ...] = ()

    def encode(self, text: str) -> list[int]:
        return [*self.prefix_ids, *self.encode_bare(text), *self.suffix_ids]

    def encode_bare(self, text: str) -> list[int]:
        checked_text(text)
        return self.vocabulary.encode(text.lower() if self.lowercase else text)

    def unframed(self, ids: np.ndarray) -> list[int]:
        """Without the ids that start and end every text."""
        return ids[len(self.prefix_ids) : len(ids) - len(self.suffix_ids)].tolist()

    def text_of(self, ids: np.ndarray) -> str:
        """Undoes `encode`. It is empty if the ids cannot give the text back."""
        own = self.unframed(ids)
        return "" if self.vocabulary.unknown_id in own else self.vocabulary.decode(own)

    def ids_of_token(self, text: str) -> list[int]:
        """The tokens that are named `text`, or spell it with or without a space."""
        vocabulary, wanted = self.vocabulary, checked_text(text).encode()
        return [
            i
            for i in range(len(vocabulary))
            if vocabulary.surface(i) in (wanted, b" " + wanted) or vocabulary.token(i) == text
        ]

    def shorten(self, sequence: np.ndarray, length: int) -> np.ndarray:
        """Cuts ids or vectors down to `length`. Ids keep those that end every text."""
        if len(sequence) <= length:
            return sequence
        ending = min(len(self.suffix_ids), length) if sequence.ndim == 1 else 0
        return np.concatenate([sequence[: length - ending], sequence[len(sequence) - ending :]])


@dataclass(frozen=True)
class Sides:
    source: Side
    target: Side
    joint_ids: bool = False  # two vocabularies cut text differently, but number tokens alike
    special_tokens: tuple[str, ...] = ()  # the user's own; in lower case if the sides are

    @property
    def both(self) -> tuple[Side, Side]:
        return self.source, self.target

    @property
    def share_ids(self) -> bool:
        return self.source.vocabulary is self.target.vocabulary or self.joint_ids

    def named(self, name: str) -> Side:
        check_choice("side", name, ("source", "target"))
        return self.source if name == "source" else self.target
