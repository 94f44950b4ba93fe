"""The arguments that name a model, say how to search with it, and where to write one."""

import argparse
from pathlib import Path
from typing import Any

from keras_seq2seq.atomic import local_path, output_file
from keras_seq2seq.errors import InputError
from keras_seq2seq.file_names import EXPORT_SUFFIXES, MODEL_FILE
from keras_seq2seq.runtime.options import (
    OPTIONS,
    Choice,
    Number,
    Option,
    Switch,
    Text,
    options_of_kind,
)

_ANY_MODEL = "a run folder, a .keras file, an export, or a checkpoint's folder or name on the Hub"


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def values(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names}


def _help(option: Option) -> str:
    return option.help.replace("%", "%%")  # argparse formats it


def add_option(parser: Any, name: str) -> None:
    option = OPTIONS[name]
    parser.add_argument(
        flag(name),
        type=type(option.default),
        metavar="N",
        help=f"{_help(option)} (default: the model's own, else {option.default})",
    )


def add_choice(parser: Any, name: str) -> None:
    option = options_of_kind(Choice)[name]
    parser.add_argument(flag(name), choices=option.choices, help=_help(option))


def add_search_options(parser: argparse.ArgumentParser, title: str = "search options") -> None:
    group = parser.add_argument_group(title)
    for name in options_of_kind(Number):
        add_option(group, name)
    for name in options_of_kind(Choice):
        add_choice(group, name)
    for name, switch in options_of_kind(Switch).items():
        group.add_argument(flag(name), action=argparse.BooleanOptionalAction, help=_help(switch))
    add_framing(group)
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
    parser: argparse.ArgumentParser, help: str = _ANY_MODEL, workers: int | None = None
) -> None:
    parser.add_argument("model", metavar="MODEL", help=help)
    parser.add_argument(
        "--batch-size", type=int, default=32, metavar="N", help="sources at once (default: 32)"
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


def add_framing(parser: Any) -> None:
    for name, option in options_of_kind(Text).items():
        parser.add_argument(flag(name), metavar=option.metavar, help=_help(option))


def framing(args: argparse.Namespace) -> dict[str, Any]:
    """The languages and the prefix, where they are given."""
    return {x: getattr(args, x) for x in options_of_kind(Text) if getattr(args, x) is not None}


def model_file(out: str, *inputs: str | None) -> Path:
    """Where `--out` puts a model: in that .keras file, or in that folder."""
    path = local_path(out)
    if path.suffix.lower() in EXPORT_SUFFIXES or (path / "saved_model.pb").exists():
        raise InputError(f"{out} names an export. This writes a .keras file, which you can export.")
    path = path if path.suffix == ".keras" else path / MODEL_FILE
    return output_file("--out", path, inputs, [".keras"])
