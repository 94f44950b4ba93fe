"""Write how likely a model finds each pair's target, for filtering a corpus."""

import argparse
import json

from keras_seq2seq.cli import arguments, data_arguments
from keras_seq2seq.cli.models import naming_places, open_generator, progress_bar, windows
from keras_seq2seq.data.pairs import placed_pairs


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
        "--jsonl", action="store_true", help="write each score with its source and target"
    )


def run(args: argparse.Namespace) -> None:
    pairs = data_arguments.read_data(args.data, args)
    generator = open_generator(args.model)
    with progress_bar(len(pairs)) as bar:
        for window in windows(placed_pairs(pairs), 64 * args.batch_size):
            with naming_places([place for _, _, place in window]):
                scores = generator.score(
                    [(source, target) for source, target, _ in window],
                    length_penalty=args.length_penalty,
                    batch_size=args.batch_size,
                    progress=bar.update,
                )
            for (source, target, _), score in zip(window, scores, strict=True):
                record = {"source": source, "target": target, "score": score}
                print(json.dumps(record, ensure_ascii=False) if args.jsonl else f"{score:.6f}")
