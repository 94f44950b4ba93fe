"""Train a model on pairs of texts, and write DIR/model.keras. The same command again resumes."""

import argparse
from pathlib import Path
from typing import Any

from keras_seq2seq.cli import arguments
from keras_seq2seq.data.encoded import TOO_LONG
from keras_seq2seq.file_names import MODEL_FILE
from keras_seq2seq.runtime.prompts import PROMPT
from keras_seq2seq.text.tokenizer import KINDS, SOURCE_KINDS
from keras_seq2seq.training.train import OPTIONS, PRECISIONS, train

_ENCODERS = ("transformer", "rnn", "lstm", "gru")
DECODERS = (*_ENCODERS, "ssru", "parallel")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def number(group: Any, flag: str, help: str | None, kind: type = int) -> None:
        group.add_argument(flag, type=kind, metavar="N", help=help)

    def switch(group: Any, flag: str, help: str) -> None:
        group.add_argument(flag, action=argparse.BooleanOptionalAction, help=help)

    arguments.add_data(parser)
    parser.add_argument("--out", required=True, metavar="DIR")

    model = parser.add_argument_group(
        "model",
        "For words, names and other short strings, many defaults differ. The run says which.",
    )
    model.add_argument("--preset", choices=("micro", "tiny", "small", "base"), help="default: tiny")
    model.add_argument("--encoder", choices=_ENCODERS, help="default: transformer")
    model.add_argument("--decoder", choices=DECODERS, help="default: transformer")
    model.add_argument(
        "--attention",
        choices=("dot", "additive", "forward"),
        help="of an rnn, lstm or gru decoder (default: dot)",
    )
    number(model, "--encoder-layers", "default: the preset's")
    number(model, "--decoder-layers", "default: the preset's; fewer generate faster")
    number(model, "--dropout", "default: 0.1, or 0.25 if it might learn by heart", float)
    hidden = "the share of earlier tokens to hide from an rnn, lstm or gru decoder (default: 0)"
    number(model, "--token-dropout", hidden, float)
    number(model, "--members", "train this many models, and join them in an ensemble (default: 1)")

    tuning = parser.add_argument_group("fine-tuning")
    tuning.add_argument(
        "--from", dest="from_", metavar="MODEL", help="a Hugging Face model, a .keras file or a run"
    )
    tuning.add_argument("--lora", type=int, metavar="RANK", help="train only updates of this rank")
    switch(
        tuning,
        "--add-characters",
        "add a token for every character that it cannot spell, or for none (default: for "
        "those that several pairs have)",
    )
    arguments.add_options(tuning, *PROMPT)
    arguments.add_revision(tuning)

    text = parser.add_argument_group("text")
    number(text, "--vocab-size", "default: suits the corpus")
    text.add_argument("--source-tokens", choices=SOURCE_KINDS, help="default: sentencepiece")
    text.add_argument("--target-tokens", choices=KINDS, help="default: sentencepiece")
    switch(text, "--lowercase", "fold both sides to lower case (default: only for short strings)")
    text.add_argument(
        "--special-token",
        action="append",
        dest="special_tokens",
        metavar="TEXT",
        help="keep this as one token, such as the language tag '<2de>'; repeat it for several",
    )
    arguments.add_options(text, "task")
    switch(
        text,
        "--split-sentences",
        "the model's default when it generates (default: on if it translates sentences)",
    )
    cuts = "the share of subwords to cut in two (default: 0, or 0.1 if it might learn by heart)"
    number(text, "--subword-sampling", cuts, float)
    switch(
        text,
        "--learn-copying",
        "rewrite some pairs to teach it to copy protected spans and terms (default: on)",
    )
    switch(
        text,
        "--vary-case",
        "show some pairs in title case or small letters, or without their final stop; the "
        "model then takes sentences in capitals too (default: on, for ordinary cased text)",
    )
    number(text, "--max-source-length", "in tokens (default: 1024)")
    number(text, "--max-target-length", "in tokens (default: 1024)")
    text.add_argument("--too-long", choices=TOO_LONG, help="default: skip, with a notice")

    training = parser.add_argument_group(
        "training",
        "It stops at the first limit. With none: when it stops improving, or else after 10 epochs "
        "and at least 1,000 steps (for Whisper, 5 and 200).",
    )
    number(training, "--epochs", "in the whole run")
    number(training, "--steps", "batches in the whole run")
    number(training, "--max-minutes", "from this start until the model is saved", float)
    number(training, "--learning-rate", "the peak (default: suits the model)", float)
    number(training, "--batch-tokens", "default: 2048, or 512 for a pretrained model")
    number(training, "--accumulate", "batches for each update (default: 1)")
    twice = "the weight of R-Drop's loss, such as 2.5; a step takes twice as long (default: 0)"
    number(training, "--consistency", twice, float)
    training.add_argument(
        "--precision", choices=PRECISIONS, help="default: float32, unless bfloat16 is faster here"
    )
    number(training, "--seed", "default: 0")

    keeping = parser.add_argument_group("validation and checkpoints")
    keeping.add_argument("--valid", nargs="+", metavar="DATA", help="default: held-out pairs")
    number(keeping, "--hold-out", "distinct sources, without --valid (default: 4%%, up to 1000)")
    keeping.add_argument(
        "--monitor",
        metavar="METRIC",
        help="what chooses the best epoch: loss, or any metric of evaluate, such as bleu, "
        "exact_match, character_error_rate or rouge (default: chrf, or wer for speech)",
    )
    number(keeping, "--average", "keep the mean of the N best epochs (default: 1)")
    number(keeping, "--patience", "stop after N validations without a new best")
    number(keeping, "--samples", "outputs to show at each validation (default: 2)")
    number(keeping, "--checkpoint-minutes", "besides one for each epoch (default: 5)", float)


def run(args: argparse.Namespace) -> None:
    train(args.data, args.out, **{name: getattr(args, name) for name in OPTIONS})
    print(Path(args.out, MODEL_FILE))
