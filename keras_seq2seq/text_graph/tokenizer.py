"""Each kind of vocabulary, from code points to ids and back, and a tokenizer's two sides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import Patterns, Rule
from keras_seq2seq.text.listed import CharacterVocabulary, DecomposedVocabulary, WordVocabulary
from keras_seq2seq.text.piece_schema import BPE, Model, PieceType
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.subwords import (
    BYTE_CHARACTERS,
    CONTRACTION,
    BytePairVocabulary,
    SubwordVocabulary,
)
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import UNKNOWN_MARK, Vocabulary
from keras_seq2seq.text_graph import arrays, patterns, utf8
from keras_seq2seq.text_graph.arrays import Ranges, earlier, ints, later, look_up, places_of
from keras_seq2seq.text_graph.automaton import Automaton
from keras_seq2seq.text_graph.characters import CharacterTable, is_in, lowered
from keras_seq2seq.text_graph.stream import BLANK, END, Stream
from keras_seq2seq.text_graph.subwords import (
    WORD_START,
    Merging,
    Normalizer,
    Replacements,
    Symbols,
    Unigram,
)

_UNKNOWN_PENALTY = 10  # below the lowest score of a piece
_CONTRACTIONS = Patterns((Rule(CONTRACTION, not_before=r"[ [^\s\p{L}\p{N}]]"),))


class GraphVocabulary(ABC):
    """In `decode`, the id after the last stands for `UNKNOWN_MARK`."""

    def __init__(self, vocabulary: Any) -> None:
        self.vocabulary = vocabulary

    @abstractmethod
    def encode(self, texts: Stream) -> Stream: ...

    def decode(self, ids: Stream) -> Stream:
        return utf8.decode(self._spelt(ids, self.surfaces, 0))[0]

    @cached_property
    def surfaces(self) -> list[bytes]:
        return list(map(self.vocabulary.surface, range(len(self.vocabulary))))

    def alphabet(self) -> set[str]:
        """The characters that it treats in any way of their own."""
        return set(b"\n".join(self.surfaces).decode("utf-8", "ignore"))

    def _spelt(self, ids: Stream, surfaces: Sequence[bytes], skipped: Tensor) -> Stream:
        """The tokens' bytes, less the first `skipped` of each."""
        mark = (getattr(self.vocabulary, "separator", "") + UNKNOWN_MARK).encode()
        table = Ranges.constant([*surfaces, mark, b""], tf.minimum(ids.symbols, len(surfaces) + 1))
        spelt = Ranges(table.values, table.starts + skipped, table.lengths - skipped)
        return Stream(arrays.interleaved(spelt, arrays.symbol_where(ids.is_end, END)))


class Characters(GraphVocabulary):
    def encode(self, texts: Stream) -> Stream:
        vocabulary = self.vocabulary
        return Stream(Symbols(vocabulary.ids, vocabulary.longer, vocabulary.unknown_id)(texts)[0])


class DecomposedCharacters(GraphVocabulary):
    def encode(self, texts: Stream) -> Stream:
        vocabulary, parts = self.vocabulary, self.vocabulary.parts
        ids, places = Symbols(vocabulary.ids, vocabulary.longer, vocabulary.unknown_id)(texts)
        table = CharacterTable.of({each: i for i, each in enumerate(parts, 1)})
        numbers = table(tf.gather(texts.symbols, places))
        numbers *= ints(tf.equal(ids, vocabulary.unknown_id))  # it may start a special token
        apart = Ranges.constant([[], *map(vocabulary.encode, parts)], numbers)
        return Stream(
            arrays.interleaved(Ranges(ids, arrays.indices(ids), ints(numbers < 1)), apart)
        )

    def alphabet(self) -> set[str]:
        return super().alphabet() | set(self.vocabulary.parts)


