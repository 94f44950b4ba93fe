"""Write a line of output for each line or row of input."""

import argparse
import sys
from collections.abc import Callable, Iterator
from itertools import repeat, zip_longest
from typing import Any

from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import Window, json_line, progress_bar, stdin_chunks
from keras_seq2seq.corpus.files import decode_lines
from keras_seq2seq.corpus.pairs import Place, read_sources
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.notices import LineNotices
from keras_seq2seq.runtime.results import Hypothesis, Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_generating_model(parser)
    parser.add_argument(
        "file", nargs="?", metavar="FILE", help="text, or any file of pairs (default: stdin)"
    )
    arguments.add_reading_flags(parser, target=None)
    parser.add_argument(
        "--prefixes", metavar="FILE", help="for each source, a line with which its output starts"
    )
    parser.add_argument(
        "--jsonl", action="store_true", help="write text, scores and status as JSON lines"
    )


def run(args: argparse.Namespace) -> None:
    def catch_up() -> None:
        """Whoever writes to stdin may be waiting for these answers."""
        window.flush()
        notices.report()

    from_stdin = args.file in (None, "-")
    unreadable: dict[Place, str] = {}
    reading = arguments.reading_options(args)
    lines = (
        _stdin(reading, catch_up) if from_stdin else read_sources(args.file, unreadable, **reading)
    )
    generator = open_generator(args.model, args.workers)
    options = generator.manifest.options(arguments.search_options(args))
    if options.n_best > 1 and not args.jsonl:
        raise InputError("Several outputs do not fit on one line. Add --jsonl, or --n-best 1.")

    given: dict[str, Any] = vars(options) | {"glossary": options.glossary or {}}  # read only once
    notices, done = LineNotices(), 0

    def answer(rows: list[tuple[str, str | None, Place]]) -> None:
        nonlocal done
        sources, prefixes, places = zip(*rows, strict=True)
        results = generator.results(
            sources,
            prefixes=prefixes,
            truncate=args.truncate,
            batch_size=args.batch_size,
            progress=bar.update,
            first_index=done,
            **given,
        )
        done += len(rows)
        for result, place in zip(results, places, strict=True):
            if place in unreadable:
                result = Result.failed(unreadable.pop(place))
            print(_json_line(result, options.n_best > 1) if args.jsonl else _text_line(result))
            notices.add(result, place)

    window = Window(answer, 64 * args.batch_size)
    typed = from_stdin and sys.stdin.isatty()
    with progress_bar(hidden=typed or sys.stdout.isatty()) as bar:
        window.feed(_with_prefixes(lines, args.prefixes))
    notices.report()
    if notices.failures:
        raise InputError(
            f"{notices.failures:,} of {done:,} rows got an empty output. The first is "
            f"{notices.first_failure}"
        )


def _stdin(given: dict[str, Any], on_wait: Callable[[], None]) -> Iterator[tuple[str, Place]]:
    if odd := [name for name, value in given.items() if value is not None and name != "encoding"]:
        raise InputError(f"--{odd[0]} needs a FILE. Standard input is read as lines of text.")
    lines = decode_lines(stdin_chunks(on_wait), "stdin", given["encoding"])
    return ((line, Place("stdin", "line", number)) for number, line in enumerate(lines, start=1))


def _with_prefixes(
    sources: Iterator[tuple[str, Place]], path: str | None
) -> Iterator[tuple[str, str | None, Place]]:
    prefixes = read_sources(path, format="text") if path else repeat((None, None))
    for source, prefix in (zip_longest if path else zip)(sources, prefixes):
        if source is None or prefix is None:
            raise InputError(f"{path} needs one line for each source. It may be an empty one.")
        yield source[0], prefix[0], source[1]


def _text_line(result: Result) -> str:
    """A line break inside an output would shift every later line. `--jsonl` keeps it."""
    return " ".join((result.hypotheses[0].text or "").splitlines())


def _json_line(result: Result, several: bool) -> str:
    def described(each: Hypothesis) -> dict[str, object]:
        return {"text": each.text, "score": each.score, "token_scores": each.token_scores}

    record = described(result.hypotheses[0]) | {"status": int(result.status)}
    record["lost_text"] = result.lost_text
    record |= {"truncated": result.truncated, "shortened": result.shortened}
    if result.error:
        record["error"] = result.error
    if several:
        record["n_best"] = list(map(described, result.hypotheses))
    return json_line(record)
