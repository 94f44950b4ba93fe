"""Telling a corpus of words, names or other short strings, and the model and batches for it."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice, pairwise
from statistics import mean
from typing import Any, NamedTuple

from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.data.encoded import SAMPLE
from keras_seq2seq.data.pair_sample import PairSample

_FEWEST_PAIRS = 50  # to tell by
_LONGEST = 40  # tokens
_READ = 1000  # characters of a text, which are enough to tell that it is long
_NEARLY_ALL = 0.95
_SYMBOL = 3  # characters in a phoneme, on average and at most
_BACKWARD = 0.4  # of the moves; dates have fewer, and a sorted string has half
FEW, _MANY = 3_000, 30_000  # pairs
_ROWS = {FEW: 32, _MANY: 64, math.inf: 128}  # in a batch, by the most pairs
_RECURRENT = ("rnn", "lstm", "gru")
ARCHITECTURE = ("preset", "encoder", "decoder", "encoder_layers", "decoder_layers")


class ShortStrings(NamedTuple):
    pairs: int
    length: float  # in tokens, of a mean pair's longer side with its end
    source_tokens: str
    target_tokens: str
    reordered: bool = False  # the targets have their sources' tokens, reversed or shuffled

    @classmethod
    def of(cls, pairs: Iterable[Any]) -> "ShortStrings | None":
        """None for sentences, however short, and for sources that are not text."""
        if not isinstance(pairs, Sequence) or len(pairs) < _FEWEST_PAIRS:
            return None
        sample = []  # it is spread, for a corpus may be sorted
        for pair in islice(checked_pairs(pairs), 0, None, math.ceil(len(pairs) / SAMPLE)):
            if not all(isinstance(side, str) for side in pair):
                return None
            sample.append((pair[0][:_READ], pair[1][:_READ]))
        sources, targets = zip(*sample, strict=True)
        kinds = ["word" if _are_symbols(side) else "char" for side in (sources, targets)]
        lengths = [max(map(_length, pair, kinds)) for pair in sample]
        if mean(n <= _LONGEST for n in lengths) < _NEARLY_ALL:
            return None
        if PairSample(sample, tagged=False).has_phrases:
            return None
        # Two sides in one script share their characters, which makes copying easy to learn.
        letters, written = "".join(sources), "".join(targets)
        known = set(letters)
        shared = kinds[1] == "char" and sum(x in known for x in written) >= len(written) / 2
        if kinds[0] == "char" and not shared and not unicodedata.is_normalized("NFD", letters):
            kinds[0] = "decomposed"
            lengths = [max(map(_length, pair, kinds)) for pair in sample]
        return cls(len(pairs), mean(lengths) + 1, kinds[0], kinds[1], _are_reordered(sample, kinds))

    @property
    def batch_tokens(self) -> int:
        """Few pairs need small batches, to make enough steps before they are learnt by heart."""
        rows = next(rows for most, rows in _ROWS.items() if self.pairs <= most)
        return rows * math.ceil(self.length + 1)  # with room for padding

    def model_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """Arguments of `preset_stacks`, other than those `given` and in keeping with them."""
        options: dict[str, Any] = {}
        few = self.pairs <= FEW
        if not given.keys() & {"encoder", "decoder"}:
            options |= {"encoder": "lstm", "decoder": "lstm"}
        if given.keys().isdisjoint(ARCHITECTURE) and self.pairs <= _MANY:
            options["preset"] = "micro"
            if few:
                options["decoder_layers"] = 1
        if {**options, **given}.get("decoder") in _RECURRENT:
            options["attention"] = "dot" if self.reordered else "forward"
            if self.pairs <= _MANY:
                options["dropout"] = 0.4 if few else 0.3
                if not self.reordered:  # there, only the last token tells it where it is
                    options["token_dropout"] = 0.2 if few else 0.1
        return {name: value for name, value in options.items() if name not in given}

    def tokenizer_options(self, pairs: Iterable[Any]) -> dict[str, Any]:
        """If no pair has a capital, a source's are folded, or they would be unknown tokens."""
        options: dict[str, Any] = {
            "source_tokens": self.source_tokens,
            "target_tokens": self.target_tokens,
        }
        has_letters = False
        for source, target in checked_pairs(pairs):
            if source != source.lower() or target != target.lower():
                return options
            has_letters |= source.islower()
        return options | {"lowercase": True} if has_letters else options


def _are_symbols(texts: Sequence[str]) -> bool:
    """As phonemes are: short, with spaces between them, and of a closed set."""
    counts = Counter(word for text in texts for word in text.split())
    if counts.total() < 2 * len(texts):
        return False
    recurring = sum(count for count in counts.values() if count > 1)
    short = mean(map(len, counts.elements())) <= _SYMBOL
    return short and recurring >= _NEARLY_ALL * counts.total()


def _are_reordered(pairs: Sequence[tuple[str, str]], kinds: Sequence[str]) -> bool:
    """By the tokens that stand once on each side of a pair, if there are enough of those."""
    backward = []
    for pair in pairs:
        source, target = (Counter(each) for each in map(_tokens, pair, kinds))
        places = {token: i for i, token in enumerate(source) if source[token] == target[token] == 1}
        backward += [b < a for a, b in pairwise(places[x] for x in target if x in places)]
    return len(backward) >= len(pairs) and mean(backward) > _BACKWARD


def _length(text: str, kind: str) -> int:
    return len(_tokens(text, kind))


def _tokens(text: str, kind: str) -> Sequence[str]:
    if kind == "word":
        return text.split()
    return unicodedata.normalize("NFD", text) if kind == "decomposed" else text
