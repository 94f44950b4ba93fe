"""What SentencePiece does to a text: it normalises it, and cuts it by merges or by scores."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import Ranges, earlier, ints, later, look_up, places_of
from keras_seq2seq.text_graph.automaton import Automaton, Transitions
from keras_seq2seq.text_graph.characters import CharacterTable
from keras_seq2seq.text_graph.stream import BLANK, END, Stream

_IMPOSSIBLE = -1e30

WORD_START = "▁"

_Node = tuple[int, bool]  # where its children lie, and whether a rule ends in it


class Symbols:
    """Of `ids` it reads the single characters. Of `whole` tokens the first and longest wins."""

    def __init__(self, ids: Mapping[str, int], whole: Mapping[str, int], unknown_id: int) -> None:
        singles = {token: i for token, i in ids.items() if len(token) == 1}
        self._characters = CharacterTable.of(singles, unknown_id, END)
        self._whole = Automaton.of_words({x: i + 1 for x, i in whole.items()}) if whole else None

    def __call__(self, texts: Stream) -> tuple[Tensor, Tensor]:
        """The ids, and where in the texts each starts."""
        ids = self._characters(texts.symbols)
        if not self._whole:
            return ids, arrays.indices(ids)
        found = self._whole.longest(texts).leftmost(texts.size)
        starts = arrays.flags_at(found.starts, texts.size) | (found.covered(texts.size) < 1)
        places = arrays.places_of(starts)
        return tf.gather(arrays.scatter(ids, found.starts, found.values - 1), places), places


class Merging:
    """Byte-pair encoding: joining the best pair of neighbours, again and again.

    A round makes every merge that no better one can get in the way of. So a long text takes
    hardly more rounds than a word. The `whole` tokens merge with nothing.
    """

    def __init__(
        self,
        ids: Mapping[str, int],
        scores: Sequence[float],
        unknown_id: int,
        whole: Mapping[str, int],
    ) -> None:
        joined: list[dict[int, int]] = [{} for _ in range(len(scores) + 1)]  # the last for `END`
        for piece, i in ids.items():
            for left, right in ((piece[:n], piece[n:]) for n in range(1, len(piece))):
                if left in ids and right in ids:
                    joined[ids[left]][ids[right]] = i + 1
        self._joined, self._count = Transitions(joined), len(scores)
        self._ranks = [0, *np.unique(scores, return_inverse=True)[1] + 1]  # the higher, the sooner
        self._longest = max(map(len, ids))
        self._symbols = Symbols(ids, whole, unknown_id)
        self._goes_on = CharacterTable.of({each: 1 for piece in ids for each in piece[1:]})

    def __call__(self, texts: Stream, word_starts: Tensor = False) -> tuple[Stream, Tensor]:
        """The ids, and where in the texts each starts. No merge crosses the start of a word."""
        word_starts = (self._goes_on(texts.symbols) < 1) | word_starts
        word_starts |= earlier(texts.is_end, True)

        def advance(_: Tensor, ids: Tensor, places: Tensor) -> Any:
            opens, known = tf.gather(word_starts, places), tf.minimum(ids, self._count)
            joined = self._joined(known, later(known, 0)) * ints(~later(opens, True))
            merges = self._due(look_up(self._ranks, joined), opens)
            kept = places_of(~earlier(merges, False))
            ids = tf.gather(tf.where(merges, joined - 1, ids), kept)
            return tf.size(kept) < tf.size(places), ids, tf.gather(places, kept)

        _, ids, places = arrays.loop(
            lambda changed, *_: changed, advance, True, *self._symbols(texts)
        )
        return Stream(ids), places

    def _due(self, ranks: Tensor, opens: Tensor) -> Tensor:
        """The pairs that are the best of their word as far around as a piece can reach."""
        own = arrays.indices(ranks)
        first, last = arrays.last_before(opens, own + 1), arrays.first_from(opens, own + 1) - 1
        best = ranks
        for stride in (2**i for i in range(self._longest.bit_length())):
            left, right = tf.maximum(own - stride, first), tf.minimum(own + stride, last)
            best = tf.maximum(best, tf.maximum(tf.gather(best, left), tf.gather(best, right)))
        safe = (ranks > 0) & (ranks >= best)
        # In "aaaa" equal pairs overlap. Every other one is merged, counted from the first.
        run = arrays.last_before(ranks != earlier(ranks, -1), own + 1)
        return safe & tf.gather(safe, run) & tf.equal((own - run) % 2, 0)


class Unigram:
    """SentencePiece's unigram model: the pieces with the highest total score, by Viterbi's method.

    `scores` go by id. That of `unknown_id` is for a character that is no piece.
    """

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
