"""Filling in a document: each distinct segment is searched once, and each output is checked."""

import re
from collections.abc import Mapping, Sequence

from keras_seq2seq.corpus.places import Place
from keras_seq2seq.documents.document import Document, Untranslatable
from keras_seq2seq.documents.segments import Segment, segments
from keras_seq2seq.runtime.notices import FAULTS
from keras_seq2seq.runtime.results import Result


class Translation:
    """Give `add` a result for each of `sources`, and then `finish`."""

    def __init__(self, document: Document, protect: bool) -> None:
        self._document, self._protect = document, protect
        texts = dict.fromkeys(text for entry in document.entries for text in entry.sources)
        self._segments = {text: segments(text, document.spoken) for text in texts}
        self._results: dict[str, Result] = {}
        self.sources: dict[str, Place] = {}  # with the first place of each
        for entry in document.entries:
            for part in (part for text in entry.sources for part in self._segments[text]):
                if isinstance(part, Segment):
                    self.sources.setdefault(part.source, entry.place)

    def add(self, results: Mapping[str, Result]) -> None:
        self._results |= results

    def finish(self) -> tuple[bytes, int, Sequence[tuple[Place, str]]]:
        """The file, the number of entries that were translated, and why the others were not."""
        edits, failures, done = list(self._document.edits), list(self._document.failures), 0
        for entry in self._document.entries:
            try:
                edits += list(entry.edits([self._translated(text) for text in entry.sources]))
                done += 1
            except Untranslatable as error:
                failures.append((entry.place, str(error)))
        return self._document.write(edits), done, sorted(failures)

    def _translated(self, text: str) -> str:
        return "".join(
            part
            if isinstance(part, str)
            else part.translation(self._output(part.source), self._protect)
            for part in self._segments[text]
        )

    def _output(self, source: str) -> str:
        result = self._results[source]
        if result.error:  # a source that was cut would lose text, so `translate` has no such flag
            raise Untranslatable(re.sub(r", or let .* --truncate it", "", result.error))
        if result.status in FAULTS:
            raise Untranslatable(f"It has {FAULTS[result.status]}.")
        return result.hypotheses[0].text or ""
