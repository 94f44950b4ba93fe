"""`train`, from files to a saved model. Its options are checked before Keras is imported."""

import math
import os
import sys
from collections.abc import Callable
from itertools import starmap
from typing import TYPE_CHECKING, Any

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.backend import choice
from keras_seq2seq.corpus.pairs import READING_OPTIONS, Corpus, Skipped, read_pairs
from keras_seq2seq.data.short_strings import ShortStrings
from keras_seq2seq.data.speech import is_clip
from keras_seq2seq.errors import InputError, check_choice, check_positive
from keras_seq2seq.runtime.prompts import PROMPT
from keras_seq2seq.runtime.sources.audio import POSITIONS_A_SECOND
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.progress import monitored_log
from keras_seq2seq.training.status import Status
from keras_seq2seq.training.string_options import options_for
from keras_seq2seq.training.upgrade import TOKENIZER_OPTIONS

if TYPE_CHECKING:
    from keras_seq2seq.models.seq2seq import Seq2Seq
    from keras_seq2seq.training.run import Run

Make = Callable[[], "Seq2Seq"]

PRECISIONS = ("float32", "mixed_bfloat16", "mixed_float16")
_FEW_PAIRS = 10_000
_SEED_STRIDE = 1_000_003  # so that the ensembles of seeds 1 and 2 have no member in common

# The options, by what they are passed on to.
_LAYERS = ("encoder_layers", "decoder_layers")
_NEW_MODEL = ("preset", "encoder", "decoder", "attention", "dropout", "token_dropout", *_LAYERS)
_START = ("from_", "lora", "revision", *PROMPT)
_TASK = ("task", "split_sentences")
_RECIPE = ("epochs", "steps", "max_minutes", "learning_rate", "accumulate", "consistency")
_SIZES = ("batch_tokens", "max_source_length", "max_target_length")
_DATA = ("too_long", "seed", "subword_sampling", "learn_copying", "vary_case")
_KEEPING = ("average", "patience", "checkpoint_minutes")
_RUN = (*_SIZES, *_DATA, *_KEEPING, "monitor", "hold_out", "samples")
_OTHERS = ("valid", "precision", "add_characters", "members")
OPTIONS = (
    *READING_OPTIONS,
    *_NEW_MODEL,
    *TOKENIZER_OPTIONS,
    *_START,
    *_TASK,
    *_RECIPE,
    *_RUN,
    *_OTHERS,
)


def train(data: Any, out: PathLike, **options: Any) -> "Seq2Seq":
    """Does what the `train` command does, and returns the model with its best weights.

    It learns a tokenizer, makes a model and fits it in a `Run`. The same call again resumes.

    >>> import keras_seq2seq as ks
    >>> pairs = [("one", "eins"), ("two", "zwei"), ("three", "drei")]
    >>> model = ks.train(pairs, out="numbers", encoder="gru", decoder="gru", steps=1)
    >>> int(model.optimizer.iterations)
    1

    Args:
        data: A file or folder of pairs, a list of files, or anything else that `read_pairs` takes.
            Speech may also be a list of (16 kHz samples, transcript).
        out: The run's folder. The model is saved there as `model.keras`.
        **options: The command's flags, such as `epochs=10`, `valid=["val.en", "val.de"]` or
            `vary_case=False`. `--from` is `from_`, and `--special-token` is `special_tokens`.
    """
    return train_model(None, data, out, checked_options(options))


def checked_options(options: dict[str, Any]) -> dict[str, Any]:
    """Those that are given."""
    given = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
        if value is not None
    }
    _check(given)
    return given


def train_model(make: Make | None, data: Any, out: PathLike, given: dict[str, Any]) -> "Seq2Seq":
    """A caller that knows which model it wants gives `make`, which is called at every start."""
    with Status() as status:
        status.begin("Reading the pairs")
        pairs = _read(data, given)
        valid = _read(given["valid"], given) if "valid" in given else None
        return _train_in(RunFolder(out), make, pairs, valid, given, status)


