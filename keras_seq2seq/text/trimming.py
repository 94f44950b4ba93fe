"""Trimming a tokenizer to the tokens that a corpus needs."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.errors import InputError
from keras_seq2seq.text.characters import script_of
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.piece_schema import BPE, Model, PieceType
from keras_seq2seq.text.rewriting import Rewriter, Rules
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.terms import Glossary, TermStyle, written
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of, with_sides
from keras_seq2seq.text.vocabulary import Vocabulary

IsWanted = Callable[[str], bool]  # of a character


class Trimmer:
    """That of a plain list of tokens. Put into `used` the ids that `reader` gives for each text."""

    def __init__(self, vocabulary: Any) -> None:
        self.vocabulary = self.reader = vocabulary
        self.used = {vocabulary.unknown_id}

    def add_spelling(self, is_wanted: IsWanted) -> None:
        """Adds what spells any text of the wanted characters. Call it after the last text."""
        for i in range(len(self.vocabulary)):
            surface = self.vocabulary.surface(i)
            text = surface.decode("utf-8", "surrogateescape")
            if len(surface) == 1 or len(text) == 1 and is_wanted(text):
                self.used.add(i)

    def only(self, ids: Sequence[int]) -> Vocabulary:
        """A vocabulary whose token n is this one's `ids[n]`."""
        return type(self.vocabulary)([self.vocabulary.token(i) for i in ids])


class PieceTrimmer(Trimmer):
    """Dropping pieces changes no cut that did not need them: a unigram model's best path is still
    there, and so is the best merge at each step of BPE.
    """

    def __init__(self, vocabulary: SubwordVocabulary) -> None:
        super().__init__(vocabulary)
        self._model = Model.FromString(vocabulary.model)
        pieces = self._model.pieces
        if len(pieces) > len(vocabulary):  # those past its size count as unknown, but shape cuts
            self.reader = type(vocabulary)(vocabulary.model)
        self._scores = [each.score for each in pieces]
        self._ids = {x.piece: i for i, x in enumerate(pieces) if x.type in (0, PieceType.NORMAL)}
        self.used.update(i for i, x in enumerate(pieces) if x.type == PieceType.USER_DEFINED)

    def add_spelling(self, is_wanted: IsWanted) -> None:
        super().add_spelling(is_wanted)
        ids = {piece: i for piece, i in self._ids.items() if i < len(self.vocabulary)}
        # Some characters have no token of their own, and can be spelt only as part of a piece.
        bound = set(filter(is_wanted, set("".join(ids)) - ids.keys()))
        self.used.update(i for piece, i in ids.items() if not bound.isdisjoint(piece))
        if self._model.trainer_spec.model_type == BPE:
            pieces = [piece for piece, i in self._ids.items() if i in self.used]
            self.used.update(i for piece in pieces for i in self._on_the_way_to(piece))
        else:  # the lowest score sets that of an unknown character
            self.used.add(min(self._ids.values(), key=self._scores.__getitem__))

    def only(self, ids: Sequence[int]) -> Vocabulary:
        past = sorted(i for i in self.used if i >= len(self.vocabulary))
        model = Model.FromString(self.vocabulary.model)
        del model.pieces[:]
        model.pieces.extend(self._model.pieces[i] for i in (*ids, *past))
        return type(self.vocabulary)(model.SerializeToString(), len(ids))

    def _on_the_way_to(self, piece: str) -> Iterator[int]:
        """The characters that BPE starts from, and every merge that it then makes."""
        parts = list(piece)
        yield from (self._ids[part] for part in parts if part in self._ids)
        while merges := [
            (-self._scores[self._ids[left + right]], place, left + right)
            for place, (left, right) in enumerate(pairwise(parts))
            if left + right in self._ids
        ]:
            _, place, merged = min(merges)
            parts[place : place + 2] = [merged]
            yield self._ids[merged]


def trimmer_for(vocabulary: Vocabulary) -> Trimmer:
    if isinstance(vocabulary, SubwordVocabulary):
        return PieceTrimmer(vocabulary)
    return Trimmer(vocabulary)


class Trimmed(NamedTuple):
    tokenizer: Tokenizer
    source_ids: list[int]  # the former id of each token
    target_ids: list[int]
    pairs: int
    scripts: list[str]  # whose characters it kept


