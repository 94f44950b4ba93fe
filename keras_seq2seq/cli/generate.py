"""Write a line of output for each line of input."""

import argparse
import json
import sys
from collections.abc import Iterator

from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.models import open_generator, search_with_bar
from keras_seq2seq.data.lines import decode_lines, read_lines
from keras_seq2seq.errors import InputError, first_few, notify
from keras_seq2seq.runtime.generator import Result, SourceError
from keras_seq2seq.runtime.options import Status


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_generating_model(parser)
    parser.add_argument("file", nargs="?", metavar="FILE", help="UTF-8 text (default: stdin)")
    parser.add_argument(
        "--jsonl", action="store_true", help="write text, score and status as JSON lines"
    )


def run(args: argparse.Namespace) -> None:
    name = "stdin" if args.file in (None, "-") else args.file
    chunks = _stdin_chunks() if args.file in (None, "-") else iter([read_lines(args.file)])
    generator = open_generator(args.model)
    options = arguments.search_options(args)
    several = generator.manifest.options(options).n_best > 1
    if several and not args.jsonl:
        raise InputError("Several outputs do not fit on one line. Add --jsonl, or --n-best 1.")

    first_line = 1
    for lines in chunks:
        try:
            results = search_with_bar(generator, lines, batch_size=args.batch_size, **options)
        except SourceError as error:
            raise InputError(f"{name}, line {first_line + error.index}: {error.cause}") from None
        for result in results:
            print(_json_line(result, several) if args.jsonl else _text_line(result))
        sys.stdout.flush()
        cut = [n for n, r in enumerate(results, first_line) if r.status == Status.HIT_LENGTH_LIMIT]
        if cut:
            notify(
                f"The output of line {first_few(cut)} hit the length limit. --max-length raises it."
            )
        first_line += len(lines)


def _stdin_chunks() -> Iterator[list[str]]:
    """A person typing gets an answer to each line; a pipe is read whole, to batch it."""
    lines = decode_lines(sys.stdin.buffer, "stdin")
    if sys.stdin.isatty():
        yield from ([line] for line in lines)
    else:
        yield list(lines)


def _text_line(result: Result) -> str:
    """A line break inside an output would shift every later line. `--jsonl` keeps it."""
    return " ".join((result.hypotheses[0].text or "").splitlines())


def _json_line(result: Result, several: bool) -> str:
    outputs = [{"text": each.text, "score": each.score} for each in result.hypotheses]
    record = {
        **outputs[0],
        "status": int(result.status),
        **({"n_best": outputs} if several else {}),
    }
    return json.dumps(record, ensure_ascii=False)
