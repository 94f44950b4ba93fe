"""Regular expressions that mean the same here and as an automaton in a graph."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import regex

from keras_seq2seq.text.characters import compiled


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
