"""What Keras's `fit` and its relatives are given, checked and turned into what they take."""

import inspect
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from functools import wraps
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq2seq.backend.base import BatchCallback
from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_layers import check_compiled
from keras_seq2seq.backend.keras_optimizers import inner_optimizer
from keras_seq2seq.corpus.corpus import Corpus
from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.corpus.pairs import file_names, placed_pairs
from keras_seq2seq.data.batches import Batches, BatchOptions
from keras_seq2seq.data.dataset import Epochs, origins_of
from keras_seq2seq.data.encoded import EncodedPairs, LengthLimits
from keras_seq2seq.errors import InputError
from keras_seq2seq.models import fit_defaults
from keras_seq2seq.models.interface import manifest_of, network_of, record_training
from keras_seq2seq.models.network import check_arrays
from keras_seq2seq.models.speech import framing_tokenizer
from keras_seq2seq.models.stock_callbacks import fitted_callbacks, listed_callbacks
from keras_seq2seq.models.task import learn_task
from keras_seq2seq.objectives.optimizers import AveragingAdam
from keras_seq2seq.runtime.provenance import Trained

Arguments = dict[str, Any]  # those that the caller gave, by name
_CHECKED_ROWS = 256


class RunHooks(BatchCallback):
    """The callback of a run. Keras calls none before it reads the optimizer, or after an error."""

    def open(self, model: keras.Model) -> None:
        """Called first."""

    def close(self) -> None:
        """Called last, however `fit` ends."""


def _prepared_by(prepare: Callable[[Any, Arguments], Any], name: str) -> Callable[..., Any]:
    """Keras's method of that name, with its signature and help.

    `prepare` edits the arguments, and may return a context for the call.
    """
    stock = getattr(keras.Model, name)

    @wraps(stock)
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(stock).bind(self, *args, **kwargs)
        with prepare(self, call.arguments) or nullcontext(), backend.looping(self):
            return getattr(super(Fitting, self), name)(*call.args[1:], **call.kwargs)

    return method


@contextmanager
def _fit(model: Any, given: Arguments) -> Iterator[None]:
    check_compiled(model, "fit")
    runs = _runs_in(given.get("callbacks"))
    with ExitStack() as ending:
        for run in runs:
            ending.callback(run.close)
            run.open(model)
        validates = given.get("validation_data") is not None or bool(given.get("validation_split"))
        given["callbacks"] = fitted_callbacks(model, given.get("callbacks"), validates)
        training, taught = _batch_texts(model, given)
        for origin in origins_of(given.get("x")):
            if not isinstance(origin, Epochs):
                learn_task(model, origin())
                continue
            plain = origin.batches
            ending.callback(setattr, origin, "batches", plain)
            origin.batches = fit_defaults.training_batches(
                model, plain.pairs, plain.options, plain.steps_per_epoch
            )
            taught.append(origin.batches)
        if taught:
            fit_defaults.shorten_warmup(model, sum(each.steps_per_epoch for each in taught))
        if isinstance(optimizer := inner_optimizer(model), AveragingAdam):
            optimizer.restart_average()
        _check_before_the_step(model, given)
        backend.prepare_fit(given)
        if not runs:  # a run records more
            record_training(model, training)
        yield
    for batches in taught if given.get("epochs", 1) > given.get("initial_epoch", 0) else ():
        fit_defaults.choose_term_style(model, batches)


def _runs_in(callbacks: Any) -> list[RunHooks]:
    listed = listed_callbacks(callbacks)
    nested = (_runs_in(each) for each in listed if isinstance(each, keras.callbacks.CallbackList))
    return sum(nested, [each for each in listed if isinstance(each, RunHooks)])


