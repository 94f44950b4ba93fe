"""Answer HTTP requests with a model, also in the ways of TF Serving and OpenAI."""

import argparse
import os
import re
from pathlib import Path

from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.errors import InputError, check_positive, notify
from keras_seq2seq.runtime.loading import open_generator

_KEY_VARIABLE = "KERAS_SEQ2SEQ_API_KEY"
_DEFAULT_NAMES = ("model", "seq2seq")  # the clients in export/serving ask for the second


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_any_model(parser, workers=1)
    parser.add_argument(
        "--host", default="127.0.0.1", help="0.0.0.0 lets other computers in (default: 127.0.0.1)"
    )
    parser.add_argument(
        "--port", type=int, default=8501, metavar="N", help="0 picks a free one (default: 8501)"
    )
    parser.add_argument("--name", help="the model's name in TF Serving's paths (default: model)")
    parser.add_argument(
        "--api-key",
        metavar="KEY",
        help=f"what clients must send; other users can see a flag, so prefer ${_KEY_VARIABLE}",
    )
    parser.add_argument(
        "--max-queue",
        type=int,
        default=128,
        metavar="N",
        help="requests that may be unanswered at once; further ones get a 503 (default: 128)",
    )
    arguments.add_search_options(parser, "search options, for requests that leave them out")


def run(args: argparse.Namespace) -> None:
    try:
        from keras_seq2seq.serving import admission, app, server, service, speech
    except ModuleNotFoundError as error:
        raise InputError(
            f"serve needs {error.name}, which is not installed. Install keras-seq2seq[serve]."
        ) from None

    check_positive(**{"--batch-size": args.batch_size, "--max-queue": args.max_queue})
    api_key, names = _api_key(args), _names(args)
    with server.listen(args.host, args.port) as listener:  # before the model's seconds of loading
        on_loopback = admission.is_loopback(listener.getsockname()[0])
        generator = open_generator(args.model, args.workers, speech=None)
        kind = speech.SpeechService if generator.manifest.transcribes else service.Service
        options = arguments.search_options(args)
        application = app.make_app(
            kind(generator, options, args.batch_size, args.workers),
            title=args.name or Path(args.model).absolute().name,
            names=names,
            version=_version(args.model),
            max_queue=args.max_queue,
            api_key=api_key,
            on_loopback=on_loopback,
        )
        if not (on_loopback or api_key):
            notify(f"Anyone who can reach this port can use the model. Set {_KEY_VARIABLE}.")
        running = server.make_server(application)
        with server.draining_on_signals(running):
            log(f"Serving {args.model} at {server.url_of(listener)}")
            running.run([listener])


def _api_key(args: argparse.Namespace) -> str | None:
    """An empty one is an error, or a secret that failed to load would open the server to all."""
    key = os.environ.get(_KEY_VARIABLE) if args.api_key is None else args.api_key
    if key is not None and not re.fullmatch("[!-~]+", key := key.strip()):
        origin = _KEY_VARIABLE if args.api_key is None else "--api-key"
        raise InputError(f"{origin} must be printable ASCII without spaces, and not empty.")
    return key


def _names(args: argparse.Namespace) -> tuple[str, ...]:
    if args.name is None:
        return _DEFAULT_NAMES
    if not re.fullmatch(r"\w[\w.-]*", args.name, re.ASCII):
        raise InputError(f"--name may have letters, digits, _, . and -; got {args.name!r}.")
    return (args.name,)


def _version(model: str) -> str:
    """As in TF Serving, it is the number of a SavedModel's folder."""
    return str(int(name)) if (name := Path(model).name).isdecimal() else "1"
