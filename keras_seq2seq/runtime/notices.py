"""Telling a user what happened to their sources: by index in Python, and by line in a command."""

from collections.abc import Iterator, Sequence

from keras_seq2seq.corpus.reading import Place, Skipped
from keras_seq2seq.errors import first_few, notify
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import SearchOptions, Status
from keras_seq2seq.runtime.prompts import with_prompt
from keras_seq2seq.runtime.results import Result

_MOST_LISTED = 10  # sources that get a notice of their own

# What a source with an output has, by its status.
FAULTS = {
    Status.HIT_LENGTH_LIMIT: "an output that hit the length limit, which --max-length sets",
    Status.MISSING_SPAN: "an output in which the model left out or misplaced a span or a term",
    Status.CHANGED_NUMBER: "an output in which a number is missing or changed",
    Status.SHORTENED: "an output that seems to leave out part of the source",
    Status.REPETITIVE: "an output that repeats itself",
    Status.PAST_WINDOW: "more tokens than the model was trained on, so its summary may miss some",
}


def notices_by_index(results: Sequence[Result]) -> Iterator[str]:
    def those(indices: list[int]) -> str:
        return f"Sources {first_few(indices)} have" if indices[1:] else f"Source {indices[0]} has"

    for status, fault in FAULTS.items():
        if faulty := [i for i, result in enumerate(results) if result.status == status]:
            yield f"{those(faulty)} {fault.replace('--max-length', 'max_length')}."
    if cut := [i for i, result in enumerate(results) if result.truncated]:
        yield f"{those(cut)} been cut to the model's length."
    if lossy := [i for i, result in enumerate(results) if result.lost_text]:
        lost = _shown(" ".join(results[i].lost_text for i in lossy))
        yield f"{those(lossy)} text that the vocabulary drops or changes: {lost}."
    if failed := [i for i, result in enumerate(results) if result.error]:
        yield f"{those(failed)} no output. {results[failed[0]].error}"


class LineNotices:
    """Names the first few lines with their details, and counts the others for `report`."""

    def __init__(self) -> None:
        self.failures, self.first_failure = 0, ""
        self._lossy = 0
        self._counted = Skipped()

    def add(self, result: Result, place: Place) -> None:
        self.failures += bool(result.error)
        self._lossy += bool(result.lost_text)
        if result.error and self.failures <= _MOST_LISTED:
            self.first_failure = self.first_failure or f"{place}: {result.error}"
            notify(f"{place} gets no output. {result.error}")
        elif result.error:
            self._counted.add("no output either", place)
        if result.lost_text and self._lossy <= _MOST_LISTED:
            notify(f"{place}: the vocabulary drops or changes {_shown(result.lost_text)}.")
        elif result.lost_text:
            self._counted.add("further text that the vocabulary drops or changes", place)
        if result.status in FAULTS:
            self._counted.add(FAULTS[result.status], place)
        if result.truncated:
            self._counted.add("a source that was cut to the model's length", place)

    def report(self) -> None:
        for tally in self._counted.tallies:
            notify(f"{tally.name}: {tally}.")
        self._lossy, self._counted = 0, Skipped()


def _shown(lost_text: str) -> str:
    """`repr` keeps a control character from reaching the terminal."""
    return first_few([repr(run[:20]) for run in dict.fromkeys(lost_text.split(" "))])


def prompt_notices(manifest: Manifest, options: SearchOptions) -> Iterator[str]:
    """Where a model may well answer in another language, or do another task, than is meant."""
    if (tokenizer := manifest.source_tokenizer) is None:
        return
    if manifest.provenance.trimmed and with_prompt(tokenizer, vars(options)) != tokenizer:
        yield (
            "This model was trimmed, and may lack the tokens for another language or prefix than "
            "its own. Read its outputs, or trim the whole model on data of this kind."
        )
