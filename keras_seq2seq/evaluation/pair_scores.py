"""How likely a model finds each pair of a corpus, with a record for every row."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from keras_seq2seq.corpus.pairs import Corpus, Place, Skipped
from keras_seq2seq.errors import notify
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.jobs import score_job
from keras_seq2seq.runtime.options import NO_SCORE, Task
from keras_seq2seq.runtime.prompts import PROMPT
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.text.coverage import Coverage
from keras_seq2seq.text.tokenizer import sides_of

_MOST_EXAMPLES = 10
_UNTRANSLATED = "a target that only repeats its source"


class Line(NamedTuple):
    source: str
    target: str
    place: Place
    flaw: str | None  # why it gets no score


class PairScorer:
    """One pair that the model cannot take must not end a pass over a corpus."""

    def __init__(self, generator: Generator, task: str | None, **options: Any) -> None:
        self._generator, self._options = generator, options
        framing = {name: options[name] for name in PROMPT if name in options}
        self._translates = (
            generator.manifest.options(framing | {"task": task}).task == Task.TRANSLATE
        )
        self._sides = [Coverage(x) for x in sides_of(generator.manifest.text_tokenizer()).both]
        self._unscored, self._lossy, self._first_cause = Skipped(), Skipped(), ""
        self._lost: dict[str, None] = {}

    def lines(self, pairs: Corpus, targets: int) -> Iterator[Line]:
        """One for each target of each row, whatever the row holds."""
        for cells, place in pairs.rows():
            if isinstance(cells, str):
                yield from [Line("", "", place, cells)] * targets
            else:
                for target in cells[1:] or [""] * targets:
                    yield Line(cells[0], target, place, self._flaw(cells[0], target))

    def records(
        self, lines: Sequence[Line], progress: Callable[[float], object]
    ) -> Iterator[dict[str, Any]]:
        pairs = [line[:2] for line in lines if not line.flaw]
        job = score_job(self._generator.manifest, pairs, progress=progress, **self._options)
        results = iter(self._generator.finish(job))
        for line in lines:
            result = Result.failed(f"A row with {line.flaw}.") if line.flaw else next(results)
            score = result.hypotheses[0].score
            record = {"source": line.source, "target": line.target, "score": score}
            record |= {"file": line.place.name, "line": line.place.number, "lost_text": ""}
            record["untranslated"] = line.flaw == _UNTRANSLATED
            if score == NO_SCORE:
                yield record | {"error": self._noted(line, result.error)}
            else:
                yield record | {"lost_text": self._lost_text(line)}

    def report(self) -> None:
        self._lossy.report("scored")
        if self._lost:
            examples = ", ".join(list(self._lost)[:_MOST_EXAMPLES])
            notify(f"Such text includes {examples}. --jsonl gives each pair's lost_text.")
        self._unscored.report(f"gave {NO_SCORE:g} to")
        if self._first_cause:
            notify(self._first_cause)

    def _flaw(self, source: str, target: str) -> str | None:
        """A translator finds a copy likelier than any translation, so a filter would keep it."""
        if not (source.strip() and target.strip()):
            return "an empty target" if source.strip() else "an empty source"
        # Case and punctuation count, since a model may be there to restore them.
        copied = source.split() == target.split() and any(map(str.isalpha, source))
        return _UNTRANSLATED if copied and self._translates else None

    def _noted(self, line: Line, cause: str | None) -> str:
        cause = cause or "The model rules its target out."
        if line.flaw == _UNTRANSLATED:  # the reader has reported the others
            self._unscored.add(line.flaw, line.place)
        elif not line.flaw:
            self._unscored.add("a side that the model cannot take", line.place)
            self._first_cause = self._first_cause or f"{line.place}: {cause}"
        return cause

    def _lost_text(self, line: Line) -> str:
        """What its score leaves out of account."""
        if text := " ".join(filter(None, map(Coverage.lost_text, self._sides, line[:2]))):
            self._lossy.add("text that the vocabulary drops or changes", line.place)
            if len(self._lost) < _MOST_EXAMPLES:
                self._lost |= dict.fromkeys(repr(run[:20]) for run in text.split(" "))
        return text
