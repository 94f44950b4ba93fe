"""Write how likely a model finds each pair's target, for filtering a corpus."""

import argparse
import json
from collections.abc import Callable
from functools import partial
from typing import Any

from keras_seq2seq.cli import arguments, data_arguments
from keras_seq2seq.cli.models import open_generator
from keras_seq2seq.cli.streaming import progress_bar, windows
from keras_seq2seq.corpus.pairs import Skipped, placed_pairs
from keras_seq2seq.errors import notify
from keras_seq2seq.runtime.generator import SourceError
from keras_seq2seq.runtime.options import NO_SCORE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_any_model(parser)
    data_arguments.add_data(parser)
    parser.add_argument(
        "--length-penalty",
        type=float,
        default=1.0,
        metavar="N",
        help="1 gives the mean log-probability of a token (the default), and 0 their sum",
    )
    parser.add_argument(
        "--jsonl", action="store_true", help="write each score with its pair and place"
    )


def run(args: argparse.Namespace) -> None:
    pairs = data_arguments.read_data(args.data, args)
    if len(pairs._skipped) and not args.jsonl:
        notify("Skipped rows get no score, so later ones shift. --jsonl gives each one's place.")
    generator, unscored = open_generator(args.model, args.workers), Skipped()
    with progress_bar(len(pairs)) as bar:
        score = partial(
            generator.score,
            length_penalty=args.length_penalty,
            batch_size=args.batch_size,
            progress=bar.update,
        )
        for window in windows(placed_pairs(pairs), 64 * args.batch_size):
            scores = _scores(score, window, unscored)
            for i, (source, target, place) in enumerate(window):
                record = {"source": source, "target": target, "score": scores.get(i, NO_SCORE)}
                record |= {"file": place.name, "line": place.number}
                print(json.dumps(record, ensure_ascii=False) if args.jsonl else record["score"])
    unscored.report(f"gave {NO_SCORE:g} to")


def _scores(
    score: Callable[..., list[float]], window: list[Any], unscored: Skipped
) -> dict[int, float]:
    """By index. One pair that the model cannot take must not end a pass over a corpus."""
    left = list(range(len(window)))
    while True:
        try:
            return dict(zip(left, score([window[i][:2] for i in left]), strict=True))
        except SourceError as error:
            unscored.add("a side that the model cannot take", window[left.pop(error.index)][2])
