"""Two systems on one test set: which is better, how surely and where, and a page that shows it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jinja2
import numpy as np
from rapidfuzz.distance import LCSseq

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.evaluation import tokenization
from keras_seq2seq.evaluation.metrics import ALL, Measurement, Sample
from keras_seq2seq.evaluation.scores import SCORES, sentence_score_name
from keras_seq2seq.evaluation.systems import Example, System
from keras_seq2seq.text.characters import LETTER, compiled

SAMPLES = 1000
_SEED = 12345
_SIGNIFICANT = 0.05
_FEWEST_DIFFERING = 20  # resampling a handful makes any difference look certain
_LENGTH_GROUPS = 5
_SHOWN, _UNFOLDED = 20, 2  # of each system's wins
# A word or any other character, with the space before it. \X keeps marks with their letters.
_WORD = rf"\s*(?:{LETTER}+|\X)"
_CHARACTER = r"\X"


class Scores(NamedTuple):
    a: float
    b: float

    @property
    def difference(self) -> float:
        return self.b - self.a


class LengthGroup(NamedTuple):
    shortest: int
    longest: int
    sources: int
    scores: Scores


@dataclass(frozen=True)
class Comparison:
    examples: Sequence[Example]
    a: System
    b: System
    asked: str | None = None  # the score that is to decide

    @property
    def decisive(self) -> str:
        """BLEU is 0 on outputs of under four words, however good they are."""
        return self.asked or ("bleu" if any(self.scores("bleu")) else "chrf")

    def scores(self, name: str, sample: Sample = ALL) -> Scores:
        return Scores(*(each.measurements[name].score(sample) for each in (self.a, self.b)))

    @cached_property
    def p_values(self) -> dict[str, float]:
        a, b = self.a.measurements, self.b.measurements
        return {name: _paired_bootstrap(a[name], b[name]) for name in a}

    @cached_property
    def differing(self) -> int:
        return sum(a != b for a, b in zip(self.a.outputs, self.b.outputs, strict=True))

    @property
    def has_too_few(self) -> bool:
        return 0 < self.differing < _FEWEST_DIFFERING

    @property
    def winner(self) -> str | None:
        """Either A or B, unless the difference may be chance."""
        if not self.differing or self.has_too_few or self.p_values[self.decisive] >= _SIGNIFICANT:
            return None
        gain = SCORES[self.decisive].sign * self.scores(self.decisive).difference
        return "B" if gain > 0 else "A"

    def verdict(self) -> str:
        if not self.differing:
            return "All outputs are the same."
        differ = f"The outputs differ for {self.differing:,} of {len(self.examples):,} sources"
        if self.has_too_few:
            return f"{differ}. That is too few to tell which is better, whatever the p-values."
        score, p_value = SCORES[self.decisive], self.p_values[self.decisive]
        if not self.winner:
            return f"{differ}. The difference in {score.label} may be chance (p = {p_value:.3f})."
        return f"{differ}. {self.winner} is better by {score.label} (p = {p_value:.3f})."

    def by_length(self) -> tuple[str, list[LengthGroup]]:
        """The unit of the sources' lengths, and groups of about equal size."""
        is_speech = not isinstance(self.examples[0].source, str)  # then the words that are said
        sources = [each.references[0] if is_speech else each.source for each in self.examples]
        tokenizer = tokenization.word_tokenizer(sources)
        lengths = np.array([len(tokenization.words(each, tokenizer)) for each in sources])
        in_words = tokenizer == tokenization.SPACES and np.median(lengths) > 1
        if not in_words:
            lengths = np.array([len(each) for each in sources])
        bounds = np.quantile(lengths, np.arange(1, _LENGTH_GROUPS) / _LENGTH_GROUPS)
        numbers = np.searchsorted(bounds, lengths)
        groups = [np.flatnonzero(numbers == number) for number in np.unique(numbers)]
        return "words" if in_words else "characters", [
            LengthGroup(lengths[x].min(), lengths[x].max(), len(x), self.scores(self.decisive, x))
            for x in groups
        ]

    def wins(self) -> dict[str, list[int]]:
        """The examples where A or B is better, if any. The widest margin of all is first."""
        name = sentence_score_name(self.decisive)
        gains = self.b.merits(name) - self.a.merits(name)
        order = np.argsort(-abs(gains), kind="stable").tolist()
        wins: dict[str, list[int]] = {}
        for index in order:
            if gains[index]:
                wins.setdefault("B" if gains[index] > 0 else "A", []).append(index)
        return wins


def _paired_bootstrap(a: Measurement, b: Measurement) -> float:
    """The difference's p-value (Koehn, 2004), with the samples and the formula of sacreBLEU.

    Its own `PairedTest` takes only its own metrics, holds all samples in memory at once, and gives
    two identical systems 0.001.
    """
    rng, size = np.random.default_rng(_SEED), len(a.statistics)
    samples = (rng.choice(size, size) for _ in range(SAMPLES))
    differences = np.array([abs(b.score(sample) - a.score(sample)) for sample in samples])
    by_chance = differences - differences.mean()
    as_large = int(np.sum(by_chance >= abs(b.score() - a.score())))
    return (as_large + 1) / (SAMPLES + 1)


def write_report(comparison: Comparison, path: PathLike) -> None:
    """The page loads nothing, and runs no script."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("report.html").render(
        comparison=comparison,
        sentence_score=sentence_score_name(comparison.decisive),
        marked_differences=marked_differences,
        SCORES=SCORES,
        SAMPLES=SAMPLES,
        SHOWN=_SHOWN,
        UNFOLDED=_UNFOLDED,
    )
    with atomic_path(path) as draft:
        draft.write_text(page, encoding="utf-8", errors="backslashreplace")  # for files' names


class Piece(NamedTuple):
    text: str
    differs: bool


def marked_differences(a: str, b: str) -> tuple[list[Piece], list[Piece]]:
    """Each text in pieces. It goes by words, or by characters where words would show nothing."""
    tokens = [compiled(_WORD).findall(text) for text in (a, b)]
    keys = [[token.strip() for token in each] for each in tokens]
    if keys[0] == keys[1] or max(map(len, keys)) == 1:
        keys = tokens = [compiled(_CHARACTER).findall(text) for text in (a, b)]
    shared = LCSseq.editops(*keys).as_matching_blocks()  # the last is empty, at the end
    return (
        _pieces(tokens[0], [(block.a, block.size) for block in shared]),
        _pieces(tokens[1], [(block.b, block.size) for block in shared]),
    )


def _pieces(tokens: list[str], shared: list[tuple[int, int]]) -> list[Piece]:
    pieces, done = [], 0
    for start, size in shared:
        own = "".join(tokens[done:start])
        marked = own.lstrip() or own
        done = start + size
        pieces += [
            Piece(own.removesuffix(marked), False),
            Piece(marked, True),
            Piece("".join(tokens[start:done]), False),
        ]
    return [piece for piece in pieces if piece.text]