def _batch_texts(model: Any, given: Arguments) -> tuple[Trained, list[Batches]]:
    """Makes datasets of any texts that `fit` is given. Returns the training batches, if so."""
    valid: Any = given.get("validation_data")
    size = given.get("batch_size")
    unweighted = isinstance(valid, tuple | list) and len(valid) == 3 and valid[2] is None
    valid_pairs = _text_pairs(*valid[:2]) if unweighted else _text_pairs(valid)
    training, taught = Trained(), []
    if (pairs := _take_pairs(given)) is not None:
        files = file_names(pairs)
        share = given.pop("validation_split", 0)
        if share and valid is None:
            pairs, valid_pairs = _split(pairs, share)
        shuffle = bool(given.pop("shuffle", True))
        options = BatchOptions(
            fit_defaults.default_batch_tokens(model, pairs),
            shuffle=shuffle,
            seed=random.getrandbits(32) if shuffle else 0,
            pack=False if size else None,
            batch_size=given.pop("batch_size", None),
        )
        training = Trained(files, len(pairs))
        taught = [fit_defaults.training_batches(model, _encoded(model, pairs), options)]
        given["x"] = Epochs(taught[0]).dataset()
    if valid_pairs is not None:
        size = given.pop("validation_batch_size", None) or size
        given["validation_data"] = Epochs(_batches(model, valid_pairs, size)).dataset()
    return training, taught


def _evaluate(model: Any, given: Arguments) -> None:
    if (pairs := _take_pairs(given)) is not None:
        given["x"] = Epochs(_batches(model, pairs, given.pop("batch_size", None))).dataset()


def _one_batch(model: Any, given: Arguments) -> None:
    if (pairs := _take_pairs(given)) is not None:
        batches = _batches(model, pairs, len(pairs), max_shapes=1)
        given["x"], given["y"], given["sample_weight"] = batches.at(0)


def _train_on_batch(model: Any, given: Arguments) -> None:
    _one_batch(model, given)
    _check_before_the_step(model, given)


def _check_before_the_step(model: Any, given: Arguments) -> None:
    """Does for the first rows of plain arrays what the step itself cannot."""
    if backend.checks_in_steps or given.get("y") is None or given.get("sample_weight") is not None:
        return
    x, y = given["x"], given["y"]
    arrays = keras.tree.flatten((x, y))
    if len(arrays) == len(model.inputs) + 1 and all(hasattr(each, "shape") for each in arrays):
        first = keras.tree.map_structure(lambda each: np.asarray(each[:_CHECKED_ROWS]), (x, y))
        check_arrays(network_of(model), *first)


def _predict(model: Any, given: Arguments) -> None:
    x = given["x"]
    if isinstance(x, str) or _is_texts(x) or _text_pairs(x) is not None:
        raise InputError(
            "predict gives the logits for arrays of (source ids, target ids). For texts, use "
            "model.generate(sources) or model.score(pairs)."
        )


class Fitting:
    """A mixin for a `Seq2Seq`. The loops themselves stay Keras's."""

    fit = _prepared_by(_fit, "fit")
    evaluate = _prepared_by(_evaluate, "evaluate")
    train_on_batch = _prepared_by(_train_on_batch, "train_on_batch")
    test_on_batch = _prepared_by(_one_batch, "test_on_batch")
    predict = _prepared_by(_predict, "predict")
    predict_on_batch = _prepared_by(_predict, "predict_on_batch")


def _take_pairs(given: Arguments) -> Sequence[Any] | None:
    """If the data is text, returns its pairs and leaves no `y`."""
    if given.pop("class_weight", None):
        raise InputError(
            "Keras's class_weight would take each row of target ids for one class. Give arrays of "
            "ids, and a sample_weight for each token."
        )
    pairs = _text_pairs(given.get("x"), given.get("y"))
    if pairs is not None:
        if given.get("sample_weight") is not None:
            raise InputError(
                "sample_weight needs arrays of ids. With texts, repeat a pair instead."
            )
        given["y"] = None
    return pairs


