"""Stand-ins: short names that a model copies in place of spans, which then come back."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from keras_seq2seq.text.characters import LETTER, WHITE, compiled, is_in
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import UNKNOWN_MARK as UNKNOWN

# Two characters each, so that no name starts another.
LETTERS, DIGITS, MOST = "XYZW", "123456789", 32


class ConstraintKind(IntEnum):
    TERM = 0  # at least once
    STAND_IN = 1  # exactly once
    ORDERED_STAND_IN = 2  # and after the last such one


class Span(NamedTuple):
    """What a stand-in stands for, and how that sat in the source."""

    text: str
    ordered: bool
    before: str  # the neighbouring character, or a space at the sentence's edge
    after: str
    tight_before: bool  # the model sees a space there that the source lacks
    tight_after: bool


class Roles(NamedTuple):
    """For each token, the part that it can play in a name. A model may spell one in many ways."""

    ids: np.ndarray  # the id that it counts as: that of "1" for "1.", but not for "10"
    starts: np.ndarray  # it ends with a name's letter
    ends: np.ndarray  # it starts with a name's digit
    holds: np.ndarray  # it has a whole name, which the search could not count


def names(tokenizer: Tokenizer) -> tuple[str, ...]:
    return StandIns(tokenizer).names


@dataclass(frozen=True)
class StandIns:
    """Where a vocabulary cannot spell X1, each stand-in is its unknown token."""

    tokenizer: Tokenizer

    @cached_property
    def numbered(self) -> bool:
        source = sides_of(self.tokenizer).source
        read = source.encode_bare(
            " ".join(letter + digit for letter in LETTERS for digit in DIGITS)
        )
        spelt = set(self._ids) == {*self.letters, *DIGITS}
        return spelt and source.vocabulary.unknown_id not in read

    @property
    def letters(self) -> str:
        """As the model writes them."""
        return LETTERS.lower() if sides_of(self.tokenizer).target.lowercase else LETTERS

    @cached_property
    def names(self) -> tuple[str, ...]:
        every = tuple(letter + digit for letter in self.letters for digit in DIGITS)
        return every[:MOST] if self.numbered else (UNKNOWN,) * MOST

    @property
    def look_alike(self) -> tuple[str, ...]:
        """A class for each character of what could come out as a name."""
        return (f"[{LETTERS}{self.letters}]", f"[{DIGITS}]") if self.numbered else (f"[{UNKNOWN}]",)

    def ids(self, number: int) -> tuple[int, ...]:
        """What the search forces."""
        if self.numbered:
            return tuple(self._ids[character] for character in self.names[number])
        return (sides_of(self.tokenizer).target.vocabulary.unknown_id,)

    @cached_property
    def roles(self) -> Roles | None:
        if not self.numbered:
            return None
        starts, ends, holds = (
            np.array([bool(compiled(pattern).search(each)) for each in self._surfaces])
            for pattern in (f"[{self.letters}]\\Z", f"^[{DIGITS}]", "".join(self.look_alike))
        )
        ids = np.arange(len(self._surfaces), dtype=np.int32)
        for i in np.flatnonzero(starts | ends):
            surface = self._surfaces[i]
            if starts[i] or not surface[1:2].isalnum():
                ids[i] = self._ids[surface[-1 if starts[i] else 0]]
        return Roles(ids, starts, ends, holds)

    def decode(self, ids: list[int]) -> str:
        """The text of an output, in which the unknown token shows if it is a stand-in."""
        if self.numbered:
            return self.tokenizer.decode(ids)
        return sides_of(self.tokenizer).target.vocabulary.decode(ids, mark_unknown=True)

    def are_intact(self, output: str, spans: Sequence[Span]) -> bool:
        """Whether each name is there once, in order where that matters, and no other."""
        name = "".join(self.look_alike)
        if self.numbered and compiled(f"{name}[0-9]").search(output):
            return False
        numbers = self._numbers(compiled(name).findall(output))
        in_order = [i for i in numbers if i < len(spans) and spans[i].ordered]
        return sorted(numbers) == list(range(len(spans))) and in_order == sorted(in_order)

    def restore(self, output: str, spans: Sequence[Span], every: bool = True) -> str:
        """Puts `every` span in once, and one that the model left out last. Or else those named."""
        output += "".join(" " + name for name in self.names[: len(spans) * every])
        first, *rest = compiled(f"({''.join(self.look_alike)})").split(output)
        between, numbers = [first, *rest[1::2]], self._numbers(rest[::2])
        waiting, in_order = dict(enumerate(spans)), (span for span in spans if span.ordered)
        slots = [(waiting.pop if every else waiting.get)(i, None) for i in numbers]
        slots = [next(in_order) if every and x and x.ordered else x for x in slots]

        stretches = zip([None, *slots], between, [*slots, None], strict=True)
        return "".join(
            _spaced(left, text, right, first=i == 0) + (right.text if right else "")
            for i, (left, text, right) in enumerate(stretches)
        )

    def _numbers(self, found: Sequence[str]) -> list[int]:
        """That of the span for each name in an output."""
        if not self.numbered:
            return list(range(len(found)))
        return [self.names.index(name) if name in self.names else MOST for name in found]

    @cached_property
    def _surfaces(self) -> list[str]:
        vocabulary = sides_of(self.tokenizer).target.vocabulary
        return [vocabulary.surface(i).decode("utf-8", "replace") for i in range(len(vocabulary))]

    @cached_property
    def _ids(self) -> dict[str, int]:
        """A letter should start a word. Of equal tokens the later is the one that is no byte."""
        ids = {surface: i for i, surface in enumerate(self._surfaces)}
        ids |= {letter: ids[" " + letter] for letter in self.letters if " " + letter in ids}
        return {each: ids[each] for each in self.letters + DIGITS if each in ids}


def _spaced(left: Span | None, text: str, right: Span | None, first: bool) -> str:
    """The text between two names, with the source's spacing at its ends."""
    parted_left = left is not None and is_in(WHITE, left.after)
    if left and (parted_left or left.tight_after) and is_in(f"-{LETTER}", text[:2]):
        text = " " + text[1:]  # German would make a compound of the name and the next word
    core = compiled(f"^{WHITE}+|(?<!{WHITE}){WHITE}+\\Z").sub("", text)
    start = text.find(core) if core else len(text)
    end = start + len(core) if core else 0
    shut_left = left and (left.tight_after or core[:1] == left.after)
    shut_right = not right or right.tight_before or core[-1:] == right.before or first and not core
    opening = parted_left and (is_in(LETTER, text[:1]) or bool(right) and not text)
    closing = right is not None and is_in(WHITE, right.before) and is_in(LETTER, text[-1:])
    kept = text[start if shut_left else 0 : end if shut_right else len(text)]
    return " " * opening + kept + " " * closing
