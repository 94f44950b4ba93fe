"""Write how likely a model finds each pair's target, for filtering a corpus."""

import argparse

from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import Window, json_line, progress_bar
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.evaluation.pair_scores import Line, PairScorer
from keras_seq2seq.runtime.loading import open_generator
from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.runtime.prompts import PROMPT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_any_model(parser)
    arguments.add_data(parser)
    parser.add_argument(
        "--length-penalty",
        type=float,
        default=1.0,
        metavar="N",
        help="1 gives the mean log-probability of a token (the default), and 0 their sum",
    )
    arguments.add_options(parser, "max_memory", "task", *PROMPT)
    parser.add_argument(
        "--jsonl", action="store_true", help="write each score with its pair and place"
    )


def run(args: argparse.Namespace) -> None:
    pairs = arguments.read_data(args.data, args)
    if pairs.is_speech:
        raise InputError("score takes pairs of texts. For recordings, use `evaluate --worst N`.")
    if len(pairs.skipped):
        notify(f"A skipped row keeps its line, with a score of {NO_SCORE:g}.")
    options = arguments.values(args, "task", "length_penalty", "batch_size", "max_memory")
    options |= arguments.given_prompt(args)
    scorer = PairScorer(open_generator(args.model, args.workers), **options)

    def answer(lines: list[Line]) -> None:
        for record in scorer.records(lines, bar.update):
            print(json_line(record) if args.jsonl else record["score"])

    with progress_bar(len(pairs)) as bar:
        Window(answer, 64 * args.batch_size).feed(scorer.lines(pairs, len(args.target or [None])))
    scorer.report()
