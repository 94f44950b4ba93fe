"""What SentencePiece does to a text before it cuts it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import Ranges, earlier
from keras_seq2seq.text_graph.automaton import Automaton
from keras_seq2seq.text_graph.stream import BLANK, END, Stream

WORD_START = "▁"

_Node = tuple[int, bool]  # where its children lie, and whether a rule ends in it


class Replacements:
    """A model's compiled rules: a double-array trie over UTF-8 in the layout of darts-clone, and
    the NUL-terminated texts at which its leaves point. The `verbatim` texts are exempt.
    """

    def __init__(self, table: bytes, verbatim: Sequence[str] = ()) -> None:
        size = int.from_bytes(table[:4], "little")
        self._units = np.frombuffer(table, "<u4", size // 4, 4).tolist()
        self._children: dict[int, dict[int, _Node]] = defaultdict(dict)
        for place, unit in enumerate(self._units):
            if unit < 2**31 and (byte := unit & 0xFF):
                self._children[place ^ byte][byte] = self._node(place)
        self._stored, self._verbatim = table[4 + size :], list(verbatim)
        self._texts: dict[str, int] = {"": 1}
        root = self._node(0)
        self.characters = [each for each, (_, ends) in self._moves((root, "")).items()]
        self._automaton = Automaton((root, ""), self._moves, self._value)

    def __call__(self, texts: Stream) -> Stream:
        starts, ends, values = self._automaton.longest(texts).leftmost(texts.size)
        replacements = Ranges.constant(self._texts, values - 1)
        return Stream(arrays.spliced(texts.symbols, starts, ends, replacements))

    def _moves(self, state: Any) -> dict[str, Any]:
        """A state is a node of the trie and the start of a verbatim text. Either may be None."""
        node, begun = state
        nodes = dict(self._whole_characters(node, b"")) if node else {}
        going_on = [] if begun is None else [x for x in self._verbatim if x.startswith(begun)]
        longer = {x[len(begun)]: x[: len(begun) + 1] for x in going_on if x != begun}
        return {each: (nodes.get(each), longer.get(each)) for each in nodes | longer}

    def _value(self, state: Any) -> int:
        node, text = state
        if text not in self._verbatim:
            if not (node and node[1]):
                return 0
            start = self._units[node[0]] & 0x7FFFFFFF
            text = self._stored[start : self._stored.index(0, start)].decode()
        return self._texts.setdefault(text, len(self._texts) + 1)

    def _whole_characters(self, node: _Node, read: bytes) -> Iterator[tuple[str, _Node]]:
        for byte, child in self._children[node[0]].items():
            if character := (read + bytes([byte])).decode("utf-8", "ignore"):
                yield character, child
            else:
                yield from self._whole_characters(child, read + bytes([byte]))

    def _node(self, place: int) -> _Node:
        unit = self._units[place]
        return place ^ (unit >> 10 << (8 if unit & 0x200 else 0)), bool(unit & 0x100)


class Normalizer:
    def __init__(self, spec: Any, verbatim: Sequence[str]) -> None:
        self.adds_space, self.squeezes = (
            getattr(spec, name) or not spec.HasField(name)
            for name in ("add_dummy_prefix", "remove_extra_whitespaces")
        )
        table = spec.precompiled_charsmap
        self.replacements = Replacements(table, verbatim) if table else None

    def __call__(self, texts: Stream) -> Stream:
        filled = texts.ranges.lengths > 0
        texts = self.replacements(texts) if self.replacements else texts
        if self.squeezes:
            before = earlier(texts.symbols, END)
            spare = tf.equal(before, BLANK) | tf.equal(before, END)
            texts = texts.keep(~(tf.equal(texts.symbols, BLANK) & spare))
        if self.adds_space:
            texts = Stream.of(arrays.symbol_where(filled, BLANK), texts.ranges)
        texts = texts.blanked(tf.equal(texts.symbols, BLANK), ord(WORD_START))
        return texts.stripped(tf.equal(texts.symbols, ord(WORD_START))) if self.squeezes else texts
