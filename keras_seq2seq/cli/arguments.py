"""The arguments that name a model and say how to search with it."""

import argparse
from typing import Any

from keras_seq2seq.runtime.options import OPTIONS


def add_search_options(parser: argparse.ArgumentParser, title: str = "search options") -> None:
    group = parser.add_argument_group(title)
    for option in OPTIONS:
        group.add_argument(
            "--" + option.name.replace("_", "-"),
            type=int if option.type is int else float,
            metavar="N",
            help=f"{option.metadata['help']} (default: the file's own, else {option.default})",
        )


def search_options(args: argparse.Namespace) -> dict[str, Any]:
    return {option.name: getattr(args, option.name) for option in OPTIONS}


def add_generating_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a run folder, a .keras file, an ONNX file or a SavedModel"
    )
    parser.add_argument(
        "--batch-size", type=int, default=32, metavar="N", help="sources at once (default: 32)"
    )
    add_search_options(parser)
