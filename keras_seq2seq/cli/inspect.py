"""Show what is read from data files and what looks wrong in them, or what a model is."""

import argparse
import json
from pathlib import Path

from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import json_line
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime import loading
from keras_seq2seq.runtime.summary import summary_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "In the place of DATA it takes one model, of any kind that `generate` takes."
    arguments.add_data(parser)
    parser.add_argument("--valid", nargs="+", metavar="DATA", help="count its overlap with DATA")
    parser.add_argument(
        "--dump", action="store_true", help='write the pairs as {"source", "target"} JSON lines'
    )
    parser.add_argument("--json", action="store_true", help="write the report as one JSON object")


def run(args: argparse.Namespace) -> None:
    flags = args.valid, *arguments.reading_options(args).values()
    alone = len(args.data) == 1 and not args.dump and all(each is None for each in flags)
    named = [each for each in args.data if loading.is_model(each)]
    if named and alone:
        summary = loading.summarize(named[0])
        print(json.dumps(summary) if args.json else "\n".join(summary_lines(summary)))
    elif files := [each for each in named if not Path(each).is_dir()]:  # a folder may have data too
        raise InputError(f"{files[0]} is a model. Inspect it alone, with no flag but --json.")
    else:
        _inspect_data(args)


def _inspect_data(args: argparse.Namespace) -> None:
    if args.dump and (args.valid or args.json):
        raise InputError("--dump writes the pairs and no report. Leave out --valid and --json.")
    corpus = arguments.read_data(args.data, args)
    if args.dump:
        for source, target in corpus:
            print(json_line({"source": str(source), "target": target}))
        return

    from keras_seq2seq.corpus.inspection import inspect_corpus, report_lines

    valid = arguments.read_data(args.valid, args) if args.valid else None
    report = inspect_corpus(corpus, valid)
    print(json_line(report) if args.json else "\n".join(report_lines(report)))
