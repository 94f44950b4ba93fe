"""Finding which words of a pair translate each other, with IBM model 1 in both directions.

Only sums, products and quotients are used, so every machine finds the same links.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

Span = tuple[int, int]  # of characters

# Thai, Lao, kana and Chinese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u0e01-\u0eff\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uf900-\ufaff"
# `\w` lacks combining marks, such as the vowel signs of Indic scripts.
_LETTER = f"(?:[^\\W_{_UNSPACED}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0971-\u0dff])"
_WORD = re.compile(f"[{_UNSPACED}]|{_LETTER}+(?:['’-]{_LETTER}+)*")

_MOST_CELLS = 8_000_000  # pairs of words in the sample, which bound time and memory
_PAIR_OVERHEAD = 60  # in cells
_MOST_WORDS = 60  # on a side; a longer pair costs much and aligns badly
_ITERATIONS = 5
_DIAGONAL = 4.0  # how strongly a word prefers a partner at the same relative position
_UNALIGNED = 0.1  # the prior probability that a word has no partner
_FEWEST_REPEATS = 3  # of a link that is unlikely to be chance
_LEAST_AGREEMENT = 0.25  # of the words have such a link: 0.3 to 0.6 in translations, 0.18 by chance
_SMALLEST_LEXICON = 60  # more than an alphabet, whose letters align with phonemes


class Link(NamedTuple):
    source: Span
    target: Span
    frequency: float  # of its source word, among all source words


class AlignedPair(NamedTuple):
    number: int  # among the pairs that were given
    source: str
    target: str
    links: list[Link]  # in the source's order; no two overlap on either side


def word_spans(text: str) -> list[Span]:
    return [match.span() for match in _WORD.finditer(text)]


def align(pairs: Iterable[tuple[str, str]]) -> list[AlignedPair]:
    """Aligns short pairs, or none if they are not translations word by word.

    It reads only as many as fit its memory, so give a large corpus in a random order.
    """
    if not (aligned := _first_that_fit(pairs)):
        return []
    source = _Words([pair.source for pair in aligned])
    target = _Words([pair.target for pair in aligned])
    rows, columns, closeness = _cells(source.starts, target.starts)
    _, entries = np.unique(
        source.ids[rows].astype(np.int64) * len(target.names) + target.ids[columns],
        return_inverse=True,
    )
    of_source = _best_partners(rows, columns, entries, closeness, source.ids, target.ids)
    of_target = _best_partners(columns, rows, entries, closeness, target.ids, source.ids)
    mutual = np.flatnonzero((of_source >= 0) & (of_target[of_source] == np.arange(len(of_source))))
    if not _are_translations(source, target, mutual, of_source[mutual]):
        return []

    frequencies = (np.bincount(source.ids) / len(source.ids))[source.ids]
    numbers = np.searchsorted(source.starts, mutual, side="right") - 1
    for word, number in zip(mutual.tolist(), numbers.tolist(), strict=True):
        spans = source.phrase(word, of_source), target.phrase(of_source[word], of_target)
        aligned[number].links.append(Link(*spans, float(frequencies[word])))
    return [pair for pair in aligned if pair.links]


class _Words:
    """All the words of one side, end to end. `starts` has each text's first, then their number."""

    def __init__(self, texts: Sequence[str]) -> None:
        spans = [np.array(word_spans(text), np.int32) for text in texts]
        numbering: dict[str, int] = {}
        words = (
            text[start:stop].lower()
            for text, found in zip(texts, spans, strict=True)
            for start, stop in found.tolist()
        )
        self.ids = np.fromiter((numbering.setdefault(w, len(numbering)) for w in words), np.int32)
        self.names = list(numbering)
        self.starts = np.r_[0, np.cumsum([len(found) for found in spans])]
        self._spans = np.concatenate(spans)

    def phrase(self, word: int, partners: np.ndarray) -> Span:
        """Takes in neighbours with the same partner, as "tennis player" has for a compound."""
        first = last = word
        while first > 0 and partners[first - 1] == partners[word]:
            first -= 1
        while last + 1 < len(partners) and partners[last + 1] == partners[word]:
            last += 1
        return int(self._spans[first, 0]), int(self._spans[last, 1])


