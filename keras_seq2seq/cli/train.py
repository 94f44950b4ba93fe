"""Train a model on pairs of texts, and write DIR/model.keras. The same command again resumes."""

import argparse
import math
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import keras_seq2seq as ks
from keras_seq2seq.backend.choice import (
    BACKENDS,
    choose_backend,
    notify_of_idle_accelerator,
    start_keras,
)
from keras_seq2seq.backend.memory import keep_working_memory
from keras_seq2seq.cli import arguments, data_arguments
from keras_seq2seq.cli.console import log
from keras_seq2seq.data.encoded import TOO_LONG
from keras_seq2seq.errors import InputError, check_positive, first_few
from keras_seq2seq.file_names import MODEL_FILE
from keras_seq2seq.runtime.framing import FRAMING
from keras_seq2seq.runtime.hub import is_on_hub
from keras_seq2seq.runtime.tasks import Task
from keras_seq2seq.text.listed import ListedVocabulary
from keras_seq2seq.text.tokenizer import KINDS, sides_of
from keras_seq2seq.training.policy import monitored_log
from keras_seq2seq.training.status import Status

_ENCODERS = ("transformer", "rnn", "lstm", "gru")
_FEW_PAIRS = 10_000

# Flags that are passed on under their own names, if they are given.
_TOKENIZER = ("vocab_size", "source_tokens", "target_tokens", "lowercase", "special_tokens")
_NEW_MODEL = ("preset", "encoder", "decoder", "dropout", *_TOKENIZER)
_TUNING = ("lora", "add_characters", *FRAMING, "revision")
_RECIPE = ("epochs", "steps", "max_minutes", "learning_rate", "accumulate")
_SIZES = ("batch_tokens", "max_source_length", "max_target_length")
_KEEPING = ("average", "patience", "checkpoint_minutes")
_RUN = (
    *_SIZES,
    *_KEEPING,
    "too_long",
    "hold_out",
    "monitor",
    "samples",
    "seed",
    "subword_sampling",
    "learn_copying",
    "vary_case",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def number(group: Any, flag: str, help: str | None, kind: type = int) -> None:
        group.add_argument(flag, type=kind, metavar="N", help=help)

    data_arguments.add_data(parser)
    parser.add_argument("--out", required=True, metavar="DIR")

    model = parser.add_argument_group("model")
    model.add_argument("--preset", choices=("tiny", "small", "base"), help="default: tiny")
    model.add_argument("--encoder", choices=_ENCODERS, help="default: transformer")
    model.add_argument("--decoder", choices=(*_ENCODERS, "parallel"), help="default: transformer")
    number(model, "--dropout", "default: 0.1, or 0.25 if it might learn by heart", float)

    tuning = parser.add_argument_group("fine-tuning")
    tuning.add_argument(
        "--from", dest="start", metavar="MODEL", help="a Hugging Face model, a .keras file or a run"
    )
    tuning.add_argument("--lora", type=int, metavar="RANK", help="train only updates of this rank")
    tuning.add_argument(
        "--add-characters",
        action=argparse.BooleanOptionalAction,
        help="add a token for every character that it cannot spell, or for none (default: for "
        "those that several pairs have)",
    )
    arguments.add_framing(tuning)
    arguments.add_revision(tuning)

    text = parser.add_argument_group("text")
    number(text, "--vocab-size", "default: suits the corpus")
    text.add_argument("--source-tokens", choices=KINDS, help="default: sentencepiece")
    text.add_argument("--target-tokens", choices=KINDS, help="default: sentencepiece")
    text.add_argument(
        "--lowercase", action="store_true", default=None, help="fold both sides to lower case"
    )
    text.add_argument(
        "--special-token",
        action="append",
        dest="special_tokens",
        metavar="TEXT",
        help="keep this as one token, such as the language tag '<2de>'; repeat it for several",
    )
    text.add_argument(
        "--task",
        choices=[str(task) for task in Task],
        help="what the model does, which decides its checks (default: as the pairs say)",
    )
    text.add_argument(
        "--split-sentences",
        action=argparse.BooleanOptionalAction,
        help="the model's default when it generates (default: on if it translates sentences)",
    )
    cuts = "the share of subwords to cut in two (default: 0, or 0.1 if it might learn by heart)"
    number(text, "--subword-sampling", cuts, float)
    text.add_argument(
        "--learn-copying",
        action=argparse.BooleanOptionalAction,
        help="rewrite some pairs to teach it to copy protected spans and terms (default: on)",
    )
    text.add_argument(
        "--vary-case",
        action=argparse.BooleanOptionalAction,
        help="show some pairs in title case or small letters, or without their final stop; the "
        "model then takes sentences in capitals too (default: on, for ordinary cased text)",
    )
    number(text, "--max-source-length", "in tokens (default: 1024)")
    number(text, "--max-target-length", "in tokens (default: 1024)")
    text.add_argument("--too-long", choices=TOO_LONG, help="default: skip, with a notice")

    training = parser.add_argument_group(
        "training",
        "It stops at the first limit. With none: when it stops improving, or else after 10 epochs "
        "and at least 1,000 steps.",
    )
    number(training, "--epochs", "in the whole run")
    number(training, "--steps", "batches in the whole run")
    number(training, "--max-minutes", "from this start until the model is saved", float)
    number(training, "--learning-rate", "the peak (default: suits the model)", float)
    number(training, "--batch-tokens", "default: 2048, or 512 for a pretrained model")
    number(training, "--accumulate", "batches for each update (default: 1)")
    training.add_argument(
        "--precision", default="float32", choices=("float32", "mixed_bfloat16", "mixed_float16")
    )
    training.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")

    keeping = parser.add_argument_group("validation and checkpoints")
    keeping.add_argument("--valid", nargs="+", metavar="DATA", help="default: held-out pairs")
    number(keeping, "--hold-out", "distinct sources, without --valid (default: 4%%, up to 1000)")
    keeping.add_argument(
        "--monitor",
        metavar="METRIC",
        help="what chooses the best epoch: loss, or any metric of evaluate, such as bleu, "
        "exact_match, character_error_rate or rouge (default: chrf)",
    )
    number(keeping, "--average", "keep the mean of the N best epochs (default: 1)")
    number(keeping, "--patience", "stop after N validations without a new best")
    number(keeping, "--samples", "outputs to show at each validation (default: 2)")
    number(keeping, "--checkpoint-minutes", "besides one for each epoch (default: 5)", float)


def run(args: argparse.Namespace) -> None:
    if not 0 <= args.seed < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}; got {args.seed}.")
    positive = _given(args, (*_RECIPE, *_SIZES, *_KEEPING, "lora"))
    check_positive(**{"--" + name.replace("_", "-"): value for name, value in positive.items()})
    if not 0 <= (args.dropout or 0) < 1:
        raise InputError(f"--dropout must be at least 0 and below 1; got {args.dropout}.")
    if not 0 <= (args.subword_sampling or 0) <= 1:
        raise InputError(f"--subword-sampling must be from 0 to 1; got {args.subword_sampling}.")
    if args.monitor is not None:
        monitored_log(args.monitor)  # a wrong name is refused before the slow start
    if args.start and args.special_tokens:
        raise InputError(
            "--special-token cannot go with --from: a model keeps the vocabulary that it has, and "
            "with it its own special tokens and language tags. Leave the flag out."
        )
    for name in _NEW_MODEL if args.start else _TUNING:
        if (value := getattr(args, name)) is not None and value is not False:
            relation = "cannot go with" if args.start else "needs"
            raise InputError(f"--{name.replace('_', '-')} {relation} --from.")
    with Status() as status:
        model = _train_in_folder(args, status)
    print(model)


