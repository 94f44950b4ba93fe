"""Training pairs as people type them: in title case, without capitals or without a stop.

A source in another case may take more tokens. So which pairs can get which case is drawn once, and
their `lengths` have room for it. Whether they do get it is drawn anew with each batch.
"""

import re
from collections.abc import Callable, Sequence

import numpy as np

from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.text.characters import compiled, in_small_letters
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
