"""What every kind of vocabulary offers, and the special tokens that it never cuts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Self

from keras_seq2seq.errors import InputError
from keras_seq2seq.text.characters import WHITE, compiled

# Every vocabulary trained here starts with these tokens. Code elsewhere asks the tokenizer for
# its ids, since vocabularies from other sources place them differently.
SPECIAL_TOKENS = ("<pad>", "<s>", "</s>", "<unk>")
PAD_ID, BOS_ID, EOS_ID, UNKNOWN_ID = range(len(SPECIAL_TOKENS))
LANGUAGE_TAG = r">>.+?<<|<2[a-zA-Z][^<>\s]*>"
UNKNOWN_MARK = "\ufdd4"  # the unknown token as a stand-in; Unicode keeps this for such inner use

_BUILT_IN = "|".join([*SPECIAL_TOKENS, "<0x[0-9A-F]{2}>"])
# SentencePiece writes a space as U+2581. Stand-ins and terms use controls and noncharacters.
_UNFIT = rf"[{WHITE}\p{{Cc}}▁\ufdd0-\ufdef]"
_LONGEST = 100


class Vocabulary(ABC):
    """Cuts a text into tokens and numbers them. It adds no start or end token."""

    kind: ClassVar[str]
    word_start: ClassVar[str] = ""  # what `encode` needs before a text for it to start a word
    unknown_id: int = UNKNOWN_ID

    @classmethod
    @abstractmethod
    def train(cls, texts: Iterable[str], size: int | None, whole: Sequence[str] = ()) -> Self:
        """Learns at most `size` tokens, in one pass; None picks a size that suits `texts`.

        Those of `whole` are among them, and are never cut.
        """

    @classmethod
    @abstractmethod
    def from_assets(cls, assets: dict[str, Any]) -> Self: ...

    @abstractmethod
    def assets(self) -> dict[str, Any]:
        """All that `from_assets` needs, as JSON values."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def encode(self, text: str) -> list[int]: ...

    @abstractmethod
    def decode(self, ids: list[int], mark_unknown: bool = False) -> str: ...

    @abstractmethod
    def token(self, token_id: int) -> str: ...

    @abstractmethod
    def surface(self, token_id: int) -> bytes:
        """What the token adds to a text, with the space before it if it has one."""

    def halves(self) -> dict[int, list[tuple[int, int]]]:
        """For each token that two others spell, all such two."""
        return {}

    def unknown_characters(self, text: str) -> set[str]:
        """Those for which a token could be added, in the form that the vocabulary sees."""
        return set()


def checked_text(text: object) -> str:
    if not isinstance(text, str):
        raise InputError(f"Expected a str; got {type(text).__name__}: {text!r:.80}.")
    try:
        text.encode("utf-8")
    except UnicodeEncodeError as error:
        raise InputError(f"{text!r:.80} is not valid Unicode: {error.reason}.") from error
    return text


def checked_tokens(tokens: Iterable[str], lowercase: bool) -> tuple[str, ...]:
    """A user's own special tokens, such as `<2de>`: each once, as the vocabulary will see it."""
    given = map(checked_text, [tokens] if isinstance(tokens, str) else tokens)
    checked = tuple(dict.fromkeys(map(str.lower, given) if lowercase else given))
    for token in checked:
        if not 0 < len(token) <= _LONGEST or compiled(_UNFIT).search(token):
            raise InputError(
                f"A special token has 1 to {_LONGEST} characters, and no space or control "
                f"character; got {token!r:.80}. Give each token on its own."
            )
        if re.fullmatch(_BUILT_IN, token):
            raise InputError(f"{token} is built in, and no text spells it. Choose another token.")
    return checked


@lru_cache(8)
def any_of(tokens: tuple[str, ...]) -> re.Pattern[str]:
    """Matches the longest, as SentencePiece and a trie do. Of no tokens it matches nothing."""
    return re.compile("|".join(map(re.escape, sorted(tokens, key=len, reverse=True))) or "(?!)")
