"""The command line. A command imports Keras only once it needs it."""

import argparse
import importlib
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from keras_seq2seq.cli.console import guarded_streams, log
from keras_seq2seq.cli.termination import Terminated, naming_full_disk, raising_on_signals
from keras_seq2seq.errors import ExportError, InputError, Notice, missing_part
from keras_seq2seq.version import __version__

# Each has a module with `add_arguments` and `run`, whose docstring is its help.
_NAMES = (
    "demo inspect train import trim ensemble distill generate translate transcribe score evaluate "
    "compare export serve plot"
)
_COMMANDS = {
    name: importlib.import_module(f"{__name__}.{'importing' if name == 'import' else name}")
    for name in _NAMES.split()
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
                return _stop("error: stdout is closed.", 141)
            with warnings.catch_warnings(), raising_on_signals(), naming_full_disk(out):
                warnings.simplefilter("always", Notice)
                warnings.showwarning = _show_warning
                _COMMANDS[args.command].run(args)
        finally:
            sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`
        return 141
    except KeyboardInterrupt:
        return _stop("interrupted.", 130)
    except Terminated as terminated:
        return _stop(f"stopped by {terminated.name}.", terminated.status)
    except ModuleNotFoundError as error:
        return _stop("error: " + missing_part(f"This use of {args.command}", error), 2)
    except (InputError, OSError, ExportError) as error:
        filename = getattr(error, "filename", None)
        cause = f"{filename}: {getattr(error, 'strerror', '')}." if filename else str(error)
        return _stop(f"error: {cause}", 1 if isinstance(error, ExportError) else 2)
    return 0


def _stop(message: str, status: int) -> int:
    log(f"keras-seq2seq: {message}")
    return status


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="keras-seq2seq",
        description="Train an encoder-decoder, and export one file that generates by itself.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, parser_class=_CommandParser)
    for name, module in _COMMANDS.items():
        help = module.__doc__
        module.add_arguments(
            commands.add_parser(name, help=help, description=help, allow_abbrev=False)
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


def _show_warning(message: Warning | str, category: type, *where: Any, **more: Any) -> None:
    log(f"{'notice' if category is Notice else 'warning'}: {message}")
