"""Write how likely a model finds each pair's target, for filtering a corpus."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from keras_seq2seq.cli import arguments, data_arguments
from keras_seq2seq.cli.streaming import Window, json_line, progress_bar
from keras_seq2seq.corpus.pairs import Corpus, Place, Skipped
from keras_seq2seq.errors import notify
from keras_seq2seq.runtime.generators.base import Generator, SourceError
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.text.coverage import Coverage
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

_MOST_EXAMPLES = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_any_model(parser)
    data_arguments.add_data(parser)
    parser.add_argument(
        "--length-penalty",
        type=float,
        default=1.0,
        metavar="N",
        help="1 gives the mean log-probability of a token (the default), and 0 their sum",
    )
    arguments.add_option(parser, "max_memory")
    arguments.add_framing(parser)
    parser.add_argument(
        "--jsonl", action="store_true", help="write each score with its pair and place"
    )


class _Line(NamedTuple):
    source: str
    target: str
    place: Place
    flaw: str | None  # why it is no pair


def run(args: argparse.Namespace) -> None:
    pairs = data_arguments.read_data(args.data, args)
    if len(pairs.skipped):
        notify(f"A skipped row keeps its line, with a score of {NO_SCORE:g}.")
    generator = open_generator(args.model, args.workers)
    scorer = _Scorer(
        generator,
        length_penalty=args.length_penalty,
        batch_size=args.batch_size,
        max_memory=args.max_memory,
        **arguments.framing(args),
    )
    losses = _Losses(generator.manifest.text_tokenizer())

    def answer(lines: list[_Line]) -> None:
        for line, score in zip(lines, scorer.scores(lines, bar.update), strict=True):
            source, target, place, _ = line
            record = {"source": source, "target": target, "score": score}
            record |= {"file": place.name, "line": place.number, "lost_text": ""}
            if score == NO_SCORE:
                record["error"] = scorer.why_not(line)
            else:
                record["lost_text"] = losses.add(source, target, place)
            print(json_line(record) if args.jsonl else score)

    with progress_bar(len(pairs)) as bar:
        Window(answer, 64 * args.batch_size).feed(_lines(pairs, len(args.target or [None])))
    losses.report()
    scorer.report()


def _lines(pairs: Corpus, targets: int) -> Iterator[_Line]:
    """One for each target of each row, whatever the row holds."""
    for cells, place in pairs.rows():
        if isinstance(cells, str):
            yield from [_Line("", "", place, cells)] * targets
            continue
        source = cells[0]
        for target in cells[1:] or [""] * targets:
            empty = "source" if not source.strip() else "target" if not target.strip() else None
            yield _Line(source, target, place, empty and f"an empty {empty}")


class _Scorer:
    """One pair that the model cannot take must not end a pass over a corpus."""

    def __init__(self, generator: Generator, **options: Any) -> None:
        self._generator, self._options = generator, options
        self._unscored, self._first_cause = Skipped(), ""

    def scores(self, lines: list[_Line], progress: Callable[[float], object]) -> list[float]:
        pairs = [line[:2] for line in lines if not line.flaw]
        self._generator.keeps_going = True
        found = iter(self._generator.score(pairs, progress=progress, **self._options))
        return [NO_SCORE if line.flaw else next(found) for line in lines]

    def why_not(self, line: _Line) -> str:
        """Why it got no score."""
        if line.flaw:
            return f"A row with {line.flaw}."
        cause = "The model rules its target out."
        self._generator.keeps_going = False
        try:
            self._generator.score([line[:2]], **self._options)
        except SourceError as error:
            cause = error.cause
        self._unscored.add("a side that the model cannot take", line.place)
        self._first_cause = self._first_cause or f"{line.place}: {cause}"
        return cause

    def report(self) -> None:
        self._unscored.report(f"gave {NO_SCORE:g} to")
        if self._first_cause:
            notify(self._first_cause)


class _Losses:
    """Notes the text that a score leaves out of account."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._sides = Coverage(sides_of(tokenizer).source), Coverage(sides_of(tokenizer).target)
        self._places = Skipped()
        self._examples: dict[str, None] = {}

    def add(self, source: str, target: str, place: Place) -> str:
        lost = map(Coverage.lost_text, self._sides, (source, target))
        if text := " ".join(filter(None, lost)):
            self._places.add("text that the vocabulary drops or changes", place)
            if len(self._examples) < _MOST_EXAMPLES:
                self._examples |= dict.fromkeys(repr(run[:20]) for run in text.split(" "))
        return text

    def report(self) -> None:
        self._places.report("scored")
        if self._examples:
            examples = ", ".join(list(self._examples)[:_MOST_EXAMPLES])
            notify(f"Such text includes {examples}. --jsonl gives each pair's lost_text.")
