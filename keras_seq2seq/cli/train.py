"""Train a model on pairs of texts, and write DIR/model.keras. The same command again resumes."""

import argparse
from typing import Any

import keras_seq2seq as ks
from keras_seq2seq.cli import data_arguments
from keras_seq2seq.cli.console import import_tensorflow, log
from keras_seq2seq.data.encoded import TOO_LONG
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.text.tokenizer import KINDS

_ENCODERS = ("transformer", "rnn", "lstm", "gru")

# Flags that are passed on under their own names, if they are given.
_TOKENIZER = ("vocab_size", "source_tokens", "target_tokens", "lowercase")
_RECIPE = ("epochs", "steps", "max_minutes", "learning_rate", "accumulate")
_SIZES = ("batch_tokens", "max_source_length", "max_target_length")
_KEEPING = ("average", "patience", "checkpoint_minutes")
_RUN = (*_SIZES, *_KEEPING, "too_long", "hold_out", "monitor", "samples", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def number(group: Any, flag: str, help: str | None, kind: type = int) -> None:
        group.add_argument(flag, type=kind, metavar="N", help=help)

    data_arguments.add_data(parser)
    parser.add_argument("--out", required=True, metavar="DIR")

    model = parser.add_argument_group("model")
    model.add_argument("--preset", choices=("tiny", "small", "base"), help="default: tiny")
    model.add_argument("--encoder", choices=_ENCODERS, help="default: transformer")
    model.add_argument("--decoder", choices=(*_ENCODERS, "parallel"), help="default: transformer")

    text = parser.add_argument_group("text")
    number(text, "--vocab-size", "default: suits the corpus")
    text.add_argument("--source-tokens", choices=KINDS, help="default: sentencepiece")
    text.add_argument("--target-tokens", choices=KINDS, help="default: sentencepiece")
    text.add_argument(
        "--lowercase", action="store_true", default=None, help="fold both sides to lower case"
    )
    number(text, "--max-source-length", "in tokens (default: 1024)")
    number(text, "--max-target-length", "in tokens (default: 1024)")
    text.add_argument("--too-long", choices=TOO_LONG, help="default: skip, with a notice")

    training = parser.add_argument_group(
        "training", "It stops at the first limit. With none: 10 epochs, and at least 1,000 steps."
    )
    number(training, "--epochs", "in the whole run")
    number(training, "--steps", "batches in the whole run")
    number(training, "--max-minutes", "from this start", float)
    number(training, "--learning-rate", "the peak (default: suits the model)", float)
    number(training, "--batch-tokens", "default: 2048")
    number(training, "--accumulate", "batches for each update (default: 1)")
    training.add_argument(
        "--precision", default="float32", choices=("float32", "mixed_bfloat16", "mixed_float16")
    )
    training.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")

    keeping = parser.add_argument_group("validation and checkpoints")
    keeping.add_argument("--valid", nargs="+", metavar="DATA", help="default: held-out pairs")
    number(keeping, "--hold-out", "distinct sources, without --valid (default: 4%%, up to 1000)")
    keeping.add_argument(
        "--monitor", choices=("val_chrf", "val_bleu", "val_loss"), help="default: val_chrf"
    )
    number(keeping, "--average", "keep the mean of the N best epochs (default: 1)")
    number(keeping, "--patience", "stop after N validations without a new best")
    number(keeping, "--samples", "outputs to show at each validation (default: 2)")
    number(keeping, "--checkpoint-minutes", "besides one for each epoch (default: 5)", float)


def run(args: argparse.Namespace) -> None:
    from keras_seq2seq.training.folder import RunFolder

    if not 0 <= args.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}; got {args.seed}.")
    positive = _given(args, (*_RECIPE, *_SIZES, *_KEEPING))
    check_positive(**{"--" + name.replace("_", "-"): value for name, value in positive.items()})
    pairs = data_arguments.read_data(args.data, args)
    valid = args.valid and data_arguments.read_data(args.valid, args)
    folder = RunFolder(args.out)
    try:
        folder.require(tokenizer_options=_given(args, _TOKENIZER))
        _train(args, folder, pairs, valid)
    finally:
        folder.unlock()
    print(folder.model)


def _train(args: argparse.Namespace, folder: Any, pairs: Any, valid: Any) -> None:
    import_tensorflow()
    import keras
    import tensorflow as tf

    from keras_seq2seq.training.recipe import Recipe, train
    from keras_seq2seq.training.workers import choose_strategy

    strategy, policy = choose_strategy(), keras.config.dtype_policy()
    keras.utils.set_random_seed(args.seed)
    keras.config.set_dtype_policy(args.precision)
    try:
        with strategy.scope():
            model = _new_model(args, folder, pairs)
    finally:
        keras.config.set_dtype_policy(policy)
    run = ks.Run(folder, model, pairs, valid, **_given(args, _RUN))
    parameters = sum(weight.numpy().size for weight in model.trainable_weights)
    log(
        f"{len(pairs):,} pairs, {len(run.dataset):,} steps an epoch, {parameters:,} parameters"
        + f", {run._held_out:,} sources held out" * bool(run._held_out)
    )
    try:
        train(model, run, Recipe(**_given(args, _RECIPE)))
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise ConnectionError(
            f"A worker is lost ({error.message.strip():.200}). Start them all again to go on."
        ) from error


def _new_model(args: argparse.Namespace, folder: Any, pairs: Any) -> "ks.Seq2Seq":
    from keras_seq2seq.training.recipe import choose_model

    if folder.started and folder.tokenizer.exists():
        tokenizer = ks.Tokenizer.load(folder.tokenizer)
    else:
        tokenizer = ks.Tokenizer.train(pairs, **_given(args, _TOKENIZER))
    kinds = args.encoder or "transformer", args.decoder or "transformer"
    return choose_model(args.preset or "tiny", *kinds, tokenizer, pairs)


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
