"""A sample of training pairs, and what it says of the task that they teach."""

from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.runtime.options import Task
from keras_seq2seq.text import sentences
from keras_seq2seq.text.characters import compiled
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import sides_of

# A text's size is in letters. A character of these scripts says as much as several.
_LETTERS_FOR = {r"\p{Han}": 3.0, r"\p{Hangul}": 2.5, r"[\p{Hiragana}\p{Katakana}]": 1.5}
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = r"\p{L}[\p{L}\p{M}]*"
_LETTERS_IN_A_WORD = 5  # where no space says so
_SHORTEST_WORDS = 2.3  # on average; phonemes and spelt-out letters are shorter

_PHRASE = 3  # words
_LONGEST_NAME = 4  # words
_STOPS = tuple(".!?。！？")
_ENOUGH_PHRASES = 0.2  # of the pairs; the strings of a program are mostly shorter
_LONG_SOURCE = 80  # letters
_SUMMARY = 0.45  # of its source's size, at most
_TRANSLATION = 0.55  # at least, both ways round
_IN_STEP = 1.5  # most translations are within this factor of the usual ratio
_MOST = 0.7
_FEWEST_NUMBERS, _MANY_NUMBERS = 5, 0.05  # a translation too may spell out the odd one
_PARAGRAPHS = 1 / 3  # of the sources
_ESCAPED = 0.01  # of the sources


class PairSample(NamedTuple):
    pairs: list[tuple[str, str]]  # distinct, and without special tokens
    tagged: bool  # every source starts with a language's tag

    @classmethod
    def of(cls, encoded: EncodedPairs) -> "PairSample":
        """The sources must be tokens. A pair that the vocabulary cannot spell is left out."""
        sides, languages = sides_of(encoded.tokenizer), Languages.of(encoded.tokenizer)
        rows, tags = encoded.sample(), set(languages.ids)
        texts = (tuple(encoded.texts(row)) for row in rows)
        starts = (sides.source.unframed(x)[: len(languages.before_tag) + 1] for x, _ in rows)
        return cls(
            [(x.strip(), y.strip()) for x, y in dict.fromkeys(texts) if x.strip() and y.strip()],
            all(tags.intersection(start) for start in starts),
        )

    @property
    def has_paragraphs(self) -> bool:
        return _share(sentences.count(source) > 1 for source, _ in self.pairs) > _PARAGRAPHS

    @property
    def is_escaped(self) -> bool:
        """Moses's tokenizer wrote them, and a model learns its entities as words."""
        return _share("&apos;" in x or "&quot;" in x for x, _ in self.pairs) >= _ESCAPED

    @property
    def has_phrases(self) -> bool:
        """On both sides, and in words."""
        sources, targets = self._shapes()
        phrases = _share(x.phrase and y.phrase for x, y in zip(sources, targets, strict=True))
        return _are_words(sources) and _are_words(targets) and phrases >= _ENOUGH_PHRASES

    def task(self) -> Task | None:
        """None if it cannot tell, as from single words, which may be terms or spellings."""
        if not self.pairs:
            return None
        sources, targets = self._shapes()
        if not (_are_words(sources) and _are_words(targets)):
            return Task.MAP
        phrases = [(x, y) for x, y in zip(sources, targets, strict=True) if x.phrase and y.phrase]
        if len(phrases) < _ENOUGH_PHRASES * len(self.pairs):
            return None
        ratios = [target.size / source.size for source, target in phrases]
        usual = median(ratios)
        if usual <= _SUMMARY and median(source.size for source in sources) >= _LONG_SOURCE:
            return Task.SUMMARIZE
        if not _TRANSLATION <= usual <= 1 / _TRANSLATION:
            return None
        in_step = _share(1 / _IN_STEP <= ratio / usual <= _IN_STEP for ratio in ratios)
        if in_step < 0.5 or not _keep_numbers(self.pairs):
            return Task.MAP
        return Task.TRANSLATE if in_step >= _MOST else None

    def _shapes(self) -> list[list["_Shape"]]:
        return [[_Shape.of(x) for x in side] for side in zip(*self.pairs, strict=True)]


class _Shape(NamedTuple):
    size: float  # in letters
    words: float
    digits: int
    phrase: bool  # it is a sentence, or several words that are no name

    @classmethod
    def of(cls, text: str) -> "_Shape":
        words = compiled(_WORD).findall(text)
        sizes = list(map(_size, words))
        count = sum(
            max(size / _LETTERS_IN_A_WORD, 1) if compiled(_UNSPACED).search(word) else 1
            for word, size in zip(words, sizes, strict=True)
        )
        is_name = count <= _LONGEST_NAME and all(word.istitle() for word in words)
        phrase = count >= _PHRASE and not is_name or bool(words) and text.endswith(_STOPS)
        return cls(sum(sizes), count, sum(map(str.isdigit, text)), phrase)


def _size(word: str) -> float:
    wide = () if word.isascii() else _LETTERS_FOR.items()
    return len(word) + sum((n - 1) * len(compiled(script).findall(word)) for script, n in wide)


def _are_words(side: Sequence[_Shape]) -> bool:
    """Dates, numbers and phonemes are not."""
    size = sum(text.size for text in side)
    words, digits = sum(text.words for text in side), sum(text.digits for text in side)
    return size > 2 * digits and size >= _SHORTEST_WORDS * words


def _keep_numbers(pairs: Sequence[tuple[str, str]]) -> bool:
    """A model that learns to spell numbers out must not be made to copy them."""
    numbers = ((compiled("[0-9]{3}").search(source), target) for source, target in pairs)
    kept = [number[0] in target for number, target in numbers if number]
    return len(kept) < max(_FEWEST_NUMBERS, _MANY_NUMBERS * len(pairs)) or _share(kept) >= 0.5


def _share(holds: Iterable[bool]) -> float:
    holds = list(holds)
    return sum(holds) / max(len(holds), 1)