class Words(GraphVocabulary):
    def encode(self, texts: Stream) -> Stream:
        inside, opens = self.words(texts)
        starts = places_of(opens)
        found = self._trie.longest(texts, starts)
        whole = found.take(places_of(~tf.gather(inside, found.ends)))
        ids = tf.where(texts.is_end, END, self.vocabulary.unknown_id)
        return Stream(tf.gather(arrays.scatter(ids, whole.starts, whole.values), starts))

    def decode(self, ids: Stream) -> Stream:
        first = earlier(ids.is_end, True) & ~ids.is_end
        return utf8.decode(self._spelt(ids, self.surfaces, ints(first)))[0]

    @staticmethod
    def words(texts: Stream) -> tuple[Tensor, Tensor]:
        """Flags for what lies in a word, and for what gets an id: a word's start, or `END`."""
        inside = ~is_in("[ \t\n\r\f\v]", texts.symbols) & ~texts.is_end
        return inside, inside & ~earlier(inside, False) | texts.is_end

    @cached_property
    def _trie(self) -> Automaton:
        return Automaton.of_words(self.vocabulary.ids)


class Pieces(GraphVocabulary):
    def __init__(self, vocabulary: SubwordVocabulary) -> None:
        super().__init__(vocabulary)
        self._model = Model.FromString(vocabulary.model)
        self._types = [piece.type or PieceType.NORMAL for piece in self._model.pieces]

    def encode(self, texts: Stream) -> Stream:
        texts, unknown_id = self._normalizer(texts), self.vocabulary.unknown_id
        ids, places = self._segmenter(texts)
        unknown = tf.equal(ids.symbols, unknown_id)
        if bytes_ids := self._of_type(PieceType.BYTE):
            lost = tf.where(unknown, tf.gather(texts.symbols, places), 0)
            octets, origins = utf8.encode_with_origins(Stream(lost))
            spelt = look_up([bytes_ids[f"<0x{i:02X}>"] for i in range(256)], octets.symbols)
            ids = Stream(
                tf.where(tf.gather(unknown, origins), spelt, tf.gather(ids.symbols, origins))
            )
        else:
            ids = ids.keep(~(unknown & earlier(unknown, False)))
        return ids.blanked((ids.symbols >= len(self.vocabulary)) & ~ids.is_end, unknown_id)

    def decode(self, ids: Stream) -> Stream:
        """The space that `encode` put first goes, or all first spaces if it squeezes them."""
        normalizer, size = self._normalizer, len(self.vocabulary)
        unknown = self.vocabulary.decode([self.vocabulary.unknown_id]).encode()
        special = {PieceType.CONTROL: b"", PieceType.UNKNOWN: unknown}
        types = self._types[:size]
        surfaces = [special.get(*each) for each in zip(types, self.surfaces, strict=True)]
        spaced = np.array([self.vocabulary.token(i).startswith(WORD_START) for i in range(size)])
        spaced &= (normalizer.adds_space or normalizer.squeezes) & ~np.isin(types, list(special))
        shown = np.array(list(map(len, surfaces))) > (spaced & normalizer.squeezes)

        known = tf.minimum(ids.symbols, size)
        first = ids.counts_in_row(look_up([*shown, True], known)) < 1
        octets = self._spelt(ids, surfaces, look_up([*spaced, False], known) * ints(first))
        texts, _ = utf8.decode(octets, each_byte=True)
        table = self._model.denormalizer_spec.precompiled_charsmap
        return Replacements(table)(texts) if table else texts

    def alphabet(self) -> set[str]:
        replacements = self._normalizer.replacements
        return super().alphabet() | {WORD_START, *(replacements.characters if replacements else ())}

    @cached_property
    def _normalizer(self) -> Normalizer:
        return Normalizer(self._model.normalizer_spec, list(self._of_type(PieceType.USER_DEFINED)))

    @cached_property
    def _segmenter(self) -> Any:
        ids, whole = self._of_type(PieceType.NORMAL), self._of_type(PieceType.USER_DEFINED)
        scores = [piece.score for piece in self._model.pieces]
        unknown_id = self.vocabulary.unknown_id
        if self._model.trainer_spec.model_type == BPE:
            return Merging(ids, scores, unknown_id, whole)
        scores[unknown_id] = min(scores[i] for i in ids.values()) - _UNKNOWN_PENALTY
        for piece, i in whole.items():  # this beats any other way to spell it
            scores[i] = 0.1 * (len(piece.encode()) - 1)
        return Unigram(ids | whole, scores, unknown_id)

    def _of_type(self, wanted: PieceType) -> dict[str, int]:
        pieces = enumerate(zip(self._model.pieces, self._types, strict=True))
        return {piece.piece: i for i, (piece, kind) in pieces if kind == wanted}


