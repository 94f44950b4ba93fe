"""Write a file that generates by itself, such as a SavedModel or an ONNX file."""

import argparse

from keras_seq2seq.atomic import check_writable, output_file
from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.errors import InputError
from keras_seq2seq.exporting.formats import FORMATS, format_of
from keras_seq2seq.runtime.loading import open_model

_FLAGS = {name: flag for each in FORMATS.values() for name, flag in each.flags.items()}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder, .keras file or checkpoint")
    parser.add_argument(
        "--out",
        required=True,
        metavar="PATH",
        help="FILE.onnx, FILE.tflite, or a SavedModel's folder",
    )
    parser.add_argument("--format", choices=FORMATS, help="default: as the name of PATH says")
    for name, flag in _FLAGS.items():
        rest = {key: value for key, value in flag.items() if key != "flag"}
        parser.add_argument(_spelt(name), dest=name, default=None, **rest)
    arguments.add_search_options(parser, "the file's default search options")


def run(args: argparse.Namespace) -> None:
    chosen = FORMATS[args.format] if args.format else format_of(args.out)
    given = {name: getattr(args, name) for name in _FLAGS if getattr(args, name) is not None}
    for name in given:
        if name not in chosen.flags:
            others = " or ".join(each.name for each in FORMATS.values() if name in each.flags)
            raise InputError(f"{_spelt(name)} is for --format {others}.")
    if chosen.suffix:
        output_file("--out", args.out, [args.model, args.glossary], [chosen.suffix])
    else:  # the format knows which folders it may replace
        check_writable(args.out)
    model = open_model(args.model)
    log(f"Exporting {args.model} and checking the result, which can take minutes...")
    print(chosen.export(model, args.out, **given, **arguments.search_options(args)))


def _spelt(name: str) -> str:
    return _FLAGS[name].get("flag", arguments.flag(name))
