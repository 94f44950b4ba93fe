"""Rewritten training pairs, from which a model learns to copy stand-ins and a glossary's terms.

They take the place of the pairs that they were made from. Added beside those, a quarter as many
would fit into the same time, and a small model learns no copying from so few.

A model would learn a fixed set by heart, so each pair has several versions, which take turns from
epoch to epoch.
"""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from math import isqrt
from typing import NamedTuple, Self

import numpy as np

from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.word_alignment import AlignedPair, Link, Span, align, word_spans
from keras_seq2seq.text import stand_ins, terms
from keras_seq2seq.text.characters import LETTER, is_in
from keras_seq2seq.text.listed import WordVocabulary
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import any_of

_Ids = tuple[np.ndarray, ...]

# These decide an epoch's steps, and so where in the data a stored run goes on.
_SHARE = 0.25  # of the pairs, unless the aligned sample has fewer
_MOST_READ = 100_000  # pairs, in search of those that can be aligned
_MOST_VERSIONS = 20
_MOST_REWRITTEN = 70_000  # in all versions together
_ATTEMPTS = 3
_SHORT = 48  # tokens; a longer version must not outgrow the longest pair, and so widen batches
_PROBES = 32

_TERMS = 0.75  # the share of pairs that get terms, if the model can take them
_BOTH = 0.15  # the share of those that get stand-ins too
_MOST_TERMS = 3
_OTHER_WORD = 0.8  # the share of terms that are not the translation, and so must be copied
_MISPLACED = 0.35  # the share of annotated terms that hang on a word which they do not translate
_MOST_STAND_INS = 3
_CROWDED = 0.08  # the share of pairs in which any number of words get a stand-in
_ANY_NAMES = 0.5  # the share of pairs with names at random, which counting cannot guess
_TAGS = 0.35  # the share of stand-ins that go round words and do not replace them
_AT_AN_END = 0.08  # the share of pairs with a stand-in before them, and with one after them
_JOINED = 0.15  # the chance that a link grows by its neighbour, into a phrase
_QUOTED = 0.1
_QUOTED_FORMS = ('"{}"', "'{}'", "({})", "[{}]")
_TAG_FORMS = ("{} ", " {}")
_RARE = 0.0002  # a rarer word is chosen less, for the model needs each example of it
_COMMON = 0.005  # and so is a more frequent one, which is seldom a term
_FUNCTION_WORD = 0.03  # a word more frequent than this is no term, and no part of one


class RewrittenPair(NamedTuple):
    source: str
    target: str
    stand_ins: int


class TermProbe(NamedTuple):
    """A source with a term that only copying can put into its output."""

    source: str
    term: str


