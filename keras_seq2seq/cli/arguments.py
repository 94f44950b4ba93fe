"""Arguments that several commands share, and what they stand for."""

import argparse
from collections.abc import Sequence
from typing import Any

from keras_seq2seq.data.pairs import Pair, read_pairs
from keras_seq2seq.data.table import Column
from keras_seq2seq.runtime.options import OPTIONS


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="two aligned text files, or TSV files of pairs"
    )
    column: dict[str, Any] = {"type": _column, "metavar": "COLUMN"}
    parser.add_argument(
        "--source", help="a number from 1, or a header's name (default: 1)", **column
    )
    parser.add_argument(
        "--target", action="append", help="likewise (default: 2); repeat it for several", **column
    )
    parser.add_argument(
        "--delimiter",
        default="\t",
        type=lambda text: text.replace("\\t", "\t"),
        help="what stands between columns (default: a tab)",
    )


def read_data(paths: Sequence[str], args: argparse.Namespace) -> list[Pair]:
    return read_pairs(*paths, source=args.source, target=args.target, delimiter=args.delimiter)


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


def _column(text: str) -> Column:
    return int(text) if text.isdecimal() else text
