"""The metrics of the `evaluate` command. Each is a percentage.

Error rates are counted from RapidFuzz's distances, since jiwer takes only one reference. ROUGE
(Lin, 2004) equals that of the rouge-score package, which loads NLTK and takes quadratic memory.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import pairwise
from typing import Any
from unicodedata import category

import numpy as np
import sacrebleu
from rapidfuzz.distance import LCSseq, Levenshtein

from keras_seq2seq.backend.sacrebleu_statistics import score_from_statistics, segment_statistics
from keras_seq2seq.evaluation import tokenization, transcripts

References = Sequence[Sequence[str]]  # for each output, one or more
Sample = list[int] | np.ndarray | slice  # indices of outputs, which may repeat
ALL = slice(None)


@dataclass(frozen=True)
class Measurement:
    """A score as a formula over sums, so that any sample of the outputs has its score at once."""

    statistics: np.ndarray  # [outputs, counts]
    formula: Callable[[Sequence[float]], float]
    details: dict[str, str] = field(default_factory=dict)  # of how it was measured

    def score(self, sample: Sample = ALL) -> float:
        return float(self.formula(self.statistics[sample].sum(axis=0).tolist()))


Measurements = dict[str, Measurement]  # by the score's name


def measure(
    metrics: Iterable[str],
    outputs: Sequence[str],
    references: References,
    lowercase: bool,
    language: str | None = None,
) -> Measurements:
    """`language` is that of the references, if it is known."""
    texts = _Metrics(outputs, references, lowercase, language)
    texts = _rewritten(texts, str.lower) if lowercase else texts
    return {name: x for metric in metrics for name, x in getattr(texts, metric)().items()}


def corpus_scores(measurements: Mapping[str, Measurement]) -> dict[str, Any]:
    """Each score of all outputs, followed by its details."""
    scores: dict[str, Any] = {}
    for name, measurement in measurements.items():
        scores[name] = measurement.score()
        scores |= {f"{name}_{key}": value for key, value in measurement.details.items()}
    return scores


def score(
    metrics: Iterable[str], outputs: Sequence[str], references: References, lowercase: bool
) -> dict[str, Any]:
    return corpus_scores(measure(metrics, outputs, references, lowercase))


@dataclass(frozen=True)
class _Metrics:
    """Each public method is the metric of that name."""

    outputs: Sequence[str]
    references: References
    lowercase: bool
    language: str | None = None

    def bleu(self) -> Measurements:
        name = tokenize = tokenization.bleu_tokenizer([several[0] for several in self.references])
        texts = self
        if name == tokenization.MIXED:
            tokenize, texts = "13a", _rewritten(self, tokenization.spaced_characters)
        # Without `force` it would log advice about that argument for every tokenised corpus.
        metric = sacrebleu.BLEU(tokenize=tokenize, lowercase=self.lowercase, force=True)
        bleu = _sacrebleu(metric, texts)
        signature = bleu.details["signature"].replace(f"tok:{tokenize}", f"tok:{name}")
        return {"bleu": replace(bleu, details={"signature": signature, "tokenizer": name})}

    def chrf(self) -> Measurements:
        return {"chrf": _sacrebleu(sacrebleu.CHRF(lowercase=self.lowercase), self)}

    def exact_match(self) -> Measurements:
        hits = self._compared(lambda output, reference: output.strip() == reference.strip())
        return {"exact_match": _mean(map(any, hits))}

    def word_error_rate(self) -> Measurements:
        """As in work on pronunciation, where a source is a word: outputs with any token wrong."""
        return {"word_error_rate": _mean(edits > 0 for edits, _ in self._closest(str.split))}

    def token_error_rate(self) -> Measurements:
        name = tokenization.word_tokenizer([several[0] for several in self.references])
        rate = _ratio(self._closest(partial(tokenization.words, tokenizer=name)))
        details = {} if name == tokenization.SPACES else {"tokenizer": name}
        return {"token_error_rate": replace(rate, details=details)}

    def character_error_rate(self) -> Measurements:
        return {"character_error_rate": _ratio(self._closest(list))}

    def wer(self) -> Measurements:
        """As in speech recognition: edits of words, in normalised transcripts."""
        name, words = self._normalizer
        return {"wer": replace(_ratio(self._closest(words)), details={"normalizer": name})}

    def cer(self) -> Measurements:
        _, words = self._normalizer
        return {"cer": _ratio(self._closest(lambda text: tokenization.joined(words(text))))}

    def rouge(self) -> Measurements:
        """The mean F-measure, taking each output's best reference."""
        rows = self._compared(_rouge_scores)
        return {key: _mean(max(each[key] for each in row) for row in rows) for key in rows[0][0]}

    @cached_property
    def _normalizer(self) -> tuple[str, Callable[[str], list[str]]]:
        name = transcripts.normalizer_name([x[0] for x in self.references], self.language)
        return name, cache(transcripts.normalizer(name))

    def _compared(self, compare: Callable[[str, str], Any]) -> list[list[Any]]:
        """Each output with each of its references."""
        examples = zip(self.outputs, self.references, strict=True)
        return [[compare(output, each) for each in several] for output, several in examples]

    def _closest(self, split: Callable[[str], Sequence[str]]) -> list[tuple[int, int]]:
        """For each output, the edits to its nearest reference and that reference's length."""
        rows = self._compared(
            lambda a, b: (Levenshtein.distance(split(a), split(b)), len(split(b)))
        )
        return list(map(min, rows))


def _rewritten(texts: _Metrics, change: Callable[[str], str]) -> _Metrics:
    references = [list(map(change, several)) for several in texts.references]
    return replace(texts, outputs=list(map(change, texts.outputs)), references=references)


def _sacrebleu(metric: Any, texts: _Metrics) -> Measurement:
    statistics = np.array(segment_statistics(metric, texts.outputs, texts.references))
    details = {"signature": str(metric.get_signature())}
    return Measurement(statistics, partial(score_from_statistics, metric), details)


def _ratio(fractions: Sequence[tuple[float, int]]) -> Measurement:
    """The sum of the numerators over that of the denominators."""
    return Measurement(np.array(fractions), lambda totals: 100 * totals[0] / max(totals[1], 1))


def _mean(values: Iterable[float]) -> Measurement:
    return _ratio([(value, 1) for value in values])


def _rouge_scores(output: str, reference: str) -> dict[str, float]:
    """Each is an F-measure from 0 to 1, without stemming."""
    ours, theirs = _rouge_words(output), _rouge_words(reference)
    our_pairs, their_pairs = Counter(pairwise(ours)), Counter(pairwise(theirs))
    words = max(len(ours) + len(theirs), 1)
    return {
        "rouge1": 2 * (Counter(ours) & Counter(theirs)).total() / words,
        "rouge2": 2 * (our_pairs & their_pairs).total() / max((our_pairs + their_pairs).total(), 1),
        "rougeL": 2 * LCSseq.similarity(ours, theirs) / words,
    }


def _rouge_words(text: str) -> list[str]:
    """Runs of letters, digits and marks. In a script without spaces, each character is a word."""
    spaced = "".join(c if category(c)[0] in "LNM" else " " for c in text.lower())
    return tokenization.words(spaced, tokenization.CHARACTERS)
