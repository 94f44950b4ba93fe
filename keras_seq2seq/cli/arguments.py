"""The arguments that commands share: a model and its search, and data and how to read it."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from keras_seq2seq.atomic import local_path, output_file
from keras_seq2seq.corpus.formats import FORMATS
from keras_seq2seq.corpus.pairs import Corpus, read_pairs
from keras_seq2seq.corpus.reading import QUOTES, Column
from keras_seq2seq.errors import InputError
from keras_seq2seq.file_names import EXPORT_SUFFIXES, MODEL_FILE
from keras_seq2seq.runtime.options import OPTIONS, Choice, Number, Switch, Text, options_of_kind
from keras_seq2seq.runtime.prompts import PROMPT

_ANY_MODEL = "a run folder, a .keras file, an export, or a checkpoint's folder or name on the Hub"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def given_prompt(args: argparse.Namespace) -> dict[str, Any]:
    """The languages and the prefix, where they are given."""
    return {name: value for name, value in values(args, *PROMPT).items() if value is not None}


def values(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names}


def add_options(parser: Any, *names: str) -> None:
    """A flag for each of those search options, as suits its kind."""
    for name in names:
        option, how = OPTIONS[name], dict[str, Any](action=argparse.BooleanOptionalAction)
        help = option.help.replace("%", "%%")  # argparse formats it
        if isinstance(option, Number):
            how = dict(type=type(option.default), metavar="N")
            help += f" (default: the model's own, else {option.default})"
        elif isinstance(option, Choice):
            how = dict(choices=option.choices)
        elif isinstance(option, Text):
            how = dict(metavar=option.metavar)
        parser.add_argument(flag(name), help=help, **how)


def add_search_options(parser: argparse.ArgumentParser, title: str = "search options") -> None:
    group = parser.add_argument_group(title)
    for kind in (Number, Choice, Switch, Text):
        add_options(group, *options_of_kind(kind))
    group.add_argument(
        "--suppress-token",
        dest="suppress_tokens",
        action="append",
        metavar="TOKEN",
        help="never generate it; repeat the flag for several",
    )
    group.add_argument(
        "--glossary", metavar="FILE", help="any file of pairs: source terms and their target terms"
    )


def search_options(args: argparse.Namespace) -> dict[str, Any]:
    return values(args, *OPTIONS)


def add_any_model(
    parser: argparse.ArgumentParser,
    help: str = _ANY_MODEL,
    workers: int | None = None,
    batches_of: str = "sources",
) -> None:
    parser.add_argument("model", metavar="MODEL", help=help)
    parser.add_argument(
        "--batch-size",
        type=int,
        default=32,
        metavar="N",
        help=f"{batches_of} at once (default: 32)",
    )
    parser.add_argument(
        "--workers",
        type=int,
        default=workers,
        metavar="N",
        help=f"batches at once (default: {workers or 'one for each core that has work'})",
    )


def add_generating_model(parser: argparse.ArgumentParser, help: str = _ANY_MODEL) -> None:
    add_any_model(parser, help)
    parser.add_argument(
        "--truncate", action="store_true", help="cut a source that is too long, with a notice"
    )
    add_search_options(parser)


def add_revision(parser: Any) -> None:
    parser.add_argument("--revision", help="a branch, tag or commit on the Hugging Face Hub")


def model_file(out: str, *inputs: str | None) -> Path:
    """Where `--out` puts a model: in that .keras file, or in that folder."""
    path = local_path(out)
    if path.suffix.lower() in EXPORT_SUFFIXES or (path / "saved_model.pb").exists():
        raise InputError(f"{out} names an export. This writes a .keras file, which you can export.")
    path = path if path.suffix == ".keras" else path / MODEL_FILE
    return output_file("--out", path, inputs, [".keras"])


def column(text: str) -> Column:
    return int(text) if text.isdecimal() else text


def _header(text: str) -> bool | int:
    if text not in ("yes", "no") and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected yes, no or a line number; got {text!r}")
    return int(text) if text.isdecimal() else text == "yes"


_READING: dict[str, dict[str, Any]] = {
    "source": dict(
        type=column,
        metavar="COLUMN",
        help="a column's name or number from 1, or a language (default: the file's own, else 1)",
    ),
    "target": dict(
        action="append",
        type=column,
        metavar="COLUMN",
        help="likewise (default: the file's own, else 2); repeat it for several",
    ),
    "delimiter": dict(
        type=lambda text: text.replace("\\t", "\t"),
        help="what stands between columns (default: a tab; in CSV, the one that fits)",
    ),
    "encoding": dict(
        metavar="NAME", help="such as cp1252 or gb18030 (default: the file's own, else UTF-8)"
    ),
    "header": dict(
        type=_header,
        metavar="yes|no|LINE",
        help="whether a table has a header, or on which line (default: known by its names)",
    ),
    "quotes": dict(
        choices=QUOTES,
        help="whether quotes enclose cells as in CSV, or are text (default: as the file shows)",
    ),
    "sheet": dict(metavar="NAME", help="a workbook's sheet, by name or number from 1"),
    "format": dict(choices=list(FORMATS), help="the files' format (default: by their suffix)"),
}


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="aligned text files, or files or folders of pairs"
    )
    add_reading_flags(parser)


def add_reading_flags(parser: argparse.ArgumentParser, **changed: dict[str, Any] | None) -> None:
    """A command may describe a flag in its own way, or leave it out with None."""
    group = parser.add_argument_group("reading files")
    for name, how in (_READING | changed).items():
        if how:
            group.add_argument(flag(name), **how)


def reading_options(args: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in _READING if name in args}


def read_data(paths: Sequence[str], args: argparse.Namespace) -> Corpus:
    return read_pairs(*paths, **reading_options(args))
