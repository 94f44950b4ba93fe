"""The tokenizer: a description, for each side of a pair, of how text becomes ids."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Self

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.errors import InputError, check_choice, check_format_version, first_few, notify
from keras_seq2seq.text.listed import CharacterVocabulary, DecomposedVocabulary, WordVocabulary
from keras_seq2seq.text.sides import Side, Sides
from keras_seq2seq.text.subwords import BytePairVocabulary, SubwordVocabulary
from keras_seq2seq.text.vocabulary import (
    BOS_ID,
    EOS_ID,
    PAD_ID,
    Vocabulary,
    checked_text,
    checked_tokens,
)

FORMAT_VERSION = 2  # of one with special tokens; any other is still written as 1

KINDS: dict[str, type[Vocabulary]] = {
    SubwordVocabulary.kind: SubwordVocabulary,
    CharacterVocabulary.kind: CharacterVocabulary,
    WordVocabulary.kind: WordVocabulary,
}
SOURCE_KINDS = KINDS | {DecomposedVocabulary.kind: DecomposedVocabulary}
_STORED_KINDS = SOURCE_KINDS | {BytePairVocabulary.kind: BytePairVocabulary}


@dataclass(frozen=True, repr=False)
class Tokenizer:
    """Turns sources and targets into ids and back. Make one with `train` or `load`.

    >>> import keras_seq2seq as ks
    >>> tokenizer = ks.Tokenizer.train([("A dog runs.", "Ein Hund rennt.")])
    >>> tokenizer.decode(tokenizer.encode("狗在跑！🐕"))
    '狗在跑！🐕'
    """

    _sides: Sides
    pad_id: int = PAD_ID
    bos_id: int = BOS_ID
    eos_id: int = EOS_ID

    @classmethod
    def train(
        cls,
        pairs: Iterable[tuple[Any, str]],
        vocab_size: int | None = None,
        *,
        source_tokens: str = "sentencepiece",
        target_tokens: str = "sentencepiece",
        lowercase: bool = False,
        special_tokens: Iterable[str] = (),
    ) -> Self:
        """Learns the vocabularies. Two sides of the same kind share one.

        >>> import keras_seq2seq as ks
        >>> pairs = [("a dog", "ein Hund")]
        >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="word")
        >>> tokenizer
        <Tokenizer: 8 word tokens to 8 word tokens>

        Args:
            pairs: (source, target) pairs. Sources that are vectors are passed over.
            vocab_size: The most tokens in a vocabulary. By default it suits the corpus.
            source_tokens: "sentencepiece", "char", "word", or "decomposed", which is characters
                with their accents, and Hangul syllables, taken apart.
            target_tokens: One of the first three.
            lowercase: Whether both sides are folded to lower case.
            special_tokens: Texts that stay one token each, such as the language tag "<2de>".
        """
        check_choice("source_tokens", source_tokens, SOURCE_KINDS)
        check_choice("target_tokens", target_tokens, KINDS)
        whole = checked_tokens(special_tokens, lowercase)
        pairs = list(pairs) if hasattr(pairs, "__next__") else pairs  # it is read more than once
        if not any(isinstance(source, str) for source, _ in checked_pairs(pairs)):
            source_tokens = target_tokens

        def texts(kind: str) -> Iterator[str]:
            for source, target in checked_pairs(pairs):
                if kind == source_tokens and isinstance(source, str):
                    yield checked_text(source)
                if kind == target_tokens:
                    yield checked_text(target)

        vocabularies = {
            kind: _train_vocabulary(
                kind, map(str.lower, texts(kind)) if lowercase else texts(kind), vocab_size, whole
            )
            for kind in dict.fromkeys([source_tokens, target_tokens])
        }
        source, target = (
            Side(vocabularies[kind], lowercase, suffix_ids=(EOS_ID,))
            for kind in (source_tokens, target_tokens)
        )
        sides = Sides(source, target, special_tokens=whole)
        if absent := _absent_tokens(sides, pairs):
            notify(
                f"No pair has the special token {first_few(absent)}, so the model will not learn "
                "what it means. Write it into the texts, with a space after it."
            )
        return cls(sides)

    @property
    def vocab_size(self) -> int:
        """The size of the target vocabulary."""
        return len(self._sides.target.vocabulary)

    @property
    def source_vocab_size(self) -> int:
        """The size of the source vocabulary."""
        return len(self._sides.source.vocabulary)

    def encode(self, text: str, side: str = "source") -> list[int]:
        """Returns the ids that a model takes for `text`, the end token included.

        >>> import keras_seq2seq as ks
        >>> pairs = [("a dog", "ein Hund")]
        >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="word")
        >>> tokenizer.encode("a dog")
        [5, 6, 2]

        Args:
            text: One text.
            side: Whether it is a "source" or a "target".
        """
        return self._sides.named(side).encode(text)

    def decode(self, ids: Iterable[int], side: str = "target") -> str:
        """Returns the text of `ids`, without padding, start and end tokens.

        >>> import keras_seq2seq as ks
        >>> pairs = [("a dog", "ein Hund")]
        >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="word")
        >>> tokenizer.decode([7, 4, 2, 0])
        'ein Hund'

        Args:
            ids: Those of one text, [length].
            side: Whether it is a "source" or a "target".
        """
        special = {self.pad_id, self.bos_id, self.eos_id}
        kept = [i for i in self._checked_ids(ids, side) if i not in special]
        return self._sides.named(side).vocabulary.decode(kept)

    def tokens(self, ids: Iterable[int], side: str = "target") -> list[str]:
        """Returns the token that each id stands for.

        >>> import keras_seq2seq as ks
        >>> pairs = [("a dog", "ein Hund")]
        >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="word")
        >>> tokenizer.tokens([7, 4, 2])
        ['ein', 'Hund', '</s>']

        Args:
            ids: Those of one text, [length].
            side: Whether it is a "source" or a "target".
        """
        return [self._sides.named(side).vocabulary.token(i) for i in self._checked_ids(ids, side)]

    def unknown_characters(self, pairs: Iterable[Any]) -> list[str]:
        """Returns the characters that a pretrained vocabulary cannot spell, commonest first.

        >>> import keras_seq2seq as ks
        >>> tokenizer = ks.from_pretrained("google-t5/t5-small").tokenizer
        >>> tokenizer.unknown_characters([("Czech", "čeština")])
        ['č', 'š']

        Args:
            pairs: (source, target) pairs, such as those to fine-tune on.
        """
        counts: Counter[str] = Counter()
        for pair in checked_pairs(pairs):
            for side, text in zip(self._sides.both, pair, strict=True):
                if isinstance(text, str):
                    counts.update(side.vocabulary.unknown_characters(checked_text(text)))
        return sorted(counts, key=lambda character: (-counts[character], character))

    def save(self, path: PathLike) -> None:
        """Writes it as JSON. Models and exports carry their tokenizer anyway.

        >>> import keras_seq2seq as ks
        >>> pairs = [("a dog", "ein Hund")]
        >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="word", target_tokens="word")
        >>> tokenizer.save("tokenizer.json")

        Args:
            path: The file. An earlier one there is replaced.
        """
        with atomic_path(path) as draft:
            draft.write_text(json.dumps(describe_tokenizer(self)), encoding="utf-8")

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Reads what `save` wrote.

        >>> import keras_seq2seq as ks
        >>> ks.Tokenizer.load("tokenizer.json")  # from the example in help(ks.Tokenizer.save)
        <Tokenizer: 8 word tokens to 8 word tokens>

        Args:
            path: The file.
        """
        try:
            return cls(*_read_fields(json.loads(Path(path).read_bytes())))
        except (ValueError, KeyError, TypeError, IndexError, RuntimeError) as error:
            raise InputError(f"{path} is not a tokenizer that can be read: {error}") from error

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from the first release has the sides as fields of their own."""
        if "_sides" not in state:
            sides = state.pop("_source"), state.pop("_target")
            state["_sides"] = Sides(*sides, state.pop("_joint_ids", False))
        vars(self).update(state)

    def __repr__(self) -> str:
        return (
            f"<Tokenizer: {self.source_vocab_size} {self._sides.source.vocabulary.kind} tokens to "
            f"{self.vocab_size} {self._sides.target.vocabulary.kind} tokens>"
        )

    def _checked_ids(self, ids: Iterable[int], side: str) -> list[int]:
        size = len(self._sides.named(side).vocabulary)
        checked = [int(i) for i in ids]
        for i in checked:
            if not 0 <= i < size:
                raise InputError(f"Id {i} is outside the {side} vocabulary of {size} tokens.")
        return checked


def sides_of(tokenizer: Tokenizer) -> Sides:
    return tokenizer._sides


def with_sides(tokenizer: Tokenizer, source: Side, target: Side) -> Tokenizer:
    """A copy with the same special ids."""
    return replace(tokenizer, _sides=replace(sides_of(tokenizer), source=source, target=target))


def describe_tokenizer(tokenizer: Tokenizer) -> dict[str, Any]:
    """Returns the whole tokenizer as JSON values, the form in which every file stores it."""
    sides = sides_of(tokenizer)
    vocabularies = list(dict.fromkeys(side.vocabulary for side in sides.both))

    def described(side: Side) -> dict[str, Any]:
        return {
            "vocabulary": vocabularies.index(side.vocabulary),
            "lowercase": side.lowercase,
            "prefix_ids": list(side.prefix_ids),
            "suffix_ids": list(side.suffix_ids),
        }

    return {
        "format_version": FORMAT_VERSION if sides.special_tokens else 1,
        "pad_id": tokenizer.pad_id,
        "bos_id": tokenizer.bos_id,
        "eos_id": tokenizer.eos_id,
        **({"joint_ids": True} if sides.joint_ids else {}),
        **({"special_tokens": list(sides.special_tokens)} if sides.special_tokens else {}),
        "source": described(sides.source),
        "target": described(sides.target),
        "vocabularies": [{"kind": each.kind, **each.assets()} for each in vocabularies],
    }


def tokenizer_from_description(description: dict[str, Any]) -> Tokenizer:
    return Tokenizer(*_read_fields(description))


def _read_fields(description: dict[str, Any]) -> tuple[Sides, int, int, int]:
    check_format_version("The tokenizer", description["format_version"], FORMAT_VERSION)
    vocabularies = [
        _STORED_KINDS[each["kind"]].from_assets(each) for each in description["vocabularies"]
    ]
    source, target = (
        Side(
            vocabularies[side["vocabulary"]],
            side["lowercase"],
            tuple(side["prefix_ids"]),
            tuple(side["suffix_ids"]),
        )
        for side in (description["source"], description["target"])
    )
    special_tokens = tuple(description.get("special_tokens", ()))
    sides = Sides(source, target, description.get("joint_ids", False), special_tokens)
    return sides, description["pad_id"], description["bos_id"], description["eos_id"]


def _train_vocabulary(
    kind: str, texts: Iterator[str], size: int | None, whole: Sequence[str]
) -> Vocabulary:
    first = next((text for text in texts if text.strip()), None)
    if first is None:
        raise InputError(
            "There is no text to learn a vocabulary from. If the pairs come from a generator that "
            "was already used up, pass a list."
        )
    vocabulary = SOURCE_KINDS[kind].train(chain([first], texts), size, whole)
    if size is not None and len(vocabulary) < size:
        notify(
            f"The corpus is too small for a vocabulary of {size:,} tokens; "
            f"it gets {len(vocabulary):,}."
        )
    return vocabulary


def _absent_tokens(sides: Sides, pairs: Iterable[Any]) -> list[str]:
    """The special tokens that no text is cut into."""
    absent = list(sides.special_tokens)
    for pair in checked_pairs(pairs):
        if not absent:
            break
        for side, text in zip(sides.both, pair, strict=True):
            if isinstance(text, str) and any(each.lower() in text.lower() for each in absent):
                found = {side.vocabulary.token(i).lstrip("▁") for i in side.encode_bare(text)}
                absent = [each for each in absent if each not in found]
    return absent
