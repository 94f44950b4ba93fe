"""Train a model on pairs of texts, and write DIR/model.keras."""

import argparse
import tempfile
from pathlib import Path

import keras_seq2seq as ks
from keras_seq2seq.cli import arguments
from keras_seq2seq.cli.console import import_tensorflow, log
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.text.tokenizer import KINDS

_ENCODERS = ("transformer", "rnn", "lstm", "gru")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    arguments.add_data(parser)
    parser.add_argument("--out", required=True, metavar="DIR")
    parser.add_argument("--valid", nargs="+", metavar="DATA", help="pairs scored after each epoch")

    model = parser.add_argument_group("model")
    model.add_argument(
        "--preset", default="tiny", choices=("tiny", "small", "base"), help="default: tiny"
    )
    model.add_argument("--encoder", default="transformer", choices=_ENCODERS)
    model.add_argument("--decoder", default="transformer", choices=(*_ENCODERS, "parallel"))

    text = parser.add_argument_group("text")
    text.add_argument("--vocab-size", type=int, metavar="N", help="default: suits the corpus")
    text.add_argument("--source-tokens", default="sentencepiece", choices=KINDS)
    text.add_argument("--target-tokens", default="sentencepiece", choices=KINDS)
    text.add_argument("--lowercase", action="store_true", help="fold both sides to lower case")

    training = parser.add_argument_group(
        "training", "It stops at the first limit. With none: 10 epochs, and at least 1,000 steps."
    )
    training.add_argument("--epochs", type=int, metavar="N")
    training.add_argument("--steps", type=int, metavar="N")
    training.add_argument("--max-minutes", type=float, metavar="M")
    training.add_argument(
        "--learning-rate", type=float, metavar="R", help="the peak (default: suits the model)"
    )
    training.add_argument(
        "--batch-tokens", type=int, default=2048, metavar="N", help="default: 2048"
    )
    training.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}; got {args.seed}.")
    limits = ("epochs", "steps", "max_minutes", "learning_rate", "batch_tokens")
    check_positive(**{"--" + name.replace("_", "-"): getattr(args, name) for name in limits})
    destination = Path(args.out, "model.keras")
    if destination.exists():
        raise InputError(f"{destination} exists already. Choose another --out, or delete it.")
    pairs = arguments.read_data(args.data, args)
    valid = args.valid and arguments.read_data(args.valid, args)
    tokenizer = ks.Tokenizer.train(
        pairs,
        args.vocab_size,
        source_tokens=args.source_tokens,
        target_tokens=args.target_tokens,
        lowercase=args.lowercase,
    )

    import_tensorflow()
    import keras

    from keras_seq2seq.training.recipe import Recipe, choose_model, train

    recipe = Recipe(
        epochs=args.epochs,
        steps=args.steps,
        max_minutes=args.max_minutes,
        learning_rate=args.learning_rate,
        batch_tokens=args.batch_tokens,
        seed=args.seed,
    )
    destination.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=destination.parent).close()  # fail now, and not after training
    keras.utils.set_random_seed(args.seed)
    model = choose_model(args.preset, args.encoder, args.decoder, tokenizer, pairs)
    parameters = sum(weight.numpy().size for weight in model.trainable_weights)
    log(f"{len(pairs):,} pairs, {tokenizer.vocab_size:,} tokens, {parameters:,} parameters")
    train(model, pairs, valid, recipe)
    model.save(destination)
    print(destination)
