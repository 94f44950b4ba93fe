"""Other spellings of the training pairs: with subwords cut in two, or as people type them.

Batch shapes must not change. So how many cuts a pair gets, and which case it may get, is drawn
once, and its length has room for that. The rest is drawn anew with each batch.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.errors import InputError
from keras_seq2seq.text.characters import compiled, in_small_letters
from keras_seq2seq.text.sides import Side
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text.vocabulary import any_of

_Ids = tuple[np.ndarray, ...]


def _as_capitals_are_read(text: str) -> str:
    return in_small_letters(text.upper())


def _in_title_case(text: str) -> str:
    return compiled(r"(?<!\S)\p{Ll}").sub(lambda letter: letter[0].title(), text)


# These decide an epoch's steps, and so where in the data a stored run goes on.
_CASES: dict[Callable[[str], str], float] = {
    _as_capitals_are_read: 0.06,
    in_small_letters: 0.06,
    _in_title_case: 0.05,
}
_RECASED = 0.75  # the chance for such a pair, in each epoch
_WITHOUT_STOP, _RECASED_WITHOUT_STOP = 0.06, 0.4
_STOPS = ".。।"
_ORDINARY = 0.4  # the least share of the pairs that are prose
_SHORT = 48  # tokens; a longer source must not outgrow the longest, which sets a batch's width


class CaseVariation:
    """`source_lengths` are those that each source needs at most."""

    def __init__(self, pairs: EncodedPairs, seed: int, spared: Sequence[int]) -> None:
        """The pairs that are `spared` keep their case."""
        sides = sides_of(pairs.tokenizer)
        self._pairs, self._sides = pairs, sides.both
        self._special = re.compile(f"({any_of(sides.special_tokens).pattern})")
        self._stops = [{i for x in _STOPS for i in side.ids_of_token(x)} for side in self._sides]
        self.source_lengths = pairs.lengths[:, 0].copy()
        longest = min(max(self.source_lengths.max(), _SHORT), pairs.limits.of("source"))
        draws = np.random.default_rng([seed, 1]).random(len(pairs.lengths))
        self._cases = np.searchsorted(np.cumsum(list(_CASES.values())), draws).astype(np.uint8)
        self._cases[list(spared)] = len(_CASES)
        for index in np.flatnonzero(self._cases < len(_CASES)).tolist():
            source = self._recased(index)
            if source is None or len(source) > longest:
                self._cases[index] = len(_CASES)
            else:
                self.source_lengths[index] = max(self.source_lengths[index], len(source))

    def draw(self, index: int, pair: _Ids, random: np.random.Generator) -> _Ids:
        """Takes the pair of that index, or what stands for it in this epoch."""
        without_stop = _WITHOUT_STOP
        if self._cases[index] < len(_CASES) and random.random() < _RECASED:
            source = self._recased(index)
            assert source is not None
            pair, without_stop = (source, pair[1]), _RECASED_WITHOUT_STOP
        return self._without_stop(pair) if random.random() < without_stop else pair

    def _recased(self, index: int) -> np.ndarray | None:
        """None if the vocabulary cannot spell it."""
        side, change = self._sides[0], list(_CASES)[self._cases[index]]
        text = side.text_of(self._pairs[index][0])
        parts = self._special.split(text)
        parts[::2] = map(change, parts[::2])
        ids = side.encode("".join(parts))
        return np.array(ids, np.int32) if text and side.vocabulary.unknown_id not in ids else None

    def _without_stop(self, pair: _Ids) -> _Ids:
        """Only if both sides end with one stop, after something else."""
        shorter = []
        for ids, side, stops in zip(pair, self._sides, self._stops, strict=True):
            own = side.unframed(ids)
            if len(own) < 2 or own[-1] not in stops or own[-2] in stops:
                return pair
            shorter.append(np.delete(ids, len(side.prefix_ids) + len(own) - 1))
        return tuple(shorter)


def is_cased_prose(pairs: EncodedPairs) -> bool:
    if not pairs.sources.tokenized:
        return False
    return bool(np.mean([_is_ordinary(*pairs.texts(pair)) for pair in pairs.sample()]) >= _ORDINARY)


def _is_ordinary(source: str, target: str) -> bool:
    """The target may be in a script without case, but not in phonemes, code or digits."""
    return _is_prose(source) and (_is_prose(target) or _share(r"\p{Lo}", target) > 0.5)


def _is_prose(text: str) -> bool:
    """It starts with a capital, and goes on in words of mostly small letters."""
    starts = compiled(r"\P{L}*\p{Lu}.*?\s\p{L}").match(text)
    return bool(starts) and _share(r"\p{Ll}", text) >= 0.7


def _share(kind: str, text: str) -> float:
    """Among the letters."""
    return len(compiled(kind).findall(text)) / max(len(compiled(r"\p{L}").findall(text)), 1)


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