def trim(
    tokenizer: Tokenizer,
    pairs: Iterable[Any],
    style: TermStyle = TermStyle.FORCED,
    glossary: Glossary | None = None,
    folds_capitals: bool = False,
) -> Trimmed:
    """The new tokenizer cuts the pairs into the same tokens. It reads them once."""
    usage, rewriter = _Usage(tokenizer), Rewriter(tokenizer, style, folds_capitals=folds_capitals)
    for pair in checked_pairs(pairs):
        usage.add_pair(pair)
        if folds_capitals:
            read = rewriter.rewrite(pair[0], rewriter.kinds(pair[0]), Rules())
            if read.was_in_capitals:
                usage.add_source(read.text)
    if not "".join(usage.characters).strip():
        raise InputError("There is no text to trim the vocabulary to.")
    usage.add_rewriting(rewriter, glossary)
    scripts = set(map(script_of, usage.characters))
    source_ids, target_ids = usage.kept_ids(cache(lambda x: script_of(x) in {None, *scripts}))

    sides = sides_of(tokenizer)
    kept = {sides.source.vocabulary: source_ids, sides.target.vocabulary: target_ids}
    smaller = {each: usage.trimmers[each].only(ids) for each, ids in kept.items()}
    source, target = (
        replace(
            side,
            vocabulary=smaller[side.vocabulary],
            prefix_ids=renumbered(side.prefix_ids, kept[side.vocabulary]),
            suffix_ids=renumbered(side.suffix_ids, kept[side.vocabulary]),
        )
        for side in sides.both
    )
    pad, bos, eos = renumbered(_special_ids(tokenizer), target_ids)
    tokenizer = replace(with_sides(tokenizer, source, target), pad_id=pad, bos_id=bos, eos_id=eos)
    return Trimmed(tokenizer, source_ids, target_ids, usage.pairs, sorted(filter(None, scripts)))


def renumbered(ids: Iterable[int], kept: Sequence[int]) -> tuple[int, ...]:
    """The new ids of those that were kept."""
    places = {i: place for place, i in enumerate(kept)}
    return tuple(places[i] for i in ids if i in places)


class _Usage:
    """Gathers the tokens and characters in use. Two sides of one vocabulary share a trimmer."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._sides = tokenizer, sides_of(tokenizer)
        vocabularies = dict.fromkeys(side.vocabulary for side in self._sides.both)
        self.trimmers = {each: trimmer_for(each) for each in vocabularies}
        self.characters: set[str] = set()
        self.pairs = 0
        self._readers: list[tuple[Side, Trimmer]] = []
        for side in self._sides.both:
            trimmer = self.trimmers[side.vocabulary]
            self._readers.append((replace(side, vocabulary=trimmer.reader), trimmer))
            trimmer.used.update(side.prefix_ids, side.suffix_ids)
        self.trimmers[self._sides.source.vocabulary].used.update(Languages.of(tokenizer).ids)
        for token in self._sides.special_tokens:
            self._add_to_both(token)

    def add_pair(self, pair: tuple[Any, Any]) -> None:
        self.pairs += 1
        for reader, text in zip(self._readers, pair, strict=True):
            if not hasattr(text, "shape"):  # vectors have no tokens
                self._add_text(text, *reader)

    def add_source(self, text: str) -> None:
        self._add_text(text, *self._readers[0])

    def _add_text(self, text: str, side: Side, trimmer: Trimmer) -> None:
        trimmer.used.update(side.encode_bare(text))
        self.characters.update(text)

    def add_rewriting(self, rewriter: Rewriter, glossary: Glossary | None) -> None:
        """What stand-ins and terms put into a source, and force into an output."""
        forced = self.trimmers[self._sides.target.vocabulary].used
        for number, name in enumerate(rewriter.stand_ins.names):
            self._add_to_both(name)
            forced.update(rewriter.stand_ins.ids(number))
        for words, term in glossary.terms.items() if glossary else ():
            self.characters.update(words, term)
            for text in words, term, written(rewriter.style, words, term):
                self._add_to_both(text)
            forced.update(rewriter.term_ids(term))

    def kept_ids(self, is_wanted: IsWanted) -> list[list[int]]:
        """For each side. The special ids come first, so that both sides still agree on them."""
        for trimmer in self.trimmers.values():
            trimmer.add_spelling(is_wanted)
        own = [
            {i for i in trimmer.used if i < len(trimmer.vocabulary)} for _, trimmer in self._readers
        ]
        if self._sides.share_ids:
            own = [own[0] | own[1]] * 2
        first = set(_special_ids(self._tokenizer))
        return [
            [i for i in (*sorted(first), *sorted(ids - first)) if i < len(side.vocabulary)]
            for side, ids in zip(self._sides.both, own, strict=True)
        ]

    def _add_to_both(self, text: str) -> None:
        """At the start of a text, and after a space."""
        for side, trimmer in self._readers:
            for each in text, side.vocabulary.word_start + text:
                trimmer.used.update(side.encode_bare(each))


def _special_ids(tokenizer: Tokenizer) -> tuple[int, int, int]:
    return tokenizer.pad_id, tokenizer.bos_id, tokenizer.eos_id
