"""Looking code points up: their classes and their case."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import (
    CAPITAL,
    FEWEST_CAPITALS,
    MORE_FOR_EACH_OTHER,
    OTHER_LETTER,
    compiled,
)
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import Ranges
from keras_seq2seq.text_graph.stream import END, Stream

_BLOCK = 128
_DOTTED_I, _DOT, _SIGMA, _FINAL_SIGMA = map(ord, "İ\u0307Σς")


class CharacterTable:
    """A number for each code point and `END`. Equal blocks of them are stored once."""

    def __init__(self, values: np.ndarray) -> None:
        blocks = np.pad(values, (0, -len(values) % _BLOCK)).astype(np.int32).reshape(-1, _BLOCK)
        distinct: dict[bytes, int] = {}
        self._blocks = [distinct.setdefault(each.tobytes(), len(distinct)) for each in blocks]
        self._values = np.frombuffer(b"".join(distinct), np.int32)

    @classmethod
    def of(cls, values: Mapping[str, int], otherwise: int = 0, at_end: int = 0) -> "CharacterTable":
        every = np.full(END + 1, otherwise, np.int32)
        every[list(map(ord, values))], every[END] = list(values.values()), at_end
        return cls(every)

    def __call__(self, symbols: Tensor) -> Tensor:
        blocks = symbols // _BLOCK
        moved = arrays.look_up(self._blocks, blocks) - blocks
        return arrays.look_up(self._values, symbols + moved * _BLOCK)


@cache
def every_character() -> str:
    return "".join(map(chr, range(END)))


def members(characters: str) -> np.ndarray:
    """[END + 1] flags for a class in the syntax of `regex`."""
    flags = np.zeros(END + 1, bool)
    for start, end in _runs(characters):
        flags[start:end] = True
    return flags


@cache
def _runs(characters: str) -> list[tuple[int, int]]:
    return [run.span() for run in compiled(f"{characters}+").finditer(every_character())]


@cache
def _class_table(characters: str) -> CharacterTable:
    return CharacterTable(members(characters))


def is_in(characters: str, symbols: Tensor) -> Tensor:
    return _class_table(characters)(symbols) > 0


@cache
def cased_letters() -> list[str]:
    return compiled(r"\p{Cased}").findall(every_character())


@cache
def _shifts(change: Callable[[str], str]) -> CharacterTable:
    changing = *cased_letters(), "’"
    return CharacterTable.of({each: ord(change(each)[0]) - ord(each) for each in changing})


def recased(change: Callable[[str], str], symbols: Tensor) -> Tensor:
    """Applies `change` to each letter and apostrophe, and keeps the result's first character."""
    return symbols + _shifts(change)(symbols)


def lowered(texts: Stream) -> Stream:
    """As `str.lower`, in which İ becomes two characters, and Σ depends on its neighbours."""
    symbols, places = texts.symbols, arrays.indices(texts.symbols)
    telling = ~is_in(r"\p{Case_Ignorable}", symbols)
    before, after = (
        is_in(r"\p{Cased}", texts.at(each))
        for each in (arrays.last_before(telling, places), arrays.first_from(telling, places + 1))
    )
    final = tf.equal(symbols, _SIGMA) & before & ~after
    lower = tf.where(final, _FINAL_SIGMA, recased(str.lower, symbols))
    origins, second = arrays.repeated(1 + arrays.ints(tf.equal(symbols, _DOTTED_I)))
    return Stream(tf.where(second > 0, _DOT, tf.gather(lower, origins)))


def in_capitals(texts: Stream) -> Tensor:
    """A flag for each row."""
    capitals, others = (texts.totals(is_in(x, texts.symbols)) for x in (CAPITAL, OTHER_LETTER))
    return capitals >= FEWEST_CAPITALS + MORE_FOR_EACH_OTHER * others


def in_small_letters(texts: Stream, changing: Tensor) -> Stream:
    """`changing` has a flag for each symbol."""
    small = lowered(texts.blanked(tf.equal(texts.symbols, ord("İ")), ord("i")))
    return Stream(tf.where(changing, small.symbols, texts.symbols))


def into_capitals(texts: Stream, changing: Tensor) -> Stream:
    """As `str.upper`, in which ß and a few others become several characters."""
    growing = [each for each in cased_letters() if len(each.upper()) > 1]
    numbers = CharacterTable.of({each: i for i, each in enumerate(growing, 1)})(texts.symbols)
    firsts = tf.where(changing, recased(str.upper, texts.symbols), texts.symbols)
    rests = Ranges.constant(["", *(each.upper()[1:] for each in growing)], numbers).only(changing)
    each_alone = Ranges(firsts, arrays.indices(firsts), tf.ones_like(firsts))
    return Stream(arrays.interleaved(each_alone, rests))
