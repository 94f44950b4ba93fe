"""Finding a glossary's terms."""

import tensorflow as tf

from keras_seq2seq.text.characters import WHITE
from keras_seq2seq.text.terms import ALONE, Glossary, folded
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import earlier, ints, later, places_of
from keras_seq2seq.text_graph.automaton import Automaton, Matches
from keras_seq2seq.text_graph.characters import is_in, recased
from keras_seq2seq.text_graph.stream import BLANK, END, Stream


def find(glossary: Glossary, texts: Stream) -> Matches:
    """A match's value is the number of its term in `by_folded_words`, counted from 1."""
    symbols = recased(folded, texts.symbols)
    white, alone = is_in(WHITE, symbols), is_in(ALONE, symbols)
    closes = (alone | later(alone | white | texts.is_end, True)) & ~texts.is_end
    # The same words, each with one space after it.
    origins, second = arrays.repeated(ints(~white) * (1 + ints(closes)))
    spaced = Stream(tf.where(second > 0, BLANK, tf.gather(symbols, origins)))
    before = earlier(spaced.symbols, END)

    trie = Automaton.of_words(
        {f"{words} ": i for i, words in enumerate(glossary.by_folded_words, 1)}
    )
    found = trie.longest(spaced, places_of(tf.equal(before, BLANK) | tf.equal(before, END)))
    taken = earlier(found.ends, 0)  # the furthest end of an earlier match
    for stride in (2**i for i in range(glossary.most_words.bit_length())):
        taken = tf.maximum(taken, earlier(taken, 0, stride))
    found = found._replace(starts=tf.maximum(found.starts, taken))
    starts, ends, values = found.take(places_of(found.ends > taken))
    return Matches(tf.gather(origins, starts), tf.gather(origins, ends - 1) + 1, values)
