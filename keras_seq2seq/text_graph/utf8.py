"""From bytes to code points and back."""

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import earlier, ints, later, look_up
from keras_seq2seq.text_graph.stream import Stream

_REPLACEMENT = 0xFFFD
_MARKERS = [0, 0, 0xC0, 0xE0, 0xF0]  # of a first byte, by the length of its sequence

# By first byte, with 256 for `END`. The bounds of the second rule out overlong forms, surrogates
# and anything past U+10FFFF.
_LENGTHS = np.repeat([1, 0, 2, 3, 4, 0, 1], [0x80, 0x42, 0x1E, 0x10, 5, 11, 1])
_LOWEST = [{0xE0: 0xA0, 0xF0: 0x90}.get(byte, 0x80) for byte in range(257)]
_HIGHEST = [{0xED: 0x9F, 0xF4: 0x8F}.get(byte, 0xBF) for byte in range(257)]


def decode(octets: Stream, each_byte: bool = False) -> tuple[Stream, Tensor]:
    """Also returns which rows are valid.

    A broken sequence becomes U+FFFD, as in Python, or else each of its bytes, as in SentencePiece.
    """
    first = tf.minimum(octets.symbols, 256)
    length = look_up(_LENGTHS, first)
    value = octets.symbols - look_up(_MARKERS, length)
    bounds = [(look_up(_LOWEST, first), look_up(_HIGHEST, first)), (0x80, 0xBF), (0x80, 0xBF)]
    goes_on, taken = length > 0, tf.ones_like(length)
    for by, (lowest, highest) in enumerate(bounds, start=1):
        byte = later(first, 0, by)
        goes_on &= (length > by) & (byte >= lowest) & (byte <= highest)
        value = tf.where(goes_on, value * 64 + byte - 0x80, value)
        taken += ints(goes_on)
    whole = tf.equal(taken, length)
    taken = tf.where(whole, taken, 1) if each_byte else taken
    inside = (earlier(taken, 0) > 1) | (earlier(taken, 0, 2) > 2) | (earlier(taken, 0, 3) > 3)
    texts = Stream(tf.where(whole, value, _REPLACEMENT)).keep(~inside)
    return texts, tf.equal(octets.totals(~whole & ~inside), 0)


def encode(texts: Stream) -> Stream:
    return encode_with_origins(texts)[0]


def encode_with_origins(texts: Stream) -> tuple[Stream, Tensor]:
    """Also returns, for each byte, the place of its character."""
    extra = sum(ints(texts.symbols >= least) for least in (0x80, 0x800, 0x10000))
    lengths = tf.where(texts.is_end, 1, 1 + extra)
    origins, offsets = arrays.repeated(lengths)
    lengths = tf.gather(lengths, origins)
    bits = tf.gather(texts.symbols, origins) // look_up([0, 1, 64, 64**2, 64**3], lengths - offsets)
    return Stream(
        tf.where(offsets > 0, 0x80 + bits % 64, bits + look_up(_MARKERS, lengths))
    ), origins
