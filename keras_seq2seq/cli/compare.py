"""Say which of two models is better, and whether the difference could be chance."""

import argparse
import json
from typing import TYPE_CHECKING

from keras_seq2seq.atomic import output_file
from keras_seq2seq.cli import arguments, systems
from keras_seq2seq.errors import notify, printable

if TYPE_CHECKING:
    from keras_seq2seq.evaluation.comparison import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_generating_model(parser, f"A: {systems.MODEL_HELP}")
    parser.add_argument("other", metavar="MODEL", help="B: likewise")
    systems.add_scoring(parser)
    parser.add_argument(
        "--html",
        metavar="FILE",
        help="write a page with scores by length and the outputs that differ most",
    )
    parser.epilog = "BLEU decides, or else the first of --metrics. Search options apply to both."


def run(args: argparse.Namespace) -> None:
    from keras_seq2seq.evaluation.comparison import Comparison
    from keras_seq2seq.evaluation.report import write_report

    names = [args.model, args.other]
    if args.html is not None:
        output_file("--html", args.html, [*names, *args.data, args.glossary], [".html", ".htm"])
    examples, (a, b) = systems.evaluate_systems(names, args)
    comparison = Comparison(examples, a, b, next(iter(systems.asked_scores(args)), None))
    (_print_json if args.json else _print_table)(comparison)
    if args.html is not None:
        write_report(comparison, args.html)


def _print_json(comparison: "Comparison") -> None:
    if comparison.has_too_few:
        notify(comparison.verdict())
    record = {
        "a": comparison.a.summary(),
        "b": comparison.b.summary(),
        "metric": comparison.decisive,
        "difference": comparison.scores(comparison.decisive).difference,
        "p_value": comparison.p_values[comparison.decisive],
        "p_values": comparison.p_values,
    }
    print(json.dumps(record))


def _print_table(comparison: "Comparison") -> None:
    print(f"A: {printable(comparison.a.name)}\nB: {printable(comparison.b.name)}\n")
    print(f"{'':21} {'A':>7} {'B':>7} {'B - A':>8} {'p_value':>8}")
    for name, p_value in comparison.p_values.items():
        scores = comparison.scores(name)
        print(f"{name:21} {scores.a:7.2f} {scores.b:7.2f} {scores.difference:+8.2f} {p_value:8.3f}")
    print()
    for name, value in comparison.a.summary().items():
        if isinstance(value, str):
            print(f"{name:21} {value}")
    print(f"\n{comparison.verdict()}")
