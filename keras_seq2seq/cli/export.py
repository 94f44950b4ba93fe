"""Write a SavedModel or an ONNX file that generates by itself."""

import argparse

import keras_seq2seq as ks
from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.cli.models import open_model

_EXPORTERS = {"saved_model": "export_saved_model", "onnx": "export_onnx"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a run folder or a .keras file")
    parser.add_argument("--format", required=True, choices=_EXPORTERS)
    parser.add_argument("--out", required=True, metavar="PATH")
    arguments.add_search_options(parser, "the file's default search options")


def run(args: argparse.Namespace) -> None:
    model = open_model(args.model)
    log(f"Exporting {args.model} and checking the result...")
    getattr(ks, _EXPORTERS[args.format])(model, args.out, **arguments.search_options(args))
    print(args.out)