def _train_in_folder(args: argparse.Namespace, status: Status) -> Path:
    from keras_seq2seq.training.folder import RunFolder

    status.begin("Reading the pairs")
    pairs = data_arguments.read_data(args.data, args)
    valid = args.valid and data_arguments.read_data(args.valid, args)
    folder = RunFolder(args.out)
    try:
        start = {"--from": args.start, "--lora": args.lora}
        folder.require(starting_point=start, tokenizer_options=_given(args, _TOKENIZER))
        _train(args, folder, pairs, valid, status)
    finally:
        folder.unlock()
    return folder.model


def _train(args: argparse.Namespace, folder: Any, pairs: Any, valid: Any, status: Status) -> None:
    chosen = choose_backend()
    status.begin(f"Starting {BACKENDS[chosen]}")
    keep_working_memory(chosen)
    start_keras(chosen)
    import keras

    from keras_seq2seq.backend.current import backend
    from keras_seq2seq.models.interface import settings_of
    from keras_seq2seq.training.model_choice import keep_choices, set_precision
    from keras_seq2seq.training.recipe import Recipe, train

    found = backend.accelerators()
    devices = f"{len(found)} × {found[0]}" if found else "the CPU"
    log(f"Training on {devices}.")
    if not found:
        notify_of_idle_accelerator(chosen)
    keras.utils.set_random_seed(args.seed)
    status.begin(f"Loading {args.start}" if args.start else "Making the tokenizer and the model")
    recipe = Recipe(**_given(args, _RECIPE))
    with backend.use_all_devices():
        if args.start:
            model, sampling = _trained_model(args, folder, pairs + (valid or [])), 0.0
        else:
            model, sampling = _new_model(args, folder, pairs, recipe)
    set_precision(model, args.precision)
    keep_choices(model, folder)
    model.set_search_defaults(task=args.task, split_sentences=args.split_sentences)
    defaults: dict[str, Any] = {}
    defaults["subword_sampling"] = folder.begun_with("sampling", "subword_sampling", sampling)
    defaults["monitor"] = folder.begun_with("ranking", "monitor", "val_chrf")
    muon = folder.begun_with("optimizer", "muon")
    status.begin("Preparing the batches")
    run = ks.Run(folder, model, pairs, valid, **defaults | _given(args, _RUN))
    data = run.callback.data
    parameters = sum(math.prod(weight.shape) for weight in model.trainable_weights)
    held_out = f", {data.held_out:,} sources held out" if data.held_out else ""
    log(
        f"{len(pairs):,} pairs, {len(run.dataset):,} steps an epoch, "
        f"{parameters:,} trainable parameters{held_out}"
    )
    settings = settings_of(model)
    why = "as was asked" if "task" in settings.set_by_user else "which --task overrides"
    log(f"The model's task is {settings.search_defaults.task}, {why}.")
    if rewritten := data.batches.rewritten:
        log(f"{len(rewritten.indices):,} of the pairs get stand-ins or terms, to teach copying.")
    if data.batches.varied:
        log("Some pairs get another letter case, or lose their final stop, as in headlines.")
    if len(pairs) < _FEW_PAIRS and not (args.start or folder.started):
        log(
            "That is few pairs for a new model. On natural language, fine-tuning a pretrained one "
            "does far better: give --from with a model that knows both sides' languages."
        )
    with backend.explaining_errors():
        train(model, run, replace(recipe, muon=muon), status)


