"""The command line. A command imports Keras only once it needs it."""

import argparse
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from keras_seq2seq.cli import (
    compare,
    demo,
    evaluate,
    export,
    generate,
    importing,
    inspect,
    plot,
    score,
    serve,
    train,
    translate,
    trim,
)
from keras_seq2seq.cli.console import guarded_streams
from keras_seq2seq.cli.termination import Terminated, naming_full_disk, raising_on_signals
from keras_seq2seq.errors import ExportError, InputError, Notice, missing_part
from keras_seq2seq.version import __version__

_COMMANDS = {
    "demo": demo,
    "inspect": inspect,
    "train": train,
    "import": importing,
    "trim": trim,
    "generate": generate,
    "translate": translate,
    "score": score,
    "evaluate": evaluate,
    "compare": compare,
    "export": export,
    "serve": serve,
    "plot": plot,
}


def main(argv: Sequence[str] | None = None) -> int:
    """Returns the exit status: 2 for a user's mistake, 1 for an export that failed its check."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    has_stdout = sys.stdout is not None
    with guarded_streams():
        return _run(argv, has_stdout)


def _run(argv: Sequence[str] | None, has_stdout: bool) -> int:
    try:
        try:
            args = _parser().parse_args(argv)
            out = getattr(args, "out", None)
            if not has_stdout and out is None:
                print("keras-seq2seq: error: stdout is closed.", file=sys.stderr)
                return 141
            with warnings.catch_warnings(), raising_on_signals(), naming_full_disk(out):
                warnings.simplefilter("always", Notice)
                warnings.showwarning = _show_warning
                _COMMANDS[args.command].run(args)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        return 141
    except KeyboardInterrupt:
        print("keras-seq2seq: interrupted.", file=sys.stderr)
        return 130
    except Terminated as terminated:
        print(f"keras-seq2seq: stopped by {terminated.name}.", file=sys.stderr)
        return terminated.status
    except ModuleNotFoundError as error:
        cause = missing_part(f"This use of {args.command}", error)
        print(f"keras-seq2seq: error: {cause}", file=sys.stderr)
        return 2
    except (InputError, OSError, ExportError) as error:
        filename = getattr(error, "filename", None)
        cause = f"{filename}: {getattr(error, 'strerror', '')}." if filename else str(error)
        print(f"keras-seq2seq: error: {cause}", file=sys.stderr)
        return 1 if isinstance(error, ExportError) else 2
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="keras-seq2seq",
        description="Train an encoder-decoder, and export one file that generates by itself.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, parser_class=_CommandParser)
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(
                name, help=module.__doc__, description=module.__doc__, allow_abbrev=False
            )
        )
    return parser


class _CommandParser(argparse.ArgumentParser):
    """Lets flags stand between positional arguments, as in `generate MODEL --jsonl FILE`."""

    _inside = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._inside:  # the intermixed parser calls back here
            return super().parse_known_args(args, namespace)
        self._inside = True
        return self.parse_known_intermixed_args(args, namespace)


def _show_warning(
    message: Warning | str, category: type[Warning], *where: Any, **more: Any
) -> None:
    label = "notice" if category is Notice else "warning"
    print(f"{label}: {message}", file=sys.stderr)