def _first_that_fit(pairs: Iterable[tuple[str, str]]) -> list[AlignedPair]:
    """They have no links yet."""
    sample, cells = [], 0
    for number, pair in enumerate(pairs):
        rows, columns = (len(_WORD.findall(text)) for text in pair)
        if min(rows, columns) > 0 and max(rows, columns) <= _MOST_WORDS:
            sample.append(AlignedPair(number, *pair, []))
            cells += rows * columns + _PAIR_OVERHEAD
        if cells >= _MOST_CELLS:
            break
    return sample


def _cells(source_starts: np.ndarray, target_starts: np.ndarray) -> Iterator[np.ndarray]:
    """For every source word and target word of one pair: the two, and how close they stand."""
    rows, columns, closeness = [], [], []
    for sources, targets in zip(pairwise(source_starts), pairwise(target_starts), strict=True):
        i, j = np.arange(*sources, dtype=np.int32), np.arange(*targets, dtype=np.int32)
        rows.append(i.repeat(len(j)))
        columns.append(np.tile(j, len(i)))
        distance = abs((i[:, None] - i[0] + 0.5) / len(i) - (j - j[0] + 0.5) / len(j)).ravel()
        closeness.append(np.square(1 / (1 + _DIAGONAL * distance)).astype(np.float32))
    return map(np.concatenate, (rows, columns, closeness))


def _best_partners(
    words: np.ndarray,
    partners: np.ndarray,
    entries: np.ndarray,
    closeness: np.ndarray,
    word_ids: np.ndarray,
    partner_ids: np.ndarray,
) -> np.ndarray:
    """For each word, the one on the other side that most likely produced it, or -1.

    The first four arrays have a value for each cell. `entries` numbers the distinct pairs of ids.
    """
    prior = (closeness * ((1 - _UNALIGNED) / np.bincount(words, closeness))[words]).astype("f4")
    given = np.zeros(entries.max() + 1, np.int32)
    given[entries] = partner_ids[partners]
    table, unaligned = np.ones(len(given)), np.ones(word_ids.max() + 1)
    for _ in range(_ITERATIONS):
        posterior, alone = table[entries], _UNALIGNED * unaligned[word_ids]
        posterior *= prior
        total = np.bincount(words, posterior) + alone
        posterior /= total[words]
        alone /= total
        counts = np.bincount(entries, posterior)
        table = counts / np.bincount(given, counts)[given]
        unaligned = np.bincount(word_ids, alone) / alone.cumsum()[-1]
    np.maximum.at(alone, words, posterior)
    best = np.flatnonzero(posterior == alone[words])
    winners, first = np.unique(words[best], return_index=True)
    chosen = np.full(len(word_ids), -1)
    chosen[winners] = partners[best[first]]
    return chosen


def _are_translations(
    source: _Words, target: _Words, source_words: np.ndarray, target_words: np.ndarray
) -> bool:
    """Any two rare words get linked, so only links that recur are evidence. Numbers are none."""
    links = zip(source.ids[source_words].tolist(), target.ids[target_words].tolist(), strict=True)
    lexicon = {
        (i, j): count
        for (i, j), count in Counter(links).items()
        if count >= _FEWEST_REPEATS and source.names[i].isalpha() and target.names[j].isalpha()
    }
    distinct = min(len({entry[side] for entry in lexicon}) for side in (0, 1))
    agreement = 2 * sum(lexicon.values()) / (len(source.ids) + len(target.ids))
    return distinct >= _SMALLEST_LEXICON and agreement >= _LEAST_AGREEMENT