def _new_model(
    args: argparse.Namespace, folder: Any, pairs: Any, recipe: Any
) -> tuple["ks.Seq2Seq", float]:
    """Also gives the share of subwords to cut that suits it."""
    from keras_seq2seq.data.batches import BATCH_TOKENS
    from keras_seq2seq.training.model_choice import choose_model
    from keras_seq2seq.training.regularization import Regularization, regularized

    if folder.started and folder.tokenizer.exists():
        tokenizer = ks.Tokenizer.load(folder.tokenizer)
    else:
        tokenizer = ks.Tokenizer.train(pairs, **_given(args, _TOKENIZER))
    kinds = args.encoder or "transformer", args.decoder or "transformer"
    make = partial(choose_model, args.preset or "tiny", *kinds, tokenizer, pairs)
    batch_tokens = args.batch_tokens or BATCH_TOKENS
    return regularized(
        make, folder, pairs, recipe, batch_tokens, _given(args, Regularization._fields), args.seed
    )


def _trained_model(args: argparse.Namespace, folder: Any, pairs: Any) -> "ks.Seq2Seq":
    from keras_seq2seq.models.task import check_language

    path = Path(args.start)
    if not (is_on_hub(path) or path.suffix == ".keras" or (path / MODEL_FILE).exists()):
        model = ks.from_pretrained(args.start, revision=args.revision, **arguments.framing(args))
    elif args.revision:
        raise InputError(f"--revision is for a Hugging Face model, not for {path}.")
    else:
        model = ks.load_model(args.start, compile=False)
        model.set_search_defaults(**arguments.framing(args))
    check_language(model)
    if characters := model.tokenizer and _new_characters(args, model.tokenizer, folder, pairs):
        model = model.with_characters(characters)
        cost = " So the embeddings train too; --no-add-characters spares that." if args.lora else ""
        log(f"Added tokens for {first_few(characters, 20)}.{cost}")
    if args.lora:
        model.enable_lora(args.lora)
    return model


def _new_characters(
    args: argparse.Namespace, tokenizer: "ks.Tokenizer", folder: Any, pairs: Any
) -> list[str]:
    from keras_seq2seq.training.model_choice import characters_to_add

    listed = any(isinstance(side.vocabulary, ListedVocabulary) for side in sides_of(tokenizer).both)
    if listed and args.add_characters:
        raise InputError(
            f"--add-characters needs subwords, and {args.start} has char or word tokens."
        )
    if listed or args.add_characters is False:
        return []
    if args.add_characters:
        return tokenizer.unknown_characters(pairs)
    return characters_to_add(tokenizer, pairs, folder, lora=bool(args.lora))


def _given(args: argparse.Namespace, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}