class CopyPairs:
    """`indices` are those of the pairs that give way, and `lengths` is [pairs, 2].

    Each version is sorted by length, so a place holds about equally long pairs in every epoch.
    Its `lengths` have room for all of them, and batch shapes never change.

    `probes` tell whether a model has learnt annotated terms. For another style there are none.
    """

    def __init__(
        self, indices: Sequence[int], versions: list[list[_Ids]], probes: list[TermProbe]
    ) -> None:
        self.indices, self.probes = indices, probes
        self._places = {index: place for place, index in enumerate(indices)}
        self._versions = [_by_length(pairs) for pairs in versions]
        self.lengths = np.max([list(map(_lengths, pairs)) for pairs in self._versions], axis=0)

    @classmethod
    @lru_cache(1)  # `fit` may be called again and again on one dataset
    def of(cls, pairs: EncodedPairs, style: TermStyle, seed: int) -> Self | None:
        """None if the pairs do not align."""
        if not pairs.sources.tokenized:
            return None
        tokenizer, limits = pairs.tokenizer, pairs.limits
        sides = sides_of(tokenizer).both
        order = np.random.default_rng(seed).permutation(len(pairs.lengths))[:_MOST_READ].tolist()
        aligned = align(
            (sides[0].text_of(x), sides[1].text_of(y)) for x, y in map(pairs.__getitem__, order)
        )
        if not (chosen := aligned[: int(_SHARE * len(pairs.lengths))]):
            return None
        rewriter = PairRewriter(aligned, tokenizer, style, seed)
        are_unknown = stand_ins.names(tokenizer)[0] == stand_ins.UNKNOWN
        allowed = limits.of("source"), limits.of("target")
        longest = np.minimum(np.maximum(pairs.lengths.max(axis=0), _SHORT), allowed).tolist()

        def version(pair: AlignedPair) -> _Ids:
            for *texts, count in filter(None, (rewriter.rewrite(pair) for _ in range(_ATTEMPTS))):
                ids = [side.encode(text) for side, text in zip(sides, texts, strict=True)]
                # Any other unknown token would pass for a stand-in, or be an unreadable term.
                unknown = count if are_unknown else 0
                if all(
                    len(each) <= most and each.count(side.vocabulary.unknown_id) == unknown
                    for each, most, side in zip(ids, longest, sides, strict=True)
                ):
                    return tuple(np.array(each, np.int32) for each in ids)
            return pairs[order[pair.number]]

        count = min(max(_MOST_REWRITTEN // len(chosen), 2), _MOST_VERSIONS)
        versions = [[version(pair) for pair in chosen] for _ in range(count)]
        # They are drawn last, so they change no version, and from the pairs that stay as they are.
        tried = map(rewriter.probe, aligned[::-1] if style == TermStyle.ANNOTATED else ())
        probes = (x for x in tried if x and len(sides[0].encode(x.source)) <= longest[0])
        return cls([order[x.number] for x in chosen], versions, list(islice(probes, _PROBES)))

    def draw(self, index: int, epoch: int) -> _Ids | None:
        """What takes that pair's place in this epoch, if anything does."""
        place = self._places.get(index)
        return None if place is None else self._versions[epoch % len(self._versions)][place]


def _lengths(pair: _Ids) -> tuple[int, int]:
    return len(pair[0]), len(pair[1])


def _by_length(pairs: Sequence[_Ids]) -> list[_Ids]:
    """In blocks by the source's length, and within each by the target's, so that both agree."""
    pairs, size = sorted(pairs, key=_lengths), 2 * isqrt(len(pairs))
    blocks = (pairs[start : start + size] for start in range(0, len(pairs), size))
    return [pair for block in blocks for pair in sorted(block, key=lambda pair: len(pair[1]))]


class _Edit(NamedTuple):
    """New text for a span on each side. Without `texts` it is the next stand-in, in `form`."""

    source: Span
    target: Span
    texts: tuple[str, str] | None = None
    form: str = "{}"


class PairRewriter:
    """`style` is how terms are written. FORCED leaves them out."""

    def __init__(
        self, pairs: Sequence[AlignedPair], tokenizer: Tokenizer, style: TermStyle, seed: int
    ) -> None:
        self._names, self._style = stand_ins.names(tokenizer), style
        self._tokenizer = tokenizer
        self._special = any_of(sides_of(tokenizer).special_tokens)
        self._random = random.Random(seed)
        phrases = (pair.target[slice(*link.target)] for pair in pairs for link in pair.links)
        self._alike = defaultdict(list)
        for phrase in dict.fromkeys(phrases):
            if phrase.count(" ") < 2:  # longer ones are mostly misaligned
                self._alike[_form(phrase)].append(phrase)

    def rewrite(self, pair: AlignedPair) -> RewrittenPair | None:
        """Another version each time, or None if this attempt came to nothing."""
        links = self._shuffled(pair)
        edits: list[_Edit] = []
        has_terms = self._style != TermStyle.FORCED and self._chance(_TERMS)
        if has_terms:
            edits += self._terms(pair, links)
        if not has_terms or self._chance(_BOTH):
            edits += self._stand_ins(pair, links)
        return self._apply(pair, edits) if edits else None

    def probe(self, pair: AlignedPair) -> TermProbe | None:
        """None if this attempt came to nothing."""
        if not (links := [x for x in self._shuffled(pair) if x.frequency < _FUNCTION_WORD]):
            return None
        (start, stop), own = links[-1].source, pair.target[slice(*links[-1].target)]
        term = self._random.choice(self._alike.get(_form(own), [own]))
        if term.lower() in f"{pair.source} {pair.target}".lower():
            return None
        written = terms.written(self._style, pair.source[start:stop], term)
        return TermProbe(pair.source[:start] + written + pair.source[stop:], term)

    def _chance(self, probability: float) -> bool:
        return self._random.random() < probability

    def _shuffled(self, pair: AlignedPair) -> list[Link]:
        """The links, some of them joined. Content words tend to come last, and are taken first."""
        free = pair.links
        if self._special.search(pair.source) or self._special.search(pair.target):
            free = [link for link in free if not self._is_in_special_token(pair, link)]
        links = free[:1]
        for link in free[1:]:
            last = links[-1]
            gaps = (
                pair.source[last.source[1] : link.source[0]],
                pair.target[last.target[1] : link.target[0]],
            )
            adjacent = last.target < link.target and not "".join(gaps).strip()
            rarer, commoner = sorted((last.frequency, link.frequency))
            if adjacent and commoner < _FUNCTION_WORD and self._chance(_JOINED):
                spans = (last.source[0], link.source[1]), (last.target[0], link.target[1])
                links[-1] = Link(*spans, rarer)
            else:
                links.append(link)
        return sorted(links, key=lambda link: self._random.random() * _aptness(link.frequency))

    def _is_in_special_token(self, pair: AlignedPair, link: Link) -> bool:
        return any(
            match.start() < end and start < match.end()
            for text, (start, end) in ((pair.source, link.source), (pair.target, link.target))
            for match in self._special.finditer(text)
        )

    def _terms(self, pair: AlignedPair, links: list[Link]) -> Iterator[_Edit]:
        """Uses up some of `links`."""
        for _ in range(self._random.randint(1, _MOST_TERMS)):
            if self._style == TermStyle.ANNOTATED and self._chance(_MISPLACED):
                yield from self._misplaced_term(pair, links)
            elif links:
                link = links.pop()
                word, term = pair.source[slice(*link.source)], pair.target[slice(*link.target)]
                if link.frequency < _FUNCTION_WORD and self._chance(_OTHER_WORD):
                    term = self._random.choice(self._alike.get(_form(term), [term]))
                glued = pair.source[: link.source[0]][-1:].strip()
                space = " " if glued and self._style == TermStyle.REPLACED else ""
                texts = space + terms.written(self._style, word, term), term
                yield _Edit(link.source, link.target, texts)

    def _misplaced_term(self, pair: AlignedPair, links: list[Link]) -> Iterator[_Edit]:
        """Any word of the target under any of the source, and the target stays as it is."""
        if links:
            host = links.pop(self._random.randrange(len(links)))
            spans = self._random.choices(word_spans(pair.target), k=2)
            span = max(spans, key=lambda span: span[1] - span[0])  # likelier a content word
            word, term = pair.source[slice(*host.source)], pair.target[slice(*span)]
            yield _Edit(host.source, span, (terms.written(self._style, word, term), term))

    def _stand_ins(self, pair: AlignedPair, links: list[Link]) -> Iterator[_Edit]:
        most = len(links) if self._chance(_CROWDED) else _MOST_STAND_INS
        for link in links[::-1][: self._random.randint(1, max(most, 1))]:
            if self._chance(_TAGS):
                for source, target, form in zip(link.source, link.target, _TAG_FORMS, strict=True):
                    yield _Edit((source, source), (target, target), form=form)
            else:
                form = self._random.choice(_QUOTED_FORMS) if self._chance(_QUOTED) else "{}"
                yield _Edit(link.source, link.target, form=form)
        opening = self._special.match(pair.source)  # a language tag stays first
        start = len(pair.source) - len(pair.source[opening.end() :].lstrip()) if opening else 0
        for source, target in (start, 0), (len(pair.source), len(pair.target)):
            if self._chance(_AT_AN_END):
                yield _Edit((source, source), (target, target))

    def _apply(self, pair: AlignedPair, edits: list[_Edit]) -> RewrittenPair | None:
        edits.sort(key=lambda edit: (edit.source, edit.target))
        in_target = sorted(edits, key=lambda edit: edit.target)
        if any(a.target[1] > b.target[0] for a, b in pairwise(in_target)):
            return None
        unnamed = [edit for edit in edits if edit.texts is None]
        reordered = unnamed != [edit for edit in in_target if edit.texts is None]
        if len(unnamed) > len(self._names) or (reordered and self._names[0] == stand_ins.UNKNOWN):
            return None
        at_random = unnamed and self._chance(_ANY_NAMES)
        names = iter(self._random.sample(self._names, len(unnamed)) if at_random else self._names)
        sources, targets = [], []
        for edit in edits:
            texts = edit.texts or (edit.form.format(next(names)),) * 2
            sources.append((edit.source, texts[0], edit.texts is None))
            targets.append((edit.target, texts[1], edit.texts is None))
        targets.sort(key=lambda change: change[0])
        source = _edited(pair.source, sources, sides_of(self._tokenizer).source)
        target = _edited(pair.target, targets, sides_of(self._tokenizer).target)
        return RewrittenPair(source, target, len(unnamed))


def _edited(text: str, changes: list[tuple[Span, str, bool]], side: Side) -> str:
    """Spaces a stand-in as generating does: apart from letters, and among words from everything."""
    among_words = isinstance(side.vocabulary, WordVocabulary)
    for (start, stop), new, is_stand_in in reversed(changes):
        before, after = text[:start], text[stop:]
        if is_stand_in and among_words:
            new = f" {stand_ins.UNKNOWN} ".join(new.split(stand_ins.UNKNOWN))
        elif is_stand_in:
            new = " " + new.lstrip() if is_in(LETTER, before[-1:]) else new
            new = new.rstrip() + " " if is_in(LETTER, after[:1]) else new
        text = before + new + after
    return text


def _aptness(frequency: float) -> float:
    return frequency / (frequency + _RARE) / (frequency + _COMMON)


def _form(phrase: str) -> tuple[bool, str]:
    """Words with the same case and ending can often take each other's place in a sentence."""
    return phrase[0].isupper(), phrase[-1] if phrase[-1].islower() else ""
