"""Say which of two models is better, and whether the difference could be chance."""

import argparse
import json

import keras_seq2seq as ks
from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.evaluate import MODEL_HELP, add_scoring, scoring_options
from keras_seq2seq.errors import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_generating_model(parser, f"A: {MODEL_HELP}")
    parser.add_argument("other", metavar="MODEL", help="B: likewise")
    add_scoring(parser)
    parser.add_argument("--html", metavar="FILE", help="write a page that shows the differences")
    parser.epilog = "The first of --metrics decides, or BLEU, or WER. Search options apply to both."


def run(args: argparse.Namespace) -> None:
    found = ks.compare(args.model, args.other, args.data, html=args.html, **scoring_options(args))
    if args.json:
        print(json.dumps(found))
        return
    print(f"A: {printable(args.model)}\nB: {printable(args.other)}\n")
    print(f"{'':21} {'A':>7} {'B':>7} {'B - A':>8} {'p_value':>8}")
    for name, p_value in found["p_values"].items():
        a, b = found["a"][name], found["b"][name]
        print(f"{name:21} {a:7.2f} {b:7.2f} {b - a:+8.2f} {p_value:8.3f}")
    print()
    for name, value in found["a"].items():
        if isinstance(value, str):
            print(f"{name:21} {value}")
    print(f"\n{found['verdict']}")
