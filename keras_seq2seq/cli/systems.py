"""What `evaluate` and `compare` share: the outputs of a model or a file, and their scores."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from keras_seq2seq.cli import arguments, data_arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.cli.streaming import naming_places, progress_bar
from keras_seq2seq.errors import InputError, check_choice, notify
from keras_seq2seq.evaluation.scores import SCORES, score_name
from keras_seq2seq.runtime.hub import is_on_hub, may_name_checkpoint
from keras_seq2seq.runtime.loading import is_model, open_generator
from keras_seq2seq.runtime.metadata import is_litert
from keras_seq2seq.runtime.notices import LineNotices
from keras_seq2seq.text.tokenizer import sides_of

if TYPE_CHECKING:  # these import sacreBLEU, without which other commands work
    from keras_seq2seq.evaluation.examples import Example
    from keras_seq2seq.evaluation.system import System

MODEL_HELP = "a run folder, a .keras file, an export or a file of outputs"

_ALWAYS = ("bleu", "chrf", "exact_match")
_ONNX_START = b"\x08"  # the tag of its first field. No text starts with a backspace.


def add_scoring(parser: argparse.ArgumentParser) -> None:
    data_arguments.add_data(parser)
    parser.add_argument("--json", action="store_true", help="write one JSON object")
    parser.add_argument(
        "--metrics",
        nargs="+",
        default=[],
        metavar="NAME",
        help="besides bleu, chrf and exact_match, any of rouge, word_error_rate (outputs with any "
        "token wrong), token_error_rate (edits of words, or of characters in a script without "
        "spaces) and character_error_rate",
    )


def asked_scores(args: argparse.Namespace) -> list[str]:
    asked = [score_name(name) for names in args.metrics for name in names.split(",")]
    for name in asked:
        check_choice("--metrics", name, [*SCORES, "rouge"])
    return asked


def evaluate_systems(
    names: Sequence[str], args: argparse.Namespace
) -> tuple[list["Example"], list["System"]]:
    """Each name is that of a model or of a file of outputs."""
    from keras_seq2seq.evaluation.examples import examples_of
    from keras_seq2seq.evaluation.metrics import measure
    from keras_seq2seq.evaluation.output_files import read_outputs
    from keras_seq2seq.evaluation.system import System

    metrics = dict.fromkeys(SCORES[name].metric for name in [*_ALWAYS, *asked_scores(args)])
    files = [name for name in dict.fromkeys(names) if _holds_outputs(name)]
    pairs = data_arguments.read_data(args.data, args)
    examples = examples_of(pairs)
    # Files go first, so that a mistake in one does not show only after a long search.
    outputs = {name: read_outputs(name, pairs) for name in files}
    lower = []
    for name in names:
        if name not in outputs:
            if len(names) > 1:
                log(f"Generating with {name}...")
            outputs[name], lowercase = _generate(name, examples, args)
            lower += [name] * lowercase
    if 0 < len(lower) < len(outputs):
        notify(f"{lower[0]} works in lower case, so both are scored in lower case.")
    references = [each.references for each in examples]
    return examples, [
        System(name, outputs[name], measure(metrics, outputs[name], references, bool(lower)))
        for name in names
    ]


def _holds_outputs(name: str) -> bool:
    path = Path(name)
    if not (is_on_hub(name) or may_name_checkpoint(name) or path.exists() or "://" in name):
        raise InputError(f"There is no model at {path}, nor a file of outputs.")
    if path.is_file() and not (is_model(name) or is_litert(path)):
        with path.open("rb") as file:
            return file.read(1) != _ONNX_START
    return path.is_fifo()


def _generate(
    name: str, examples: Sequence["Example"], args: argparse.Namespace
) -> tuple[list[str], bool]:
    """The outputs, and whether the model works in lower case."""
    generator = open_generator(name, args.workers)
    places = [each.place for each in examples]
    with progress_bar(len(examples)) as bar, naming_places(places):
        results = generator.search(
            [each.source for each in examples],
            truncate=args.truncate,
            batch_size=args.batch_size,
            progress=bar.update,
            **arguments.search_options(args),
        )
    notices = LineNotices()
    for result, place in zip(results, places, strict=True):
        notices.add(result, place)
    notices.report()
    tokenizer = generator.tokenizer
    lowercase = tokenizer is not None and sides_of(tokenizer).target.lowercase
    return [result.hypotheses[0].text or "" for result in results], lowercase