class BytePairs(Pieces):
    def encode(self, texts: Stream) -> Stream:
        octets, origins = utf8.encode_with_origins(texts)
        opens = tf.gather(_word_starts(texts), origins) & (origins != earlier(origins, -1))
        printable = look_up([*map(ord, BYTE_CHARACTERS), END], tf.minimum(octets.symbols, 256))
        ids, _ = self._segmenter(Stream(printable), opens)
        return ids.keep(ids.symbols != self.vocabulary.unknown_id)

    def decode(self, ids: Stream) -> Stream:
        return GraphVocabulary.decode(self, ids)


def _word_starts(texts: Stream) -> Tensor:
    """Where `byte_pairs.WORD` starts a match."""
    white = is_in(r"\s", texts.symbols)
    classes = ints(is_in(r"\p{L}", texts.symbols)) + 2 * ints(is_in(r"\p{N}", texts.symbols))
    classes = tf.where(white, 3, classes)
    solid = ~white & ~texts.is_end
    led_by_space = solid & tf.equal(earlier(texts.symbols, END), BLANK)
    starts = (classes != earlier(classes, -1)) & ~led_by_space | white & later(solid, False)
    found = patterns.find(_CONTRACTIONS, texts)
    edges = arrays.flags_at(found.starts, texts.size) | arrays.flags_at(found.ends, texts.size)
    return edges | starts & (found.covered(texts.size) < 1)


KINDS: dict[str, type[GraphVocabulary]] = {
    CharacterVocabulary.kind: Characters,
    DecomposedVocabulary.kind: DecomposedCharacters,
    WordVocabulary.kind: Words,
    SubwordVocabulary.kind: Pieces,
    BytePairVocabulary.kind: BytePairs,
}


@lru_cache(2)
def in_graph(vocabulary: Vocabulary) -> GraphVocabulary:
    return KINDS[vocabulary.kind](vocabulary)


def encode_bare(side: Side, texts: Stream) -> Stream:
    return in_graph(side.vocabulary).encode(lowered(texts) if side.lowercase else texts)


def framed(side: Side, bare: Ranges) -> Stream:
    """Adds the ids that start and end every text."""
    every = tf.zeros_like(bare.lengths)
    prefix, suffix = (Ranges.constant([ids], every) for ids in (side.prefix_ids, side.suffix_ids))
    return Stream.of(prefix, bare, suffix)


def decode(tokenizer: Tokenizer, ids: Stream, mark_unknown: Tensor | None = None) -> Stream:
    """`mark_unknown` has a flag for each row."""
    vocabulary = sides_of(tokenizer).target.vocabulary
    special = tokenizer.pad_id, tokenizer.bos_id, tokenizer.eos_id
    ids = ids.keep(
        (ids.symbols != special[0]) & (ids.symbols != special[1]) & (ids.symbols != special[2])
    )
    if mark_unknown is not None:
        marked = tf.equal(ids.symbols, vocabulary.unknown_id) & ids.spread(mark_unknown)
        ids = ids.blanked(marked, len(vocabulary))
    return in_graph(vocabulary).decode(ids)
