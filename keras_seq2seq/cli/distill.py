"""Teach a small, fast model a teacher's outputs. The same command again resumes."""

import argparse
from pathlib import Path
from typing import Any

from keras_seq2seq.cli import arguments
from keras_seq2seq.file_names import MODEL_FILE
from keras_seq2seq.training.distillation.distill import DECODERS, OPTIONS, PRESETS, SEARCH, distill
from keras_seq2seq.training.train import PRECISIONS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def number(group: Any, flag: str, help: str, kind: type = int) -> None:
        group.add_argument(flag, type=kind, metavar="N", help=help)

    parser.add_argument("teacher", metavar="TEACHER", help="any model or export that takes text")
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="sources, one on each line, or any files of pairs"
    )
    parser.add_argument("--out", required=True, metavar="DIR")
    arguments.add_reading_flags(parser)

    teacher = parser.add_argument_group("the teacher")
    arguments.add_options(teacher, *SEARCH)
    number(teacher, "--workers", "batches at once (default: one for each core)")
    teacher.add_argument(
        "--export",
        action=argparse.BooleanOptionalAction,
        help="run it, and time both models, as int8 ONNX files (default: on)",
    )

    student = parser.add_argument_group(
        "the student", "For words and other short strings, it is the model that train would make."
    )
    student.add_argument(
        "--preset", choices=PRESETS, help="default: tiny, or small from 200,000 sources"
    )
    student.add_argument("--decoder", choices=DECODERS, help="default: ssru")
    number(student, "--encoder-layers", "default: 6, or the teacher's if it has its weights")
    number(student, "--decoder-layers", "default: 1 or 2, or more for the parallel decoder")
    number(student, "--vocab-size", "default: suits the corpus")
    number(student, "--dropout", "default: 0.1", float)

    training = parser.add_argument_group("training, as in train")
    number(training, "--epochs", "in the whole run (default: as in train)")
    number(training, "--steps", "batches in the whole run")
    number(training, "--max-minutes", "for the training alone, from this start", float)
    number(training, "--patience", "stop after N validations without a new best")
    number(training, "--learning-rate", "the peak (default: suits the model)", float)
    number(training, "--batch-tokens", "default: as in train")
    training.add_argument(
        "--precision", choices=PRECISIONS, help="default: float32, unless bfloat16 is faster here"
    )
    number(training, "--seed", "default: 0")

    scores = parser.add_argument_group("scores")
    scores.add_argument(
        "--valid",
        nargs="+",
        metavar="DATA",
        help="pairs that choose the best epoch (default: held-out outputs of the teacher)",
    )
    number(scores, "--hold-out", "how many of those (default: 4%%, up to 1000)")
    scores.add_argument("--monitor", metavar="METRIC", help="what ranks the epochs, as in train")
    scores.add_argument(
        "--test",
        nargs="+",
        action="append",
        metavar="DATA",
        help="pairs to score both models on at the end; repeat it for several sets",
    )


def run(args: argparse.Namespace) -> None:
    distill(args.teacher, [*map(Path, args.data)], args.out, **arguments.values(args, *OPTIONS))
    print(Path(args.out, MODEL_FILE))
