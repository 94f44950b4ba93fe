"""Join models that share a tokenizer into one, which averages their probabilities."""

import argparse

from keras_seq2seq.backend.choice import choose_backend, start_keras
from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import log


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "models", nargs="+", metavar="MODEL", help="two or more .keras files or run folders"
    )
    parser.add_argument("--out", required=True, metavar="MODEL", help="a .keras file, or a folder")


def run(args: argparse.Namespace) -> None:
    out = arguments.model_file(args.out, *args.models)
    start_keras(choose_backend())
    from keras_seq2seq.models.ensembling import ensemble
    from keras_seq2seq.models.interface import settings_of

    joined = ensemble(*args.models)
    joined.save(out)
    parameters, size = settings_of(joined).sizes["parameters"], out.stat().st_size / 1e6
    log(f"The ensemble has {parameters:,} parameters, in a file of {size:,.1f} MB.")
    print(out)
