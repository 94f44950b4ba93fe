"""The metrics of the `evaluate` command. Each is a percentage.

Error rates are counted from RapidFuzz's distances, since jiwer takes only one reference. ROUGE
(Lin, 2004) equals that of the rouge-score package, which loads NLTK and takes quadratic memory.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any
from unicodedata import category

import numpy as np
import sacrebleu
from rapidfuzz.distance import LCSseq, Levenshtein

from keras_seq2seq.backend.sacrebleu_statistics import score_from_statistics, segment_statistics
from keras_seq2seq.evaluation import tokenization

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


def group_references(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """A source that occurs several times is one example with several references."""
    grouped: dict[str, list[str]] = {}
    for source, target in pairs:
        grouped.setdefault(source, []).append(target)
    return grouped


def measure(
    metrics: Iterable[str], outputs: Sequence[str], references: References, lowercase: bool
) -> Measurements:
    if lowercase:
        outputs = [each.lower() for each in outputs]
        references = [[each.lower() for each in several] for several in references]
    return {
        name: measurement
        for metric in metrics
        for name, measurement in METRICS[metric](outputs, references, lowercase).items()
    }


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


def _bleu(outputs: Sequence[str], references: References, lowercase: bool) -> Measurements:
    name = tokenize = tokenization.bleu_tokenizer([several[0] for several in references])
    if name == tokenization.MIXED:
        tokenize, spaced = "13a", tokenization.spaced_characters
        outputs = list(map(spaced, outputs))
        references = [list(map(spaced, several)) for several in references]
    # Without `force` it would log advice about that argument for every tokenised corpus.
    metric = sacrebleu.BLEU(tokenize=tokenize, lowercase=lowercase, force=True)
    bleu = _sacrebleu(metric, outputs, references)
    signature = bleu.details["signature"].replace(f"tok:{tokenize}", f"tok:{name}")
    return {"bleu": replace(bleu, details={"signature": signature, "tokenizer": name})}


def _chrf(outputs: Sequence[str], references: References, lowercase: bool) -> Measurements:
    return {"chrf": _sacrebleu(sacrebleu.CHRF(lowercase=lowercase), outputs, references)}


def _exact_match(outputs: Sequence[str], references: References, lowercase: bool) -> Measurements:
    hits = (
        output.strip() in [each.strip() for each in several]
        for output, several in zip(outputs, references, strict=True)
    )
    return {"exact_match": _mean(hits)}


def _word_errors(outputs: Sequence[str], references: References, lowercase: bool) -> Measurements:
    """As in work on pronunciation, where a source is a word: outputs with any token wrong."""
    errors = _closest(outputs, references, str.split)
    return {"word_error_rate": _mean(edits > 0 for edits, _ in errors)}


def _token_errors(outputs: Sequence[str], references: References, lowercase: bool) -> Measurements:
    name = tokenization.word_tokenizer([several[0] for several in references])
    rate = _ratio(_closest(outputs, references, partial(tokenization.words, tokenizer=name)))
    details = {} if name == tokenization.SPACES else {"tokenizer": name}
    return {"token_error_rate": replace(rate, details=details)}


def _character_errors(
    outputs: Sequence[str], references: References, lowercase: bool
) -> Measurements:
    return {"character_error_rate": _ratio(_closest(outputs, references, list))}


def _rouge(outputs: Sequence[str], references: References, lowercase: bool) -> Measurements:
    """The mean F-measure, taking each output's best reference."""
    rows = [
        [_rouge_scores(output, each) for each in several]
        for output, several in zip(outputs, references, strict=True)
    ]
    return {key: _mean(max(each[key] for each in row) for row in rows) for key in rows[0][0]}


METRICS: dict[str, Callable[..., Measurements]] = {
    "bleu": _bleu,
    "chrf": _chrf,
    "exact_match": _exact_match,
    "word_error_rate": _word_errors,
    "token_error_rate": _token_errors,
    "character_error_rate": _character_errors,
    "rouge": _rouge,
}


def _sacrebleu(metric: Any, outputs: Sequence[str], references: References) -> Measurement:
    statistics = np.array(segment_statistics(metric, outputs, references))
    details = {"signature": str(metric.get_signature())}
    return Measurement(statistics, partial(score_from_statistics, metric), details)


def _ratio(fractions: Sequence[tuple[float, int]]) -> Measurement:
    """The sum of the numerators over that of the denominators."""
    return Measurement(np.array(fractions), lambda totals: 100 * totals[0] / max(totals[1], 1))


def _mean(values: Iterable[float]) -> Measurement:
    return _ratio([(value, 1) for value in values])


def _closest(
    outputs: Sequence[str], references: References, split: Callable[[str], Sequence[str]]
) -> list[tuple[int, int]]:
    """For each output, the edits to its nearest reference and that reference's length."""
    return [
        min(
            (Levenshtein.distance(split(output), split(each)), len(split(each))) for each in several
        )
        for output, several in zip(outputs, references, strict=True)
    ]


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
