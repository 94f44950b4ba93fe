"""Cutting some subwords in two, other ones each time, so that a model sees many spellings.

How many cuts a pair gets is drawn once. Its length therefore never changes, nor do batch shapes.
"""

import numpy as np

from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.errors import InputError
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.tokenizer import sides_of


class SubwordSampler:
    """`lengths` are those of the pairs after cutting, [pairs, 2], and stay within the limits."""

    def __init__(self, pairs: EncodedPairs, share: float) -> None:
        self._pairs = pairs
        self._cutters = [_Cutter(side) for side in sides_of(pairs.tokenizer).both]
        if not any(cutter.can_cut.any() for cutter in self._cutters):
            raise InputError(
                "subword_sampling needs SentencePiece subwords, and this tokenizer has none."
            )
        cuttable = np.zeros_like(pairs.lengths)
        for index in range(len(cuttable)):
            sides = zip(self._cutters, pairs[index], strict=True)
            cuttable[index] = [len(cutter.places(values)) for cutter, values in sides]
        cuts = np.random.default_rng(0).binomial(cuttable, share)
        longest = pairs.limits.of("source"), pairs.limits.of("target")
        self.lengths = np.minimum(pairs.lengths + cuts, longest).astype(np.int32)

    def draw(self, index: int, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        sides = zip(self._cutters, self._pairs[index], self.lengths[index], strict=True)
        return tuple(cutter.lengthen(values, length, random) for cutter, values, length in sides)


class _Cutter:
    def __init__(self, side: Side) -> None:
        self._halves = side.vocabulary.halves()
        self._prefix = len(side.prefix_ids)  # a task's prefix is the same in every source
        self.can_cut = np.array([i in self._halves for i in range(len(side.vocabulary))])

    def places(self, values: np.ndarray) -> np.ndarray:
        """Where the tokens are that can be cut. Vectors have none."""
        if values.ndim > 1:
            return np.zeros(0, int)
        return np.flatnonzero(self.can_cut[values[self._prefix :]]) + self._prefix

    def lengthen(self, values: np.ndarray, length: int, random: np.random.Generator) -> np.ndarray:
        if length == len(values):
            return values
        ids = values.tolist()
        chosen = random.permutation(self.places(values))[: length - len(values)]
        for place in sorted(chosen.tolist(), reverse=True):
            ways = self._halves[ids[place]]
            ids[place : place + 1] = ways[random.integers(len(ways))]
        return np.array(ids, values.dtype)
