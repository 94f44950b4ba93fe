"""A corpus: pairs that were checked once, and are read again from their files on each pass."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, Self, overload

from keras_seq2seq.corpus.clips import TRAINING, Samples
from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.corpus.parts import IN_MEMORY, Part, check_one_direction, find_parts
from keras_seq2seq.corpus.reading import Place, Reading, Skipped

Pair = tuple[Any, str]  # the source is a text, or the Path of a recording

KEPT_SIZE = 40_000_000  # a corpus up to about this many bytes stays in memory
_PAIR_OVERHEAD = 200  # the bytes of a tuple, two empty strings and a number
_TEXTS = operator.itemgetter(0, 1)


class Corpus(Sequence[Pair]):
    """What `read_pairs` returns. It acts as a list of pairs that cannot be changed.

    A large corpus is not held in memory, so iterate over it: each index reads up to its pair.
    What it has beyond a list's members serves the package, and is no part of the public interface.
    """

    def __init__(self, parts: Sequence[Part], skipped: Skipped) -> None:
        self.parts = parts
        self.skipped = skipped

    @classmethod
    def read(cls, data: Sequence[Any], reading: Reading, split: Sequence[str] = TRAINING) -> Self:
        """A folder of speech data stands for its `split`."""
        checked, skipped, room = [], Skipped(), KEPT_SIZE
        for part in find_parts(data, reading, split):
            kept, count = [], 0
            for pair in part.read(skipped):
                count += 1
                if room >= 0:
                    kept.append(pair)
                    room -= len(str(pair[0])) + len(pair[1]) + _PAIR_OVERHEAD
            checked.append(replace(part, count=count, kept=kept if room >= 0 else None))
        check_one_direction(checked, reading)
        return cls(checked, skipped)

    @property
    def is_speech(self) -> bool:
        return bool(self) and isinstance(self[0][0], Path | Samples)

    def placed(self) -> Iterator[tuple[Any, str, Place]]:
        """Each pair with where it stands."""
        for part in self.parts:
            yield from ((source, target, part.place(number)) for source, target, number in part)

    def rows(self) -> Iterator[tuple[Sequence[Any] | str, Place]]:
        """Every row of its files, skipped ones too: the cells, or why there are none."""
        for each in self.parts:
            for number, cells in each.rows():
                yield cells, each.place(number)
            each.check_unchanged()

    def __iter__(self) -> Iterator[Pair]:
        return map(_TEXTS, chain.from_iterable(self.parts))

    def __len__(self) -> int:
        return sum(each.count for each in self.parts)

    @overload
    def __getitem__(self, index: int) -> Pair: ...

    @overload
    def __getitem__(self, index: slice) -> list[Pair]: ...

    def __getitem__(self, index: int | slice) -> Pair | list[Pair]:
        if isinstance(index, slice):
            wanted = range(len(self))[index]
            if not wanted:
                return []
            first, last = sorted((wanted[0], wanted[-1]))
            pairs = list(islice(self, first, last + 1, abs(wanted.step)))
            return pairs if wanted.step > 0 else pairs[::-1]
        position = index + len(self) if index < 0 else index
        for each in self.parts:
            if 0 <= position < each.count:
                found = each.kept[position] if each.kept else next(islice(each, position, None))
                return found[:2]
            position -= each.count
        raise IndexError(f"There is no pair {index} in a corpus of {len(self):,}.")

    def index(self, value: Any, start: int = 0, stop: int | None = None) -> int:
        wanted = range(len(self))[start:stop]
        return wanted.start + operator.indexOf(islice(self, wanted.start, wanted.stop), value)

    def __reversed__(self) -> Iterator[Pair]:
        return iter(self[::-1])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | Corpus):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __add__(self, other: "Corpus | list[Any]") -> "Corpus":
        if not isinstance(other, list | Corpus):
            return NotImplemented
        return Corpus([*self.parts, *_parts_of(other)], Skipped())

    def __radd__(self, other: list[Any]) -> "Corpus":
        if not isinstance(other, list):
            return NotImplemented
        return Corpus([*_parts_of(other), *self.parts], Skipped())

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)  # its readers cannot be pickled

    def __repr__(self) -> str:
        return f"<Corpus: {len(self):,} pairs from {', '.join(x.name for x in self.parts):.200}>"


def _parts_of(pairs: Corpus | list[Any]) -> Sequence[Part]:
    if isinstance(pairs, Corpus):
        return pairs.parts
    kept = [(*pair, number) for number, pair in enumerate(checked_pairs(pairs), start=1)]
    return [Part(IN_MEMORY, "pair", lambda: ((x[2], x[:2]) for x in kept), (), len(kept), kept)]
