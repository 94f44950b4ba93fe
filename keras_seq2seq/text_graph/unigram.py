"""SentencePiece's unigram model: the pieces with the highest total score, by Viterbi's method."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import places_of
from keras_seq2seq.text_graph.automaton import Automaton
from keras_seq2seq.text_graph.stream import END, Stream

_IMPOSSIBLE = -1e30


class Unigram:
    """`scores` go by id. That of `unknown_id` is for a character that is no piece."""

    def __init__(self, ids: Mapping[str, int], scores: Sequence[float], unknown_id: int) -> None:
        self._trie = Automaton.of_words({piece: i + 1 for piece, i in ids.items()})
        self._scores = np.array([_IMPOSSIBLE, *scores], np.float32)
        self._unknown_id = unknown_id

    def __call__(self, texts: Stream) -> tuple[Stream, Tensor]:
        """The ids, and where in the texts each starts."""
        led = Stream(tf.concat([[END], texts.symbols], 0))  # so that every row follows an `END`
        starting = self._trie.lattice(led)
        width = tf.shape(starting)[1]
        back = tf.range(width)

        # [positions, width]: the piece that ends at each position and starts `back` before it.
        firsts = tf.maximum(tf.expand_dims(arrays.indices(led.symbols), 1) - back, 0)
        pieces = tf.gather(tf.reshape(starting, [-1]), firsts * width + back)
        pieces = tf.where((pieces < 1) & (back < 1), self._unknown_id + 1, pieces)
        scores, origins = tf.gather(self._scores, pieces), tf.maximum(firsts - 1, 0)
        totals = _best_totals(led, origins, scores)

        # Of equal paths the longest last piece wins, as it does in the library.
        best = tf.gather(totals, origins) + scores >= tf.expand_dims(totals, 1)
        chosen = tf.reduce_max(tf.where(best & tf.expand_dims(~led.is_end, 1), back, 0), 1)
        chosen += arrays.indices(chosen) * width
        previous, ids = (tf.gather(tf.reshape(x, [-1]), chosen) for x in (origins, pieces - 1))
        lasts = places_of(arrays.flags_at(arrays.path(previous, texts.size, 0), led.size))
        return Stream(tf.gather(tf.where(led.is_end, END, ids), lasts)), tf.gather(previous, lasts)


def _best_totals(texts: Stream, origins: Tensor, scores: Tensor) -> Tensor:
    """The best score of each row up to each position.

    It goes through a whole row in float32, and not word by word, since rounding decides ties
    such as those among the dots of "....".
    """
    is_end = texts.is_end

    def unfinished(places: Tensor) -> Tensor:
        return tf.gather(places, places_of(~tf.gather(is_end, places)))

    def advance(places: Tensor, totals: Tensor) -> Any:
        candidates = tf.gather(totals, tf.gather(origins, places)) + tf.gather(scores, places)
        return unfinished(places + 1), arrays.scatter(totals, places, tf.reduce_max(candidates, 1))

    start = unfinished(texts.starts), tf.zeros([texts.size])
    return arrays.loop(lambda places, _: tf.size(places) > 0, advance, *start)[1]
