"""Rewritten training pairs, from which a model learns to copy stand-ins and a glossary's terms.

They take the place of the pairs that they were made from. Added beside those, a quarter as many
would fit into the same time, and a small model learns no copying from so few.

A model would learn a fixed set by heart, so each pair has several versions, which take turns from
epoch to epoch.
"""

from collections.abc import Sequence
from itertools import islice
from math import isqrt
from typing import Self

import numpy as np

from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.pair_encoder import LengthLimits
from keras_seq2seq.data.pair_rewriting import PairRewriter, TermProbe
from keras_seq2seq.data.word_alignment import AlignedPair, align
from keras_seq2seq.runtime.sources import TokenSources
from keras_seq2seq.text import stand_ins
from keras_seq2seq.text.terms import TermStyle
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

# These are part of a run folder's format: with other values, a stored run goes on with other pairs.
_SHARE = 0.25  # of the pairs, unless the aligned sample has fewer
_MOST_READ = 100_000  # pairs, in search of those that can be aligned
_MOST_VERSIONS = 20
_MOST_REWRITTEN = 70_000  # in all versions together
_ATTEMPTS = 3
_SHORT = (
    48  # tokens; a longer version must not outgrow the longest pair, which sets a batch's width
)

_PROBES = 32

_Ids = tuple[np.ndarray, ...]


class CopyPairs:
    """`indices` are those of the pairs that give way, and `lengths` is [pairs, 2].

    Each version is sorted by length, so a place holds about equally long pairs in every epoch.
    Its `lengths` have room for all of them, and batch shapes never change.

    `probes` tell whether a model has learnt annotated terms. For another style there are none.
    """

    def __init__(
        self,
        indices: Sequence[int],
        versions: Sequence[Sequence[_Ids]],
        probes: Sequence[TermProbe] = (),
    ) -> None:
        self.indices, self.probes = indices, probes
        self._places = {index: place for place, index in enumerate(indices)}
        self._versions = [_by_length(pairs) for pairs in versions]
        self.lengths = np.max([list(map(_lengths, pairs)) for pairs in self._versions], axis=0)

    @classmethod
    def of(
        cls,
        pairs: EncodedPairs,
        tokenizer: Tokenizer,
        style: TermStyle,
        limits: LengthLimits,
        seed: int,
    ) -> Self | None:
        """None if the pairs do not align."""
        if not isinstance(pairs.sources, TokenSources):
            return None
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