def _train_in(
    folder: RunFolder,
    make: Make | None,
    pairs: Corpus,
    valid: Corpus | None,
    given: dict[str, Any],
    status: Status,
) -> "Seq2Seq":
    is_open = "from_" not in given and "short_strings" not in folder.record
    try:
        if folder.started:
            folder.record.setdefault("members", 1)
        elif is_open and (strings := ShortStrings.of(pairs)):
            chosen = options_for(strings, pairs, given)
            chosen = _pick(chosen, ("batch_tokens", "monitor")) if make else chosen
            folder.require(short_strings=True, options=chosen)
            if flags := " ".join(starmap(_spelt, chosen.items())):
                status.say(f"The pairs are short strings, so the run has {flags}.")
        starting = *_START, *TOKENIZER_OPTIONS, *_LAYERS
        begun = {name: folder.record.get(name) for name in (*starting, *_RUN)}
        begun = {name: value for name, value in begun.items() if value is not None}
        given = folder.record.get("options", {}) | begun | given
        _check(given)
        members = given.get("members", 1)
        folder.require(members=members, **{name: given.get(name) for name in starting})
        training = _train if members == 1 else _train_members
        return training(make, folder, pairs, valid, given, status)
    finally:
        folder.unlock()


def _train_members(
    make: Make | None,
    folder: RunFolder,
    pairs: Corpus,
    valid: Corpus | None,
    given: dict[str, Any],
    status: Status,
) -> "Seq2Seq":
    """Each is a run with a seed of its own, and the folder's model is their ensemble."""
    folder.record["options"] = _pick(given, (*_NEW_MODEL, *_TASK, *_RUN, "members"))
    folder.start()
    count, members = given["members"], []
    for i in range(count):
        status.say(f"Member {i + 1} of {count}:")
        own = {"members": 1, "seed": (given.get("seed", 0) + i * _SEED_STRIDE) % 2**32}
        if "max_minutes" in given:  # they count from the start of the first; joining takes some
            own["max_minutes"] = given["max_minutes"] * (i + 1) / (count + 0.25)
        member = RunFolder(folder.member(i + 1))  # it chooses nothing anew
        member.record.setdefault("short_strings", folder.record.get("short_strings", False))
        members.append(_train_in(member, make, pairs, valid, given | own, status))

    from keras_seq2seq.models.ensembling import ensemble
    from keras_seq2seq.models.interface import manifest_of
    from keras_seq2seq.training.outputs import write_model_card

    status.begin("Joining the members into an ensemble")
    model = ensemble(*members)
    model.save(folder.model)
    write_model_card(folder.path, manifest_of(model))
    return model


def _check(given: dict[str, Any]) -> None:
    if unknown := [name for name in given if name not in OPTIONS]:
        raise InputError(f"train has no option {unknown[0]}. It has {', '.join(sorted(OPTIONS))}.")
    positive = _pick(given, (*_RECIPE, *_SIZES, *_KEEPING, *_LAYERS, "lora", "members"))
    if not 0 <= (weight := positive.pop("consistency", 0)) < math.inf:
        raise InputError(f"--consistency must be 0 or more; got {weight}.")
    if weight and given.get("decoder") == "parallel":
        raise InputError("--consistency is not for the parallel decoder. Leave it out.")
    check_positive(**{_flag(name): value for name, value in positive.items()})
    if not 0 <= given.get("seed", 0) < 2**32:
        raise InputError(f"--seed must be from 0 to {2**32 - 1}; got {given['seed']}.")
    for name, rate in _pick(given, ("dropout", "token_dropout")).items():
        if not 0 <= rate < 1:
            raise InputError(f"{_flag(name)} must be at least 0 and below 1; got {rate}.")
    if not 0 <= (share := given.get("subword_sampling", 0)) <= 1:
        raise InputError(f"--subword-sampling must be from 0 to 1; got {share}.")
    check_choice("--precision", given.get("precision", "float32"), PRECISIONS)
    monitored_log(given.get("monitor", "loss"))
    if given.get("members", 1) > 1 and given.get("decoder") == "parallel":
        raise InputError("An ensemble cannot have the parallel decoder. Leave --members out.")
    if given.get("members", 1) > 1 and os.environ.get("TF_CONFIG"):
        raise InputError("--members needs one machine. Train each apart, and then use ensemble.")
    tunes = "from_" in given
    if tunes and given.get("special_tokens"):
        raise InputError(
            "--special-token cannot go with --from: a model keeps the vocabulary that it has, and "
            "with it its own special tokens and language tags. Leave the flag out."
        )
    for name in (*_NEW_MODEL, *TOKENIZER_OPTIONS) if tunes else (*_START, "add_characters"):
        if given.get(name, False) is not False:
            raise InputError(f"{_flag(name)} {'cannot go with' if tunes else 'needs'} --from.")


def _read(data: Any, given: dict[str, Any]) -> Corpus:
    if isinstance(data, Corpus):
        return data
    listed = isinstance(data, list | tuple)
    if listed and data and isinstance(data[0], tuple | list) and _is_samples(*data[0]):
        return Corpus([], Skipped()) + list(data)  # `read_pairs` takes only texts and paths
    files = listed and all(isinstance(x, str | os.PathLike) for x in data)
    return read_pairs(*(data if files else [data]), **_pick(given, READING_OPTIONS))


