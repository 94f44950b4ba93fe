"""Score a model's outputs against references."""

import argparse
import json
from typing import Any

import keras_seq2seq as ks
from keras_seq2seq.cli import arguments
from keras_seq2seq.errors import printable

MODEL_HELP = "a run folder, a .keras file, an export, a checkpoint or a file of outputs"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_generating_model(parser, MODEL_HELP)
    add_scoring(parser)
    parser.add_argument(
        "--worst",
        type=int,
        metavar="N",
        help="show the N worst outputs, by chrF or by the first of --metrics",
    )


def add_scoring(parser: argparse.ArgumentParser) -> None:
    arguments.add_data(parser)
    parser.add_argument("--json", action="store_true", help="write one JSON object")
    parser.add_argument(
        "--metrics",
        nargs="+",
        default=[],
        metavar="NAME",
        help="besides bleu, chrf and exact_match, any of rouge, word_error_rate (outputs with any "
        "token wrong), token_error_rate (edits of words, or of characters in a script without "
        "spaces), character_error_rate, and wer and cer (as in speech recognition; recordings get "
        "these two in the place of the first three)",
    )


def scoring_options(args: argparse.Namespace) -> dict[str, Any]:
    own = arguments.values(args, "metrics", "truncate", "batch_size", "workers")
    return own | arguments.search_options(args) | arguments.reading_options(args)


def run(args: argparse.Namespace) -> None:
    scores = ks.evaluate(args.model, args.data, worst=args.worst, **scoring_options(args))
    if args.json:
        print(json.dumps(scores))
        return
    worst = scores.pop("worst", [])
    for name, value in scores.items():
        print(f"{name:21}", f"{value:.2f}" if isinstance(value, float) else value)
    for each in worst:
        ranking, score = each.popitem()  # the last key names the score that ranked it
        print(f"\n{printable(each['place'])}: {ranking} {score:.2f}")
        texts = [("source", each["source"]), ("output", each["output"])]
        for label, text in texts + [("reference", x) for x in each["references"]]:
            print(f"  {label:10} {printable(text)}")
