"""Systems on a test set. A system is a model, or the outputs of one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from tqdm import tqdm

from keras_seq2seq.corpus.pairs import READING_OPTIONS, Place, as_corpus
from keras_seq2seq.corpus.parts import is_path
from keras_seq2seq.errors import InputError, check_choice, notify
from keras_seq2seq.evaluation.metrics import Measurements, corpus_scores, measure
from keras_seq2seq.evaluation.outputs import holds_outputs, read_outputs
from keras_seq2seq.evaluation.scores import SCORES
from keras_seq2seq.runtime.generator import SourceError
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.notices import LineNotices
from keras_seq2seq.runtime.options import OPTIONS
from keras_seq2seq.text.tokenizer import sides_of

_ALWAYS = ("bleu", "chrf", "exact_match")
_OPTIONS = (*OPTIONS, "truncate", "batch_size", "workers", *READING_OPTIONS)


class Example(NamedTuple):
    source: str
    references: list[str]
    place: Place  # where the source first stands


@dataclass(frozen=True)
class System:
    name: str
    outputs: Sequence[str]
    measurements: Measurements

    def summary(self) -> dict[str, Any]:
        return corpus_scores(self.measurements) | {"sources": len(self.outputs)}

    def merits(self, name: str) -> np.ndarray:
        """Each output's own score, with the sign that makes more better."""
        scores = [self.measurements[name].score([i]) for i in range(len(self.outputs))]
        return SCORES[name].sign * np.array(scores)

    def worst(self, name: str) -> list[int]:
        """The indices of the outputs that equal no reference, the worst first."""
        right = self.merits("exact_match")
        return [i for i in np.argsort(self.merits(name), kind="stable").tolist() if not right[i]]


def evaluate_systems(
    given: Mapping[str, Any], data: Any, scores: Sequence[str], options: Mapping[str, Any]
) -> tuple[list[Example], list[System]]:
    """`given` has models and outputs, each under the name that it gets if it is no path."""
    for option in options:
        check_choice("An option", option, _OPTIONS)
    names = {key: str(each) if is_path(each) else key for key, each in given.items()}
    ready = [key for key, each in given.items() if holds_outputs(each)]
    pairs = as_corpus(data, **{k: v for k, v in options.items() if k in READING_OPTIONS})
    by_source: dict[str, Example] = {}
    for source, target, place in pairs.placed():
        by_source.setdefault(source, Example(source, [], place)).references.append(target)
    examples = list(by_source.values())

    # These go first, so that a mistake in one does not show only after a long search.
    outputs = {key: read_outputs(given[key], names[key], pairs) for key in ready}
    search, lower = {k: v for k, v in options.items() if k not in READING_OPTIONS}, []
    for key in given:
        if key not in ready:
            outputs[key], lowercase = _generate(given[key], names[key], examples, **search)
            lower += [names[key]] * lowercase
    if 0 < len(lower) < len(given):
        notify(f"{lower[0]} works in lower case, so both are scored in lower case.")
    metrics = dict.fromkeys(SCORES[name].metric for name in [*_ALWAYS, *scores])
    references = [each.references for each in examples]
    return examples, [
        System(name, outputs[key], measure(metrics, outputs[key], references, bool(lower)))
        for key, name in names.items()
    ]


def _generate(
    model: Any, name: str, examples: Sequence[Example], workers: int | None = None, **options: Any
) -> tuple[list[str], bool]:
    """The outputs, and whether the model works in lower case."""
    generator, sources = open_generator(model, workers), [each.source for each in examples]
    with tqdm(desc=name, total=len(sources), unit_scale=True, leave=False, disable=None) as bar:
        try:
            results = generator.search(sources, progress=bar.update, **options)
        except SourceError as error:
            raise InputError(f"{examples[error.index].place}: {error.cause}") from None
    notices = LineNotices()
    for result, example in zip(results, examples, strict=True):
        notices.add(result, example.place)
    notices.report()
    lowercase = sides_of(generator.manifest.text_tokenizer()).target.lowercase
    return [result.hypotheses[0].text or "" for result in results], lowercase
