"""Finding sentences in capitals, and changing the case of those alone."""

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.capitals import CAPITAL, FEWEST_CAPITALS, MORE_FOR_EACH_OTHER, OTHER_LETTER
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import Ranges
from keras_seq2seq.text_graph.characters import (
    CharacterTable,
    cased_letters,
    is_in,
    lowered,
    recased,
)
from keras_seq2seq.text_graph.stream import Stream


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
