"""The classes of character that the rules for text speak of, and patterns of them.

They are in the syntax of `regex`, and mean the same here and as an automaton in a graph.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import AnyStr, NamedTuple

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


CAPITAL = r"\p{Lu}"
OTHER_LETTER = r"[\p{L}--[\p{Lu}\p{Lm}ßºª]]"  # those that people keep among capitals do not count
FEWEST_CAPITALS = 2
MORE_FOR_EACH_OTHER = 4  # headlines keep some small letters, as in 5 km and McDONALD


def in_capitals(text: str) -> bool:
    """A vocabulary spells capitals letter by letter, so a model reads such a text in small ones."""
    capitals, others = (len(compiled(each).findall(text)) for each in (CAPITAL, OTHER_LETTER))
    return capitals >= FEWEST_CAPITALS + MORE_FOR_EACH_OTHER * others


def in_small_letters(text: str, spared: bytes | bytearray = b"") -> str:
    """One character for one, so that positions stay. One whose mark is not 0 is `spared`."""
    small = text.replace("İ", "i").lower()
    if not any(spared):
        return small
    return "".join(own if mark else new for own, new, mark in zip(text, small, spared, strict=True))


def into_capitals(text: str, spared: bytes | bytearray) -> str:
    return "".join(own if mark else own.upper() for own, mark in zip(text, spared, strict=True))


class Rule(NamedTuple):
    """A `body` without look-around, and classes that its neighbours may not be in."""

    body: str
    kind: int = 1
    not_before: str = ""
    not_after: str = ""


class Match(NamedTuple):
    start: int
    end: int
    kind: int


@dataclass(frozen=True)
class Patterns:
    """Finds the matches of any of its rules, from left to right and without overlap.

    Python takes the first rule that matches, and an automaton the longest match. So a rule must
    come before any that can match less of the same text. And since an automaton starts at every
    position at once, a match must not be able to hold the starts of many other long ones.
    """

    rules: tuple[Rule, ...]

    def find(self, text: str) -> Iterator[Match]:
        for match in self._expression.finditer(text):
            yield Match(match.start(), match.end(), self.rules[(match.lastindex or 1) - 1].kind)

    def kinds(self, text: str) -> bytearray:
        """For each character, the kind of the match that covers it, or 0."""
        kinds = bytearray(len(text))
        for start, end, kind in self.find(text):
            kinds[start:end] = [kind] * (end - start)
        return kinds

    @cached_property
    def _expression(self) -> regex.Pattern[str]:
        return compiled(
            "|".join(
                (before and f"(?<!{before})") + f"({body})" + (after and f"(?!{after})")
                for body, _, before, after in self.rules
            )
        )
