"""The classes of character that the rules for text speak of, in the syntax of `regex`."""

from functools import cache
from typing import AnyStr

import regex

SPACE = "[ \t\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]"
NEWLINE = "[\n\r\v\f\u0085\u2028\u2029]"
WHITE = f"[{SPACE}{NEWLINE}]"

# Thai, Lao, Chinese and Japanese put no space between words, nor Korean before a particle.
UNSPACED = (
    "[\u0e00-\u0eff\u3001-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff\\p{Script=Hangul}]"
)
# It runs on with its like into one word. Digits and accents count.
LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}]--{UNSPACED}]"


@cache
def compiled(pattern: AnyStr) -> regex.Pattern[AnyStr]:
    return regex.compile(pattern, regex.VERSION1)


def is_in(characters: str, text: str) -> bool:
    """Whether all of `text` matches, as one character does if it is of that class."""
    return compiled(characters).fullmatch(text) is not None


def is_blank(text: str) -> bool:
    return compiled(f"{WHITE}*").fullmatch(text) is not None


def blanked(text: str, marks: bytes | bytearray, filler: str) -> str:
    """Puts `filler` in the place of each character whose mark is not 0."""
    if not any(marks):
        return text
    return "".join(filler if mark else own for own, mark in zip(text, marks, strict=True))


def continues_a_word(surface: bytes) -> bool:
    """Whether a token starts with a letter or digit of a script that puts spaces between words."""
    first = surface.decode("utf-8", "replace")[:1]
    if first == "\ufffd":  # part of a character: these bytes start Latin to Arabic letters
        return 0xC3 <= surface[0] <= 0xDB
    return first.isalnum() and first < "\u3000" and not "\u0e00" <= first <= "\u0eff"


def script_of(character: str) -> str | None:
    """Its name in Unicode, or None for what all scripts share: digits, punctuation, accents."""
    from fontTools import unicodedata  # generating starts faster without it

    name = unicodedata.script_name(unicodedata.script(character))
    return None if name in ("Common", "Inherited") else name