def _is_samples(source: Any = None, *_: Any) -> bool:
    return is_clip(source) and not isinstance(source, str | os.PathLike)


def start_backend(status: Status, for_bfloat16: bool) -> None:
    if "keras" not in sys.modules:
        chosen = choice.choose_backend()
        status.begin(f"Starting {choice.BACKENDS[chosen]}")
        choice.keep_working_memory(chosen)
        choice.start_keras(chosen)
        from keras_seq2seq.backend.current import backend

        if for_bfloat16:
            backend.speed_up_bfloat16()


def _train(
    make: Make | None,
    folder: RunFolder,
    pairs: Corpus,
    valid: Corpus | None,
    given: dict[str, Any],
    status: Status,
) -> "Seq2Seq":
    start, precision = given.get("from_"), given.get("precision")
    is_new_on_prose = not (folder.started or start or folder.record.get("short_strings"))
    folder.record.setdefault("chooses_precision", is_new_on_prose and not precision)
    chooses = folder.record["chooses_precision"] and not precision
    start_backend(status, for_bfloat16=chooses or precision == "mixed_bfloat16")
    import keras

    from keras_seq2seq.backend.current import backend
    from keras_seq2seq.training import model_choice, recipe
    from keras_seq2seq.training.run import Run

    found = backend.accelerators()
    status.say(f"Training on {f'{len(found)} × {found[0]}' if found else 'the CPU'}.")
    if not found:
        choice.notify_of_idle_accelerator(keras.backend.backend())
    keras.utils.set_random_seed(given.get("seed", 0))
    recorded = _pick(folder.record, ("muon", "short_strings"))
    plan = recipe.Recipe(**_pick(given, _RECIPE), **recorded, chooses_precision=chooses)
    status.begin(f"Loading {start}" if start else "Making the tokenizer and the model")
    with backend.use_all_devices():
        if make:
            model = make()
        elif start:
            model = model_choice.trained_model(folder, pairs + (valid or []), given)
        elif folder.started:
            model = model_choice.recorded_model(folder, pairs, given)
        else:
            model, noise = model_choice.new_model(folder, pairs, given, plan)
            given = noise | given
    recipe.set_precision(model, precision or "float32")
    model_choice.keep_choices(model, folder)
    model.set_search_defaults(**_pick(given, _TASK))
    status.begin("Preparing the batches")
    run = Run(folder, model, pairs, valid, **_pick(given, _RUN))
    _describe(model, run, len(pairs), status)
    if len(pairs) < _FEW_PAIRS and not (make or start or folder.started or plan.short_strings):
        better = "a model that knows both sides' languages"
        if run.callback.batches.pairs.has_clips:
            better = "openai/whisper-tiny or a larger Whisper"
        status.say(
            "That is few pairs for a new model. On natural language, fine-tuning a pretrained one "
            f"does far better: give --from with {better}."
        )
    with backend.explaining_errors():
        recipe.train(model, run, plan, status)
    return model


def _describe(model: "Seq2Seq", run: "Run", pairs: int, status: Status) -> None:
    from keras_seq2seq.models.interface import settings_of

    batches, validation, settings = (
        run.callback.batches,
        run.callback.validation,
        settings_of(model),
    )
    parameters = sum(math.prod(weight.shape) for weight in model.trainable_weights)
    held_out = f", {len(validation.sources):,} validation sources" if validation else ""
    status.say(
        f"{pairs:,} pairs, {batches.steps_per_epoch:,} steps an epoch, "
        f"{parameters:,} trainable parameters{held_out}"
    )
    why = "as it was set" if "task" in settings.set_by_user else "which --task overrides"
    status.say(f"The model's task is {settings.search_defaults.task}, {why}.")
    if batches.rewritten:
        count = len(batches.rewritten.indices)
        status.say(f"{count:,} of the pairs get stand-ins or terms, to teach copying.")
    if batches.pairs.has_clips:
        sources: Any = batches.pairs.sources
        seen = "sees only the clips" if sources.masked else "fills each clip up with silence"
        seconds = sources.positions / POSITIONS_A_SECOND
        status.say(f"The encoder has a window of {seconds:g} s, and {seen}.")
    if batches.varied:
        status.say("Some pairs get another letter case, or lose their final stop, as in headlines.")


def _pick(given: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: given[name] for name in names if name in given}


def _spelt(name: str, value: Any) -> str:
    return _flag(name) if value is True else f"{_flag(name)} {value}"


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")
