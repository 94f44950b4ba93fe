"""Make a model smaller: keep only the tokens that DATA needs."""

import argparse

from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.runtime.loading import open_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a .keras file or a run folder")
    arguments.add_data(parser)
    parser.add_argument("--out", required=True, metavar="MODEL", help="a .keras file, or a folder")


def run(args: argparse.Namespace) -> None:
    out = arguments.model_file(args.out, args.model, *args.data)
    pairs = arguments.read_data(args.data, args)
    model = open_model(args.model, searches=False)
    from keras_seq2seq.models.interface import settings_of

    trimmed = model.trimmed(pairs)
    trimmed.save(out)
    before, after = (settings_of(each).sizes["parameters"] for each in (model, trimmed))
    log(settings_of(trimmed).provenance.lines()[-1])
    log(
        f"That leaves {after:,} of {before:,} parameters, {1 - after / before:.0%} fewer, in a "
        f"file of {out.stat().st_size / 1e6:,.1f} MB."
    )
    print(out)
