"""Vocabularies that are a plain list: of characters, or of words."""

import re
import sys
import unicodedata
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar, Self

from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.text.vocabulary import (
    LANGUAGE_TAG,
    SPECIAL_TOKENS,
    UNKNOWN_ID,
    UNKNOWN_MARK,
    Vocabulary,
    any_of,
)


class ListedVocabulary(Vocabulary):
    """A token's id is its place in `tokens`. Anything else becomes `<unk>`."""

    separator: ClassVar[str]

    def __init__(self, tokens: Sequence[str]) -> None:
        self.tokens = list(tokens)
        # A text that spells "<pad>" or "</s>" must not turn into padding or an end.
        self.ids = {token: i for i, token in enumerate(tokens) if i >= len(SPECIAL_TOKENS)}

    @abstractmethod
    def split(self, text: str) -> list[str]: ...

    @classmethod
    def train(cls, texts: Iterable[str], size: int | None, whole: Sequence[str] = ()) -> Self:
        size = 32_000 if size is None else size
        # Text is checked for what it loses character by character, so those of `whole` count too.
        parts = (part for token in whole for part in cls(SPECIAL_TOKENS).split(token))
        fixed = cls([*SPECIAL_TOKENS, *dict.fromkeys([*whole, *parts])])
        if size <= len(fixed):
            raise InputError(
                f"vocab_size must be above {len(fixed)}, the number of special tokens; got {size}."
            )
        counts = Counter(token for text in texts for token in fixed.split(text))
        ranked = sorted(counts.keys() - fixed.ids, key=lambda token: (-counts[token], token))
        tokens = [*fixed.tokens, *ranked]
        if len(tokens) > size:
            notify(
                f"The {len(tokens) - size:,} rarest {cls.kind} tokens do not fit a vocabulary of "
                f"{size:,} and become <unk>. Raise vocab_size to keep them."
            )
        return cls(tokens[:size])

    @classmethod
    def from_assets(cls, assets: dict[str, Any]) -> Self:
        return cls(assets["tokens"])

    def assets(self) -> dict[str, Any]:
        return {"tokens": self.tokens}

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, text: str) -> list[int]:
        return [self.ids.get(token, UNKNOWN_ID) for token in self.split(text)]

    def decode(self, ids: list[int], mark_unknown: bool = False) -> str:
        marked = {UNKNOWN_ID: UNKNOWN_MARK} if mark_unknown else {}
        return self.separator.join(marked.get(i) or self.tokens[i] for i in ids)

    def token(self, token_id: int) -> str:
        return self.tokens[token_id]

    def surface(self, token_id: int) -> bytes:
        return (self.separator + self.tokens[token_id]).encode()


class CharacterVocabulary(ListedVocabulary):
    """A language tag takes the space after it along, so it can go before the ids of any text."""

    kind = "char"
    separator = ""

    def __init__(self, tokens: Sequence[str]) -> None:
        super().__init__(tokens)
        self.ids |= {f"{x} ": i for x, i in self.ids.items() if re.fullmatch(LANGUAGE_TAG, x)}
        self.longer = {token: i for token, i in self.ids.items() if len(token) > 1}
        self._token = re.compile(f"(?s){any_of(tuple(self.longer)).pattern}|.")

    def split(self, text: str) -> list[str]:
        return self._token.findall(text) if self.longer else list(text)


class DecomposedVocabulary(CharacterVocabulary):
    """Characters, with accents and Hangul syllables taken apart. Nothing joins them again."""

    kind = "decomposed"

    @classmethod
    def train(cls, texts: Iterable[str], size: int | None, whole: Sequence[str] = ()) -> Self:
        return super().train((unicodedata.normalize("NFD", text) for text in texts), size, whole)

    @cached_property
    def parts(self) -> dict[str, str]:
        """Of each character that it can spell only by those."""
        return {
            whole: parts
            for whole, parts in _decompositions().items()
            if whole not in self.ids and all(each in self.ids for each in parts)
        }

    def split(self, text: str) -> list[str]:
        return [part for token in super().split(text) for part in self.parts.get(token, [token])]


@cache
def _decompositions() -> dict[str, str]:
    every = map(chr, range(sys.maxunicode // 4))  # the later planes have none
    return {x: parts for x in every if (parts := unicodedata.normalize("NFD", x)) != x}


class WordVocabulary(ListedVocabulary):
    kind = "word"
    separator = " "

    def split(self, text: str) -> list[str]:
        """Splits at ASCII white space only, which every runtime agrees on."""
        return re.findall(r"\S+", text, flags=re.ASCII)