def _split(pairs: Sequence[Any], share: float) -> tuple[Sequence[Any], Sequence[Any]]:
    """As in Keras, the last ones validate."""
    cut = int(len(pairs) * (1 - share))
    if not 0 < cut < len(pairs):
        raise InputError(
            f"validation_split={share} of {len(pairs):,} pairs leaves none to train or to validate."
        )
    return pairs[:cut], pairs[cut:]


def _batches(model: Any, pairs: Sequence[Any], size: int | None, **options: Any) -> Batches:
    """The pairs as they are, in a fixed order."""
    return Batches(_encoded(model, pairs), BatchOptions(shuffle=False, batch_size=size, **options))


def _encoded(model: Any, pairs: Sequence[Any]) -> EncodedPairs:
    if model.tokenizer is None:
        raise InputError(
            "This model has no tokenizer, so it takes ids and not text: "
            "fit((source_ids, target_ids), target_ids)."
        )
    limits = LengthLimits().within(manifest := manifest_of(model))
    tokenizer = framing_tokenizer(model, pairs)
    return EncodedPairs(placed_pairs(pairs), tokenizer, limits, manifest.sources)


def _text_pairs(x: Any, y: Any = None) -> Sequence[Any] | None:
    """The pairs in sources and targets, or in `x` alone. None if the data is not text."""
    if y is None and _is_sources_and_targets(x):
        x, y = x
    if isinstance(x, list) and not x:
        raise InputError("There is no data: x is an empty list.")
    if y is None:
        return _rows(x)
    if isinstance(y, str):
        raise InputError("Give a list of sources and a list of targets, even for one pair.")
    if not _is_texts(y):
        if _is_texts(x):
            raise InputError(f"The sources are texts, so y must be texts too; got {y!r:.80}.")
        return None
    if isinstance(x, str | bytes) or not hasattr(x, "__len__"):
        raise InputError(f"x must be a list with a source for each target; got {x!r:.80}.")
    targets = _listed(y)
    if _is_sources_and_targets(x) and _listed(x[1]) == targets:  # as with arrays of ids
        x = x[0]
    if len(sources := _listed(x)) != len(targets):
        raise InputError(f"There are {len(sources):,} sources, but {len(targets):,} targets.")
    return list(zip(sources, targets, strict=True))


def _is_texts(data: Any) -> bool:
    """A list, array, tensor or pandas column, judged by its first item."""
    if ops.is_tensor(data):
        return ops.dtype(data) == "string"
    if isinstance(data, str | bytes | Mapping) or hasattr(data, "columns"):
        return False
    sized = hasattr(data, "__len__") and hasattr(data, "__getitem__")
    if not sized or hasattr(data, "on_epoch_end") or getattr(data, "ndim", 1) != 1:
        return False
    return isinstance(next(iter(data), None), str | bytes)


def _is_sources_and_targets(x: Any) -> bool:
    """A list of two tuples of two is two pairs."""
    if not isinstance(x, tuple | list) or len(x) != 2 or not _is_texts(x[1]):
        return False
    return isinstance(x, tuple) or not isinstance(x[1], tuple) or len(x[1]) != 2


def _rows(x: Any) -> Sequence[Any] | None:
    if isinstance(x, Corpus):
        return x
    if isinstance(x, str) or _is_texts(x):
        raise InputError(
            "Give the targets too, as in fit(sources, targets). For a file, use "
            "fit(read_pairs(path))."
        )
    listed = isinstance(x, list | tuple) and x and _holds_text(x[0])
    if listed or isinstance(x, zip) or hasattr(x, "itertuples"):
        return list(checked_pairs(x))
    return None


def _holds_text(row: Any) -> bool:
    cells = list(row.values()) if isinstance(row, dict) else row
    return isinstance(cells, tuple | list) and any(isinstance(cell, str) for cell in cells)


def _listed(column: Any) -> list[Any]:
    items = column.numpy() if hasattr(column, "numpy") else column
    items = items.tolist() if isinstance(items, np.ndarray) and items.ndim == 1 else items
    return [each.decode() if isinstance(each, bytes) else each for each in items]
